"""A run as it goes, in lines that stay: for `run`, and for `watch` where there is no terminal to redraw."""

from datetime import UTC, datetime

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner

from hyperagents.archive.objects import RunObjects
from hyperagents.report import terminal
from hyperagents.report.course import time_left
from hyperagents.report.terminal import plain


class Progress:
    """A lasting line for each agent as it ends, above a live view of those in flight."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._spinner = Spinner("dots")
        self.live = Live(console=console, transient=True, refresh_per_second=4)
        self._printed: set[object] = set()

    def show(self, objects: RunObjects) -> None:
        status = objects.run.status
        lines = {each.name: terminal.domain_lines(each) for each in status.prepared.domains} if status.prepared else {}
        raised = [c for c in status.conditions if c.type in ("Waiting", "Unproductive") and c.status == "True"]
        notices = {
            c.message if c.type == "Waiting" else c.type: plain(f"{c.type}: {c.message}", "yellow") for c in raised
        }
        ended = {g.spec.index: g for g in objects.generations if g.status.outcome and g.spec.index not in self._printed}
        for key, line in [*(lines | notices).items(), *((i, terminal.generation_line(g)) for i, g in ended.items())]:
            if key not in self._printed:
                self._printed.add(key)
                self._console.print(line)
        if self._console.is_terminal:
            self._spinner.update(text=terminal.headline(objects.run, time_left(objects, datetime.now(UTC))))
            flying = [terminal.generation_line(each) for each in objects.generations if not each.status.outcome]
            self.live.update(Group(*flying, self._spinner))
