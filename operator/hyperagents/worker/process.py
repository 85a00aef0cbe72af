"""A worker's process, in a Pod or under the embedded engine."""

import asyncio
import contextlib
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from hyperagents.runtime.logs import log_as_json
from hyperagents.runtime.settings import WorkerSettings
from hyperagents.worker.job import run_job


async def _work(settings: WorkerSettings, token: str) -> None:
    with tempfile.TemporaryDirectory(prefix="hyperagents-", ignore_cleanup_errors=True) as scratch:
        await run_job(settings, token, Path(scratch))


async def _until_stopped(settings: WorkerSettings, token: str, lifeline: int | None) -> NoReturn:
    job, loop = asyncio.create_task(_work(settings, token)), asyncio.get_running_loop()
    # A stopped worker stores no result: the sandbox goes down with the Pod, and that is not the agent's doing.
    loop.add_signal_handler(signal.SIGTERM, job.cancel)
    if lifeline is not None:
        loop.add_reader(lifeline, lambda: loop.remove_reader(lifeline) and job.cancel())
    await asyncio.wait([job])
    failure = "the worker was told to stop" if job.cancelled() else job.exception()
    if failure:
        with contextlib.suppress(BrokenPipeError):
            print(failure, file=sys.stderr, flush=True)
    os._exit(bool(failure))  # a download's thread must not hold up a stop


def main(settings: str, token: str, lifeline: int | None = None) -> None:
    """`lifeline` is a pipe whose other end the embedded engine holds, so it closes even if that is killed."""
    log_as_json()
    asyncio.run(_until_stopped(WorkerSettings.model_validate_json(settings), token, lifeline))
