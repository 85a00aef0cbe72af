"""`watch`: follows a run that something else drives."""

import asyncio
import fcntl
import shlex
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Console
from rich.live import Live

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.archive.layout import LOCK
from hyperagents.archive.objects import RunObjects
from hyperagents.cli.exits import FAILED, STALLED, SUCCEEDED
from hyperagents.cli.progress import Progress
from hyperagents.report import terminal
from hyperagents.report.board import board
from hyperagents.report.course import time_left
from hyperagents.report.locate import ClusterRun, StoredRun, locate
from hyperagents.report.terminal import plain

ENDINGS = {"Succeeded": SUCCEEDED, "Failed": FAILED}
PAUSE_SECONDS = 2
# A laptop's connection drops now and then, which should not end a night's watch.
MOST_FAILED_READS = 30


def watch(console: Console, run: str, namespace: str | None, *, once: bool) -> int:
    found = locate(run, namespace)
    looks = _looks(console, found)
    if once:
        objects = next(looks)
        console.print(board(objects, datetime.now(UTC), console.height))
    else:
        objects = (_redraw if console.is_terminal and not console.is_dumb_terminal else _append)(console, looks)
    phase = objects.run.status.phase
    if phase in ENDINGS:
        console.print(terminal.ending(objects.run))
    elif _has_engine(found) is False:
        again = f"hyperagents run FILE --out {shlex.quote(run)}"
        console.print(plain(f"\nNothing is running it. To go on: {again}", "yellow"), soft_wrap=True)
    elif once and phase in ("Pending", "Running"):
        return SUCCEEDED
    return ENDINGS.get(phase, STALLED)


def _redraw(console: Console, looks: Iterator[RunObjects]) -> RunObjects:
    with Live(console=console, auto_refresh=False) as live:
        for objects in looks:
            live.update(board(objects, datetime.now(UTC), console.height), refresh=True)
    return objects


def _append(console: Console, looks: Iterator[RunObjects]) -> RunObjects:
    progress, said = Progress(console), None
    for objects in looks:
        progress.show(objects)
        status = objects.run.status
        if status.phase not in ENDINGS and said != (status.phase, status.message):
            said = status.phase, status.message
            console.print(terminal.headline(objects.run, time_left(objects, datetime.now(UTC))))
    return objects


def _looks(console: Console, found: StoredRun | ClusterRun) -> Iterator[RunObjects]:
    """The run again and again, until it ends or nothing is left to drive it."""
    failures, seen = 0, False
    while True:
        # Asked first, so that the read sees the last that an ending engine wrote.
        began, has_engine = time.monotonic(), _has_engine(found)
        try:
            objects = asyncio.run(found.objects())
        except (BadInput, Blocked) as error:
            failures += 1
            may_pass = seen if has_engine is None else has_engine  # an engine that has just begun has written nothing
            if not may_pass or failures >= MOST_FAILED_READS or "NotFound" in str(error):
                raise
            if failures == 1:
                console.print(plain(f"Trying again: {error}", "yellow"))
        else:
            failures, seen = 0, True
            yield objects
            if has_engine is False or objects.run.status.phase in ENDINGS:
                return
        # A large run takes long to read, and is read less often.
        time.sleep(max(PAUSE_SECONDS, 2 * (time.monotonic() - began)))


def _has_engine(found: StoredRun | ClusterRun) -> bool | None:
    """None for all but a folder. That goes on saying Running after its engine was killed, so only the lock tells."""
    if not (isinstance(found, StoredRun) and isinstance(found.location, Path)):
        return None
    try:
        with (found.location / LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
