"""`run` and `demo`: an embedded run with live progress."""

import asyncio
import contextlib
import shlex
from itertools import count
from pathlib import Path

from rich.console import Console

from hyperagents.api.base import BadInput, Json
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.progress import Reason
from hyperagents.api.spec import OFFLINE
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Bucket
from hyperagents.cli import quickstart
from hyperagents.cli.exits import FAILED, STALLED, SUCCEEDED
from hyperagents.cli.progress import Progress
from hyperagents.local.engine import run_embedded
from hyperagents.local.isolation import SandboxFlags, choose_sandbox
from hyperagents.local.manifest import load_manifest
from hyperagents.report import terminal
from hyperagents.report.export import export_git
from hyperagents.report.page import render_page
from hyperagents.report.terminal import plain

DEMO_USD = 5.0


def run(console: Console, file: Path, out: Path, flags: SandboxFlags) -> int:
    objects = _run(console, file, out, flags)
    if objects.run.status.phase == "Succeeded":
        folder, agents = shlex.quote(str(out)), shlex.quote(f"{out}-agents")
        _suggest(console, "Write a report:", f"hyperagents report {folder}")
        export = f"hyperagents export {folder} --git {agents}"
        _suggest(console, "See what the best agent changed:", export, f"git -C {agents} diff gen-0 best")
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
        archive, agents, report = Bucket((out / "run").resolve()), out / "agents", out / "report.html"
        asyncio.run(export_git(objects, archive, agents))
        report.write_text(asyncio.run(render_page(objects, archive)), encoding="utf-8")
        _suggest(console, "See what the best agent changed:", f"git -C {shlex.quote(str(agents))} diff gen-0 best")
        _suggest(console, "Open the report in a browser:", str(report))
    else:
        console.print(plain(f"To go on: {again}"), soft_wrap=True)
    return _exit_code(objects)


def _suggest(console: Console, purpose: str, *lines: str) -> None:
    console.print(plain("\n  ".join([f"\n{purpose}", *lines])), soft_wrap=True)


def _run(console: Console, file: Path, out: Path, flags: SandboxFlags) -> RunObjects:
    manifest, out = load_manifest(file), out.resolve()
    spec = manifest.run.spec
    brings_code = spec.agent.source or spec.agent.requirements or spec.other_runs()
    choice = choose_sandbox(manifest, flags, harmless=spec.is_offline and not brings_code, out=out)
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
