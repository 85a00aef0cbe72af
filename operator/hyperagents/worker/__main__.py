"""A worker process, in a Pod or under the embedded engine."""

import asyncio
import logging
import os
import signal
import sys
import tempfile
from pathlib import Path

from hyperagents.api.progress import Blocked
from hyperagents.api.settings import SETTINGS_VARIABLE, TOKEN_VARIABLE, WorkerSettings
from hyperagents.worker.job import run_job


async def main(scratch: Path) -> None:
    settings = WorkerSettings.model_validate_json(os.environ[SETTINGS_VARIABLE])
    job = asyncio.create_task(run_job(settings, os.environ.pop(TOKEN_VARIABLE), scratch))
    loop = asyncio.get_running_loop()
    # A stopped worker stores no result: the sandbox goes down with the Pod, and that is not the agent's doing.
    loop.add_signal_handler(signal.SIGTERM, job.cancel)
    if settings.sandbox.isolation != "sidecar":
        # The embedded engine holds the other end of standard input, so it closes even if that is killed.
        loop.add_reader(0, lambda: loop.remove_reader(0) and job.cancel())
    await job


logging.basicConfig(level=logging.WARNING)
with tempfile.TemporaryDirectory(prefix="hyperagents-", ignore_cleanup_errors=True) as folder:
    try:
        asyncio.run(main(Path(folder)))
    except Blocked as blocked:
        sys.exit(str(blocked))
    except asyncio.CancelledError:
        sys.exit("the worker was told to stop")
