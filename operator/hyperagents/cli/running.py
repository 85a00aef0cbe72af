"""`run` and `demo`: an embedded run with live progress."""

import asyncio
import contextlib
import shlex
from itertools import count
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner

from hyperagents.api.base import BadInput, Json
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.progress import Reason
from hyperagents.api.spec import OFFLINE
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Bucket
from hyperagents.cli import quickstart
from hyperagents.cli.exits import FAILED, STALLED, SUCCEEDED
from hyperagents.local.engine import run_embedded
from hyperagents.local.isolation import SandboxFlags, choose_sandbox
from hyperagents.local.manifest import load_manifest
from hyperagents.report import terminal
from hyperagents.report.export import export_git
from hyperagents.report.terminal import plain

DEMO_USD = 5.0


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
            self._spinner.update(text=terminal.headline(objects.run))
            flying = [terminal.generation_line(each) for each in objects.generations if not each.status.outcome]
            self.live.update(Group(*flying, self._spinner))


def run(console: Console, file: Path, out: Path, flags: SandboxFlags) -> int:
    objects = _run(console, file, out, flags)
    if objects.run.status.phase == "Succeeded":
        agents = shlex.quote(f"{out}-agents")
        console.print(plain("\nSee what the best agent changed:"))
        console.print(plain(f"  hyperagents export {shlex.quote(str(out))} --git {agents}"), soft_wrap=True)
        console.print(plain(f"  git -C {agents} diff gen-0 best"), soft_wrap=True)
    return _exit_code(objects)


def demo(console: Console, out: Path | None, model: Json, budget: Json, generations: int, flags: SandboxFlags) -> int:
    names = (Path("hyperagents-demo" + (f"-{number}" if number > 1 else "")) for number in count(1))
    out = out or next(name for name in names if not name.exists())
    file = out / "quickstart.yaml"
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        mend = f"name a new folder, or go on with `hyperagents run {file} --out {out / 'run'}`"
        raise BadInput(f"--out: {out} is not an empty folder; {mend}")
    if model["name"] != OFFLINE:
        budget = budget or {"usd": DEMO_USD}
    out.mkdir(parents=True, exist_ok=True)
    file.write_text(quickstart.manifest(model, budget, generations))
    limit = "".join(f", budget {value:,} {name}" for name, value in budget.items())
    console.print(plain(f"Evolving an agent that routes synthetic support tickets (model {model['name']}{limit})."))
    objects = _run(console, file, out / "run", flags)
    again = f"hyperagents run {shlex.quote(str(file))} --out {shlex.quote(str(out / 'run'))}"
    if objects.run.status.phase == "Succeeded":
        asyncio.run(export_git(objects, Bucket((out / "run").resolve()), out / "agents"))
        console.print(plain("\nSee what the best agent changed:"))
        console.print(plain(f"  git -C {shlex.quote(str(out / 'agents'))} diff gen-0 best"), soft_wrap=True)
    else:
        console.print(plain(f"To go on: {again}"), soft_wrap=True)
    return _exit_code(objects)


def _run(console: Console, file: Path, out: Path, flags: SandboxFlags) -> RunObjects:
    manifest, out = load_manifest(file), out.resolve()
    spec = manifest.run.spec
    choice = choose_sandbox(manifest, flags, harmless=spec.is_offline and not spec.agent.source, out=out)
    if choice.notice:
        console.print(plain(choice.notice, "yellow"))
    progress = Progress(console)
    with progress.live if console.is_terminal else contextlib.nullcontext():
        objects = asyncio.run(run_embedded(manifest, out, choice.settings, progress.show))
    complete = objects.run.status.condition("Complete")
    if complete and complete.reason in set(Reason) and Reason(complete.reason).is_bad_input:
        raise BadInput(complete.message)
    for evaluation in _users_evaluations(objects):
        scores = ", ".join(
            f"{split} {result.score:.3f}" for split, result in evaluation.status.splits.items() if result.scored
        )
        outcome = scores if evaluation.status.phase == "Succeeded" else f"not scored: {evaluation.status.message}"
        console.print(plain(f"Evaluation {evaluation.name}: {outcome}"))
    console.print(terminal.ending(objects.run))
    return objects


def _users_evaluations(objects: RunObjects) -> list[Evaluation]:
    return [evaluation for evaluation in objects.evaluations if not evaluation.owner_uid]


def _exit_code(objects: RunObjects) -> int:
    phase = objects.run.status.phase
    if phase == "Succeeded":
        return SUCCEEDED if all(each.status.phase == "Succeeded" for each in _users_evaluations(objects)) else STALLED
    return FAILED if phase == "Failed" else STALLED
