"""A run's status as lines: its domains, its agents and its ending."""

from datetime import timedelta

from rich.console import Group
from rich.table import Table
from rich.text import Text

from hyperagents.api.base import SPLITS
from hyperagents.api.generation import Generation
from hyperagents.api.run import PreparedDomain
from hyperagents.api.steering import Act
from hyperagents.cli.terminal.console import plain
from hyperagents.cli.terminal.verdict import doubt_lines, verdict_tables
from hyperagents.client.renewal import how_to_renew
from hyperagents.client.run import Run
from hyperagents.client.wording import (
    OFFLINE_NOTICE,
    act_in_words,
    duration,
    earlier_run,
    edit_remarks,
    gist,
    money,
    standing,
    uses_offline,
)

STYLES = {
    "Scored": "green",
    "StoppedEarly": "yellow",
    "Broken": "red",
    "Unscored": "magenta",
}


def _line_in(run: Run, agent: Generation) -> Text:
    index = agent.spec.index
    mark = (
        "quarantined" if index in run.objects.quarantined else "best" if run.best and index == run.objects.best else ""
    )
    return generation_line(agent, mark, is_at_rest=not agent.status.outcome and run.is_at_rest())


def domain_lines(domain: PreparedDomain) -> Text:
    sizes = ", ".join(f"{domain.sizes[split]} {split}" for split in SPLITS)
    return plain(f"{domain.name}: {sizes} tasks") + plain("".join(f"\n  {note}" for note in domain.notes), "dim")


def generation_line(generation: Generation, mark: str = "", *, is_at_rest: bool = False) -> Text:
    spec, status, stands = generation.spec, generation.status, standing(generation, is_at_rest)
    origin = "seed" if spec.parent is None else f"from {spec.parent}"
    score = "" if status.score is None else f"{status.score:.3f}"
    remarks = [mark, status.score_basis if status.is_estimated else "", spec.added and f"added as {spec.added}"]
    remarks += edit_remarks(generation)
    remarks.append("" if stands == "Interrupted" else status.message)
    return Text.assemble(
        f"{spec.index:>5}  {origin:<10}",
        (f"{stands:<14}", STYLES.get(status.outcome or "", "dim")),
        f"{score:<7}",
        plain(" ".join("; ".join(filter(None, remarks)).split()), "dim"),
    )


def act_line(act: Act) -> Text:
    return plain(f"{act.at.astimezone():%Y-%m-%d %H:%M:%S}  {act_in_words(act)}", "cyan")


def notice_line(notice: str) -> Text:
    return plain(f"Notice: {notice}", "yellow")


def one_line(run: Run, agent: Generation, prefix: Text | str = "") -> Text:
    """An agent's line, cut to fit, for views that a wrapped line would break."""
    brief = agent.but(status=agent.status.but(message=gist(agent.status.message)))
    return Text.assemble(prefix, _line_in(run, brief), no_wrap=True, overflow="ellipsis")


def headline(run: Run, left: timedelta | None) -> Text:
    best = f" | best {run.status.best.score:.3f}" if run.status.best else ""
    time = f" | about {duration(left)} left" if left else ""
    return plain(f"{run.status.phase}: {run.status.message}{best} | {money(run.status.spend)}{time}")


def ending(run: Run) -> Group:
    status = run.status
    verdict = status.verdict if status.verdict and not status.verdict.outdated else None
    parts: list[Text | Table] = list(verdict_tables(verdict)) if verdict else []
    parts.append(plain(status.message if status.phase == "Succeeded" else f"{status.phase}: {status.message}", "bold"))
    parts += doubt_lines(verdict) if verdict else ()
    if renewal := how_to_renew(status, run.location):
        parts.append(plain(renewal, "yellow"))
    elif status.verdict and not verdict:
        parts.append(plain(f"An earlier verdict is outdated: {status.verdict.outdated}.", "yellow"))
    if verdict and verdict.imp_at_k is not None:
        parts.append(Text(f"With the meta agent frozen, imp@{verdict.children} = {verdict.imp_at_k:+.3f}."))
    if (streak := status.condition("Unproductive")) and streak.status == "True":
        parts.append(plain(f"Unproductive: {streak.message}", "yellow"))
    looks = f" Looks at the test split: {status.verdict.test_looks}." if status.verdict else ""
    parts.append(Text(f"Spent {money(status.spend)}.{looks}"))
    if uses_offline(run.spec):
        parts.append(Text(OFFLINE_NOTICE, "dim"))
    return Group(*parts)


def overview(run: Run) -> Group:
    lines = [_line_in(run, each) for each in run.objects.generations]
    if earlier := earlier_run(run.objects.run):
        lines.insert(0, plain(f"Continues {earlier}."))
    return Group(*lines, *map(act_line, run.status.steered), *map(notice_line, run.status.notices), ending(run))
