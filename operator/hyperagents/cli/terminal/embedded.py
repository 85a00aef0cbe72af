"""An embedded run with live progress, for `run`, `continue` and `demo`."""

import contextlib
import os
import shlex
from pathlib import Path

from rich.console import Console

from hyperagents.cli import exits
from hyperagents.cli.terminal.console import plain
from hyperagents.cli.terminal.progress import Progress
from hyperagents.cli.terminal.status import ending
from hyperagents.client.embedded import run_manifest, users_evaluations
from hyperagents.client.run import Run
from hyperagents.embedded.isolation import SandboxFlags
from hyperagents.inputs.manifest import Manifest
from hyperagents.inputs.sources import repository_of


def run_with_progress(console: Console, manifest: Manifest, out: Path, flags: SandboxFlags) -> Run:
    progress = Progress(console)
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


def suggest_shipping(console: Console, ended: Run, folder: str, manifest: Path) -> None:
    if ended.objects.has_better_task_agent:
        source = ended.spec.agent.source
        top = source and source.path and repository_of(manifest.parent / os.path.expanduser(source.path))
        repo = shlex.quote(os.path.relpath(top)) if top else "."
        flag = "" if ended.verdict and ended.verdict.convincing else " --unconvincing"
        suggest(console, "Commit it to a new branch of yours:", f"hyperagents ship {folder} --repo {repo}{flag}")


def exit_code(run: Run) -> int:
    if run.status.phase == "Failed":
        return exits.FAILED
    if run.status.phase == "Succeeded" and all(each.status.phase == "Succeeded" for each in users_evaluations(run)):
        return exits.SUCCEEDED
    return exits.STALLED
