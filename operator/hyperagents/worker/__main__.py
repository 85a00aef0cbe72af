"""A worker process, in a Pod or under the embedded engine."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sys
import tempfile
from pathlib import Path

gc.disable()  # importing is most of a short Job's work, and makes no garbage
from hyperagents.api.settings import SETTINGS_VARIABLE, TOKEN_VARIABLE, WorkerSettings  # noqa: E402
from hyperagents.worker.job import run_job  # noqa: E402

gc.freeze()
gc.enable()


async def work(settings: WorkerSettings) -> None:
    with tempfile.TemporaryDirectory(prefix="hyperagents-", ignore_cleanup_errors=True) as scratch:
        await run_job(settings, os.environ.pop(TOKEN_VARIABLE), Path(scratch))


async def main() -> None:
    settings = WorkerSettings.model_validate_json(os.environ[SETTINGS_VARIABLE])
    job, loop = asyncio.create_task(work(settings)), asyncio.get_running_loop()
    # A stopped worker stores no result: the sandbox goes down with the Pod, and that is not the agent's doing.
    loop.add_signal_handler(signal.SIGTERM, job.cancel)
    if settings.sandbox.isolation != "sidecar":
        # The embedded engine holds the other end of standard input, so it closes even if that is killed.
        loop.add_reader(0, lambda: loop.remove_reader(0) and job.cancel())
    await asyncio.wait([job])
    failure = "the worker was told to stop" if job.cancelled() else job.exception()
    if failure:
        with contextlib.suppress(BrokenPipeError):
            print(failure, file=sys.stderr, flush=True)
    os._exit(bool(failure))  # a download's thread must not hold up a stop


logging.basicConfig(level=logging.WARNING)
asyncio.run(main())
