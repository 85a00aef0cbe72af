"""Runs a function in a new process that has a domain's packages, so that this process keeps its own versions."""

import asyncio
import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.inputs.domain_packages import activate

Result = TypeVar("Result")


def call(packages: Path, function: Callable[[], Result]) -> Result:
    """The function and its result are pickled, so neither may hold an object of the domain's own classes."""
    with _started(packages) as run:
        result: Result = run(function, ())
        return result


async def call_async(packages: Path, function: Callable[..., Result], *callbacks: Callable[..., Any]) -> Result:
    """The function gets the callbacks as its arguments. Those run in this process, in another thread."""
    with _started(packages) as run:
        result: Result = await asyncio.to_thread(run, function, callbacks)
        return result


@contextlib.contextmanager
def _started(packages: Path) -> Iterator[Callable[..., Any]]:
    ours, theirs = multiprocessing.Pipe()
    command = [sys.executable, "-P", "-m", __name__, str(packages), str(theirs.fileno())]
    with theirs:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()])

    def run(function: Callable[..., Any], callbacks: Sequence[Callable[..., Any]]) -> Any:
        with ours:
            try:
                ours.send((function, len(callbacks)))
                while (message := ours.recv())[0] == "callback":
                    ours.send(callbacks[message[1]](*message[2]))
            except (EOFError, ConnectionError):
                ended = f"the domain's process ended with code {process.wait()}"
                raise BadInput(f"{ended}; check that its code and requirements work on this machine") from None
        kind, value = message
        if kind == "returned":
            return value
        raise Blocked.by(value) if kind == "blocked" else value

    with process:  # closes its input, which ends it, and waits
        yield run


def _serve(packages: Path, parent: Connection) -> None:
    lock = threading.Lock()

    def call_back(number: int, *arguments: Any) -> Any:
        with lock:
            parent.send(("callback", number, arguments))
            return parent.recv()

    try:
        activate(packages)
        function, callbacks = parent.recv()
        parent.send(("returned", function(*(partial(call_back, number) for number in range(callbacks)))))
    except Blocked as blocked:
        parent.send(("blocked", blocked.problem))
    except BadInput as error:
        parent.send(("raised", BadInput(str(error))))
    except Exception:
        parent.send(("raised", BadInput(f"the domain failed:\n{traceback.format_exc(limit=-3)}")))


def _end_with_the_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the parent, which then ends this process
    threading.Thread(target=_end_with_the_parent, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _serve(Path(sys.argv[1]), Connection(int(sys.argv[2])))
