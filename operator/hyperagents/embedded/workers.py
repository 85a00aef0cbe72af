"""The embedded engine's workers. Each is forked from one process that has done the importing."""

import asyncio
import atexit
import functools
import multiprocessing
import multiprocessing.forkserver
import multiprocessing.resource_tracker
import multiprocessing.util
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType

from hyperagents.reconcile.state import JobState
from hyperagents.runtime.scratch import held
from hyperagents.runtime.settings import WorkerSettings
from hyperagents.runtime.sockets import short_temp_folder
from hyperagents.worker import process

GRACE_SECONDS = 3
STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["hyperagents.embedded.preload"])


@functools.cache
def _start_fork_server() -> None:
    # The terminal sends these signals to all its processes. The server and its forks inherit a mask that blocks them.
    usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    multiprocessing.resource_tracker.ensure_running()
    signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)  # again, since starting the tracker resets the mask
    # Its socket lies in tempfile's folder, which it looks up once.
    usual_folder, tempfile.tempdir = tempfile.gettempdir(), short_temp_folder()
    try:
        multiprocessing.forkserver.ensure_running()
        atexit.register(held(Path(multiprocessing.util.get_temp_dir())).close)
    finally:
        tempfile.tempdir = usual_folder
        signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)


@contextmanager
def _without_the_users_script() -> Iterator[None]:
    """multiprocessing has each new process run the main module again, which would start the run again."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _main(settings: str, token: str, log: Path, variables: dict[str, str]) -> None:
    # The fork server still has the variables of the first run in this process, and a metric may read them.
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    os.setsid()  # Ctrl-C is for the engine, which then stops its workers in order
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # drops a pending SIGINT
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tempfile.tempdir = str(log.parent)  # the engine's, so that what a killed worker leaves goes with that
    with log.open("w") as output:
        for descriptor in (1, 2):
            os.dup2(output.fileno(), descriptor)
    engine = multiprocessing.parent_process()
    assert engine
    process.main(settings, token, engine.sentinel)


def last_words(log: bytes) -> str:
    if re.search(rb"^Timeout \([\d:.]+\)!$", log, re.MULTILINE):  # faulthandler's, before every thread's stack
        return "a metric or a tool froze it past its time limit, as a runaway regex does; fix that, and run again"
    return log[-2000:].decode(errors="replace").strip()


class Worker:
    def __init__(self, settings: WorkerSettings, token: str, log: Path, on_end: Callable[[], None]) -> None:
        self._log, self._on_end, self._ended = log, on_end, asyncio.Event()
        log.touch()
        _start_fork_server()
        self._process = _FORKS.Process(target=_main, args=(settings.encode().decode(), token, log, dict(os.environ)))
        with _without_the_users_script():
            self._process.start()
        self.state = JobState(running_since=datetime.now(UTC))
        asyncio.get_running_loop().add_reader(self._process.sentinel, self._end)

    async def stop(self) -> None:
        for end in (self._process.terminate, self._process.kill):
            if not self._ended.is_set():
                end()
                await asyncio.wait([asyncio.ensure_future(self._ended.wait())], timeout=GRACE_SECONDS)

    def _end(self) -> None:
        asyncio.get_running_loop().remove_reader(self._process.sentinel)
        self._process.join()
        output = last_words(self._log.read_bytes())
        self._log.unlink()
        self.state = replace(self.state, ended=f"the worker exited with code {self._process.exitcode}: {output}")
        self._ended.set()
        self._on_end()
