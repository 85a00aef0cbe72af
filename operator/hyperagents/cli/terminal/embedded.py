"""An embedded run with live progress, for `run` and `demo`."""

import contextlib
from pathlib import Path

from rich.console import Console

from hyperagents.cli import exits
from hyperagents.cli.terminal.console import plain
from hyperagents.cli.terminal.manifest import open_manifest
from hyperagents.cli.terminal.progress import Progress
from hyperagents.cli.terminal.status import ending
from hyperagents.client.embedded import run_manifest, users_evaluations
from hyperagents.client.run import Run
from hyperagents.embedded.isolation import SandboxFlags


def run_with_progress(console: Console, file: Path, out: Path, flags: SandboxFlags) -> Run:
    manifest, progress = open_manifest(console, file), Progress(console)
    with progress.live if console.is_terminal else contextlib.nullcontext():
        run = run_manifest(manifest, out, flags, lambda notice: console.print(plain(notice, "yellow")), progress.show)
    for evaluation in users_evaluations(run):
        scores = ", ".join(
            f"{split} {result.score:.3f}" for split, result in evaluation.status.splits.items() if result.scored
        )
        outcome = scores if evaluation.status.phase == "Succeeded" else f"not scored: {evaluation.status.message}"
        console.print(plain(f"Evaluation {evaluation.name}: {outcome}"))
    console.print(ending(run))
    return run


def suggest(console: Console, purpose: str, *lines: str) -> None:
    console.print(plain("\n  ".join([f"\n{purpose}", *lines])), soft_wrap=True)


def exit_code(run: Run) -> int:
    if run.status.phase == "Failed":
        return exits.FAILED
    if run.status.phase == "Succeeded" and all(each.status.phase == "Succeeded" for each in users_evaluations(run)):
        return exits.SUCCEEDED
    return exits.STALLED
