"""Runs as terminal text. Whatever came from agents or data passes through `plain`."""

import re
from collections.abc import Iterator
from datetime import timedelta

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from hyperagents.api.base import SPLITS, Json
from hyperagents.api.generation import Generation
from hyperagents.api.run import Comparison, EvolutionRun, PreparedDomain, Spend, Verdict
from hyperagents.api.spec import OFFLINE, RunSpec
from hyperagents.archive.objects import RunObjects

OFFLINE_NOTICE = "The `offline` model is a keyword-rule learner, not a language model."
STYLES = {
    "Improved": "bold green",
    "Regressed": "bold red",
    "Scored": "green",
    "StoppedEarly": "yellow",
    "Broken": "red",
    "Unscored": "magenta",
}


def visible(text: str) -> str:
    """Spells out control characters, and those that hide text or turn it round."""
    return re.sub(r"[^\n\t -~]", lambda found: repr(found[0])[1:-1], text)


def plain(text: str, style: str = "") -> Text:
    """Neither markup nor control characters survive this."""
    return Text(visible(text), style)


def uses_offline(spec: RunSpec) -> bool:
    return any(model.name == OFFLINE for model in spec.models.values())


def dollars(usd: float) -> str:
    return f"${usd:,.{4 if 0 < usd < 0.1 else 2}f}"


def money(spend: Spend) -> str:
    return f"{spend.tokens:,} tokens" + (f", {dollars(spend.usd)}" if spend.usd else "")


def duration(time: timedelta) -> str:
    seconds = max(0, round(time.total_seconds()))
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 90:
        return f"{seconds} s"
    if hours >= 48:
        return f"{hours // 24} d {hours % 24} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def is_best(objects: RunObjects, agent: Generation) -> bool:
    return objects.run.status.best is not None and agent.spec.index == objects.best


def domain_lines(domain: PreparedDomain) -> Text:
    sizes = ", ".join(f"{domain.sizes[split]} {split}" for split in SPLITS)
    return plain(f"{domain.name}: {sizes} tasks") + plain("".join(f"\n  {note}" for note in domain.notes), "dim")


def generation_line(generation: Generation, best: bool = False) -> Text:
    spec, status = generation.spec, generation.status
    origin = "seed" if spec.parent is None else f"from {spec.parent}"
    score = "" if status.score is None else f"{status.score:.3f}"
    remarks = ["best" if best else "", "changed its meta agent" if status.changed_meta_agent else "", status.message]
    return Text.assemble(
        f"{spec.index:>5}  {origin:<10}",
        (f"{status.outcome or status.phase:<14}", STYLES.get(status.outcome or "", "dim")),
        f"{score:<7}",
        plain(" ".join("; ".join(filter(None, remarks)).split()), "dim"),
    )


def gist(message: str) -> str:
    """What failed and, since a traceback's point is its last line, why."""
    first, *rest = message.strip().split("\n")
    return f"{first.partition(': ')[0]}: {rest[-1].strip()}" if rest else first


def one_line(objects: RunObjects, agent: Generation, prefix: Text | str = "") -> Text:
    """For views that wrapping would break."""
    brief = agent.but(status=agent.status.but(message=gist(agent.status.message)))
    return Text.assemble(prefix, generation_line(brief, is_best(objects, agent)), no_wrap=True, overflow="ellipsis")


def headline(run: EvolutionRun, left: timedelta | None) -> Text:
    best = f" | best {run.status.best.score:.3f}" if run.status.best else ""
    time = f" | about {duration(left)} left" if left else ""
    return plain(f"{run.status.phase}: {run.status.message}{best} | {money(run.status.spend)}{time}")


def verdict_table(verdict: Verdict) -> Table:
    def row(name: str, result: Comparison) -> list[Text | str]:
        if result.difference is None:
            return [name, result.result]
        return [
            name,
            Text(result.result, STYLES.get(result.result, "bold")),
            f"{result.seed_score:.3f}",
            f"{result.best_score:.3f}",
            f"{result.difference:+.3f} ({result.low:+.2f} to {result.high:+.2f})",
            f"{result.seed_invalid:.0%} > {result.best_invalid:.0%}",
        ]

    columns = ("Test", "Verdict", "Seed", f"Agent {verdict.generation}", "Gain (95% interval)", "Invalid")
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for domain in verdict.domains:
        table.add_row(*row(domain.name + " (ensemble)" * domain.by_ensemble, domain))
    if len(verdict.domains) > 1:
        table.add_row(*row("overall", verdict))
    return table


def ending(run: EvolutionRun) -> Group:
    status = run.status
    parts: list[Text | Table] = [verdict_table(status.verdict)] if status.verdict else []
    parts.append(plain(status.message if status.phase == "Succeeded" else f"{status.phase}: {status.message}", "bold"))
    if status.verdict and status.verdict.imp_at_k is not None:
        parts.append(
            Text(f"With the meta agent frozen, imp@{status.verdict.children} = {status.verdict.imp_at_k:+.3f}.")
        )
    if (streak := status.condition("Unproductive")) and streak.status == "True":
        parts.append(plain(f"Unproductive: {streak.message}", "yellow"))
    looks = f" Looks at the test split: {status.verdict.test_looks}." if status.verdict else ""
    parts.append(Text(f"Spent {money(status.spend)}.{looks}"))
    return Group(*parts, *([Text(OFFLINE_NOTICE, "dim")] if uses_offline(run.spec) else []))


def overview(objects: RunObjects) -> Group:
    lines = [generation_line(each, is_best(objects, each)) for each in objects.generations]
    return Group(*lines, ending(objects.run))


def reports(agent: Json) -> Group:
    lines = []
    for field, who in (("domains", "Agent"), ("ensemble", "The ensemble of agent")):
        for domain, splits in agent[field].items():
            for split, report in splits.items():
                lines += [plain(f"{who} {agent['generation']} on {domain}, {split}", "bold"), *_figures(report, "  ")]
    return Group(*lines or [Text(f"Agent {agent['generation']} has not been scored.")])


def _figures(figures: Json, indent: str) -> Iterator[Text]:
    def shown(value: object) -> str:
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    for name, value in figures.items():
        if not isinstance(value, dict):
            yield plain(f"{indent}{name}: {shown(value)}")
        elif any(isinstance(inner, dict) for inner in value.values()):
            yield plain(f"{indent}{name}:")
            yield from _figures(value, indent + "  ")
        else:
            yield plain(f"{indent}{name}: " + ", ".join(f"{key} {shown(inner)}" for key, inner in value.items()))
