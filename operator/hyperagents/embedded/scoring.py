"""Scores a run's seed on this machine, with no search and no verdict. It gives up where a run would go on waiting."""

import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import GenerationSpec
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import Prepared
from hyperagents.archive.objects import RunObjects
from hyperagents.embedded.engine import TICK_SECONDS
from hyperagents.embedded.platform import LocalPlatform, admitted
from hyperagents.inputs.manifest import Manifest
from hyperagents.reconcile import names
from hyperagents.reconcile.driver import Driver
from hyperagents.reconcile.revisions import with_seeds_files
from hyperagents.reconcile.run import ATTEMPTS_BEFORE_STALL
from hyperagents.reconcile.state import Observed
from hyperagents.reconcile.work import is_preparing, open_evaluations, open_jobs
from hyperagents.runtime.clock import wait_at_most
from hyperagents.runtime.scratch import require_room
from hyperagents.runtime.settings import SandboxSettings

LONGEST_OUTAGE_SECONDS = 300


async def score_seed(
    manifest: Manifest, out: Path, sandbox: SandboxSettings, wanted: Callable[[Prepared], Sequence[Evaluation]]
) -> RunObjects:
    """Prepares the manifest's run, and carries out the Evaluations. Raises Blocked if that cannot be done now.

    Runs that use the same folder in turn share its ledger, and so one budget.
    """
    async with LocalPlatform(manifest, RunObjects(admitted(manifest.run), [], []), out, sandbox) as platform:
        driver = Driver(platform, searches=False)
        await _drive(driver, platform, lambda observed: not is_preparing(observed.run))
        run = platform.run
        prepared = run.status.prepared
        assert prepared
        seed = names.new_generation(run, GenerationSpec(run=run.name, index=0))
        status = with_seeds_files(seed.status, prepared).but(phase="Evaluating", revision=prepared.revision)
        await platform.create(seed.but(status=status))
        for evaluation in wanted(prepared):
            await platform.create(evaluation)
        await _drive(driver, platform, lambda observed: not open_evaluations(observed))
        return platform.objects()


async def _drive(driver: Driver, platform: LocalPlatform, is_done: Callable[[Observed], bool]) -> None:
    spent, fine_at = platform.run.status.spend, time.monotonic()
    while not is_done(observed := platform.observe(platform.run)):
        _require_hope(observed)
        status = observed.run.status
        waiting = status.condition("Waiting")
        if not waiting or waiting.status != "True" or status.spend != spent:
            spent, fine_at = status.spend, time.monotonic()
        elif time.monotonic() - fine_at > LONGEST_OUTAGE_SECONDS:
            raise Blocked(Reason.PROVIDER_UNAVAILABLE, waiting.message)
        platform.changed.clear()
        require_room(Path(tempfile.gettempdir()))  # or a full disk could be blamed on an agent
        if not await driver.step(platform.run):
            await wait_at_most(TICK_SECONDS, platform.changed)


def _require_hope(observed: Observed) -> None:
    """Raises Blocked for a problem that needs a person, or that a second attempt has met too."""
    for job in open_jobs(observed):
        if job.problem and (not job.problem.reason.is_transient or job.progress.setbacks >= ATTEMPTS_BEFORE_STALL):
            raise Blocked.by(job.problem)
    if (stall := observed.run.status.condition("Stalled")) and stall.status == "True":
        raise Blocked(Reason(stall.reason), stall.message)
    for evaluation in open_evaluations(observed):
        if evaluation.status.phase == "Pending" and evaluation.status.message:
            raise Blocked(Reason.INVALID_SPEC, evaluation.status.message)
