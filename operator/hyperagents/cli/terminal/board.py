"""A run at a glance, on one screen."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from hyperagents.api.generation import Generation
from hyperagents.cli.terminal.console import plain
from hyperagents.cli.terminal.status import notice_line, one_line
from hyperagents.client import progress
from hyperagents.client.cost import budget_uses
from hyperagents.client.run import Run
from hyperagents.client.wording import OFFLINE_NOTICE, duration, money, uses_offline

BAR_WIDTH = 24
BLOCKS = "▁▂▃▄▅▆▇█"
PHASE_STYLES = {"Running": "cyan", "Succeeded": "green", "Failed": "red"}
# The lines that are not an agent's, with room for a message that wraps.
OTHER_LINES = 15


def board(run: Run, now: datetime, height: int) -> Group:
    status = run.status
    title = Text.assemble((run.name, "bold"), "  ", (status.phase, f"bold {PHASE_STYLES.get(status.phase, 'yellow')}"))
    is_over = status.phase in ("Succeeded", "Failed")  # the closing lines show the message instead
    parts: list[RenderableType] = [title if is_over else title + plain(f"  {status.message}"), Text()]
    parts.append(_meters(run, now))
    if not is_over and (streak := status.condition("Unproductive")) and streak.status == "True":
        parts.append(plain(f"\nUnproductive: {streak.message}", "yellow"))

    parts += map(notice_line, status.notices)

    room = max(4, height - OTHER_LINES - 2 * len(status.notices))
    flying = [each for each in run.objects.generations if not each.status.outcome]
    ended = [each for each in run.objects.generations if each.status.outcome]
    shown = flying[: max(room // 2, room - len(ended))]
    newest = sorted(ended, key=lambda each: each.status.finished_at or now)[-(room - len(shown)) :]
    parts += _section("Finished", newest, len(ended), run) + _section(
        "Interrupted" if flying and run.is_at_rest() else "In flight", shown, len(flying), run
    )
    if not is_over and uses_offline(run.spec):
        parts.append(Text(f"\n{OFFLINE_NOTICE}", "dim"))
    return Group(*parts)


def redraw_board(console: Console, looks: Iterable[Run]) -> Run:
    """Redraws the board for each snapshot of the run, and returns the last snapshot."""
    with Live(console=console, auto_refresh=False) as live:
        for run in looks:
            live.update(board(run, datetime.now(UTC), console.height), refresh=True)
    return run


def _meters(run: Run, now: datetime) -> Table:
    spec, status, wanted = run.spec, run.status, run.objects.children_wanted
    table = Table.grid(Column(style="dim", no_wrap=True), Column(width=BAR_WIDTH), Column(), padding=(0, 2))
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in sorted(status.outcomes.items()))
    children = Text(f"{status.finished} of {wanted}") + Text(f"  {outcomes}", "dim")
    table.add_row("Children", _bar(status.finished / (wanted or 1), "cyan"), children)
    limits = budget_uses(spec.budget, status.spend)
    for each in limits:
        is_low = each.share >= 0.9 * (1 - spec.budget.verdict_share)
        table.add_row("Spend", _bar(each.share, "yellow" if is_low else "cyan"), each.words)
    if not limits:
        table.add_row("Spend", Text("no budget", "dim"), money(status.spend))
    if taken := progress.time_taken(run.objects, now):
        left, share, words = progress.time_left(run.objects, now), float(status.phase == "Succeeded"), duration(taken)
        if left:
            is_cut = progress.children_left(run.objects) < wanted - status.finished
            share = taken / (taken + left)
            words += f", about {duration(left)} {'until the budget ends it' if is_cut else 'left'}"
        table.add_row("Time", _bar(share, "cyan") if share else Text("no estimate", "dim"), words)
    if status.best and (steps := progress.by_child(run.objects)):
        seed = f"  agent {status.best.generation}; the seed has {steps[0].best:.3f}"
        best = Text(f"{status.best.score:.3f}", "bold") + Text(seed if status.best.generation else "  the seed", "dim")
        table.add_row("Best", Text(_sparkline([step.best for step in steps]), "green"), best)
    return table


def _bar(share: float, colour: str) -> ProgressBar:
    return ProgressBar(1, share, BAR_WIDTH, complete_style=colour, finished_style=colour)


def _sparkline(values: Sequence[float]) -> str:
    """From the lowest value to the highest, so that a small gain shows."""
    low, rise, width = min(values), max(values) - min(values), min(BAR_WIDTH, len(values))
    picked = (values[round(column * (len(values) - 1) / max(1, width - 1))] for column in range(width))
    return "".join(BLOCKS[round((value - low) / (rise or 1) * (len(BLOCKS) - 1))] for value in picked)


def _section(title: str, agents: Sequence[Generation], total: int, run: Run) -> list[RenderableType]:
    lines = [one_line(run, each) for each in agents]
    count = f" ({len(agents)} of {total})" if len(agents) < total else ""
    return [Text(f"\n{title}{count}", "bold"), *lines] if agents else []
