"""A run's progress as permanent lines: for `run`, and for `watch` if there is no terminal to redraw."""

from collections.abc import Hashable, Iterable
from datetime import UTC, datetime

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from hyperagents.cli.terminal.console import plain
from hyperagents.cli.terminal.status import act_line, domain_lines, generation_line, headline, notice_line
from hyperagents.client.progress import time_left
from hyperagents.client.run import Run


class Progress:
    """Prints a permanent line for each agent that finishes, above a live view of the agents in progress."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._spinner = Spinner("dots")
        self.live = Live(console=console, transient=True, refresh_per_second=4)
        self._printed: set[Hashable] = set()

    def show(self, run: Run) -> None:
        if run.status.prepared:
            for domain in run.status.prepared.domains:
                self._print_once(("domain", domain.name), domain_lines(domain))
        for act in run.status.steered:
            self._print_once(act, act_line(act))
        for notice in run.status.notices:
            self._print_once(notice, notice_line(notice))
        for condition in run.status.conditions:
            if condition.type in ("Waiting", "Unproductive") and condition.status == "True":
                topic = condition.message if condition.type == "Waiting" else condition.type
                self._print_once(topic, plain(f"{condition.type}: {condition.message}", "yellow"))
        for agent in run.objects.generations:
            # An agent finishes a second time if its grader has changed.
            key = agent.spec.index, agent.status.revision, agent.status.score_basis
            if agent.status.phase == "Done" and key not in self._printed:
                self._print_once(key, generation_line(agent))
        if self._console.is_terminal:
            self._spinner.update(text=headline(run, time_left(run.objects, datetime.now(UTC))))
            flying = [generation_line(each) for each in run.objects.generations if not each.status.outcome]
            self.live.update(Group(*flying, self._spinner))

    def _print_once(self, key: Hashable, line: Text) -> None:
        if key not in self._printed:
            self._printed.add(key)
            self._console.print(line)


def print_changes(console: Console, looks: Iterable[Run]) -> Run:
    """Prints what changes between snapshots of the run, and returns the last snapshot."""
    progress, said = Progress(console), None
    for run in looks:
        progress.show(run)
        status = run.status
        if status.phase not in ("Succeeded", "Failed") and said != (status.phase, status.message):
            said = status.phase, status.message
            console.print(headline(run, time_left(run.objects, datetime.now(UTC))))
    return run
