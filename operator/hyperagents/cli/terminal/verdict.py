"""A verdict in the terminal: the comparison, the controls, the costs, and what a sceptic would say."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from hyperagents.api.verdict import Comparison, ControlVerdict, DomainVerdict, TaskCost, Verdict
from hyperagents.cli.terminal.console import plain
from hyperagents.client.wording import ROUND_WORDS, dollars, doubt, sentence

RESULT_STYLES = {"Improved": "bold green", "Regressed": "bold red"}


def table_of(*columns: str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def _result(found: Comparison | ControlVerdict, *, is_doubted: bool = False) -> Text:
    is_dimmed = is_doubted and found.result == "Improved"
    return Text(found.result, "bold yellow" if is_dimmed else RESULT_STYLES.get(found.result, "bold"))


def _gain(found: Comparison | ControlVerdict) -> str:
    return f"{found.difference:+.3f} ({found.low:+.2f} to {found.high:+.2f})"


def comparison_table(title: str, agent: int, overall: Comparison, domains: Sequence[DomainVerdict]) -> Table:
    rows: list[tuple[str, Comparison]] = [(each.name + ROUND_WORDS[each.round].suffix, each) for each in domains]
    if len(domains) > 1:
        rows.append(("overall", overall))
    table = table_of(title, "Verdict", "Seed", f"Agent {agent}", "Gain (95% interval)", "Invalid")
    for name, found in rows:
        if found.difference is None:
            table.add_row(name, found.result)
            continue
        scores = f"{found.seed_score:.3f}", f"{found.best_score:.3f}"
        result = _result(found, is_doubted=isinstance(overall, Verdict) and bool(doubt(overall)))
        table.add_row(name, result, *scores, _gain(found), f"{found.seed_invalid:.0%} > {found.best_invalid:.0%}")
    return table


def contenders_table(agent: int, found: Comparison, controls: Sequence[ControlVerdict] = ()) -> Table:
    """Each contender's score and cost per task, and how the agent compares with each control."""
    always = [] if found.best_always_right is None else ["Always right"]
    against = [f"Agent {agent} against it"] if controls else []
    table = table_of("For a task", "Score", *always, "Tokens", "Dollars", "Seconds", *against)

    def add(name: str, score: float | None, always_right: float | None, cost: TaskCost | None, *more: Text) -> None:
        shares = [] if always_right is None else [f"{always_right:.0%}"]
        figures = (f"{cost.tokens:,.0f}", dollars(cost.usd), f"{cost.seconds:.1f}") if cost else ("", "", "")
        table.add_row(name, f"{score:.3f}", *shares, *figures, *more)

    if agent:
        add(f"Agent {agent}", found.best_score, found.best_always_right, found.best_cost)
    add("Seed", found.seed_score, found.seed_always_right, found.seed_cost)
    for control in (each for each in controls if each.score is not None):
        add(control.name, control.score, control.always_right, control.cost, _result(control) + f" {_gain(control)}")
    return table


def verdict_tables(verdict: Verdict) -> Iterator[Table | Text]:
    yield comparison_table("Test", verdict.generation, verdict, verdict.domains)
    if verdict.convincing is None or verdict.difference is None:
        return
    yield contenders_table(verdict.generation, verdict, verdict.controls)
    if verdict.seed_pass_k and verdict.best_pass_k:
        agents = {"Seed": verdict.seed_pass_k}
        agents |= {f"Agent {verdict.generation}": verdict.best_pass_k} if verdict.generation else {}
        for name, chances in agents.items():
            yield plain(f"{name}: " + ", ".join(f"pass^{k} {each:.3f}" for k, each in enumerate(chances, 1)))
    yield from (plain(sentence(each)) for each in verdict.about_judges)
    for control in (each for each in verdict.controls if each.message):
        who = f"{control.name} did not run" if control.score is None else control.name
        yield plain(f"{who}: {sentence(control.message)}", "dim")


def doubt_lines(verdict: Verdict) -> Iterator[Text]:
    if verdict.generation and verdict.difference is not None:
        yield from (plain(f"Not convincing: {sentence(each)}", "yellow") for each in verdict.objections)
    yield from map(caution_line, verdict.cautions)


def caution_line(caution: str) -> Text:
    return plain(f"Caution: {sentence(caution)}", "yellow")
