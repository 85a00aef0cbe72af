"""Runs a manifest on this machine."""

from collections.abc import Callable
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.progress import Reason
from hyperagents.client.blocking import run_blocking
from hyperagents.client.locate import InArchive
from hyperagents.client.run import Run
from hyperagents.local.engine import run_embedded
from hyperagents.local.isolation import SandboxFlags, choose_sandbox
from hyperagents.local.manifest import Manifest


def run_manifest(
    manifest: Manifest,
    out: Path,
    flags: SandboxFlags,
    on_notice: Callable[[str], None],
    on_progress: Callable[[Run], None],
) -> Run:
    """Starts or resumes the run in `out`, and returns when it has ended, stalled or been suspended."""
    spec, out = manifest.run.spec, out.resolve()
    brings_code = spec.agent.source or spec.agent.requirements or spec.other_runs()
    sandbox = choose_sandbox(manifest, flags, harmless=spec.is_offline and not brings_code, out=out)
    if sandbox.notice:
        on_notice(sandbox.notice)
    location = InArchive(out)
    engine = run_embedded(manifest, out, sandbox.settings, lambda objects: on_progress(Run(objects, location)))
    run = Run(run_blocking(engine), location)
    complete = run.status.condition("Complete")
    if complete and complete.reason in set(Reason) and Reason(complete.reason).is_bad_input:
        raise BadInput(complete.message)
    return run


def users_evaluations(run: Run) -> list[Evaluation]:
    return [evaluation for evaluation in run.objects.evaluations if not evaluation.owner_uid]
