"""Runs the async parts of the client for callers that are not async."""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

T = TypeVar("T")
# The kernel may hand Ctrl-C to any thread. Python acts on it in the main one alone, and only once that wakes.
WAKE_SECONDS = 0.1


@contextlib.contextmanager
def cleaning_up_when_stopped() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP raise KeyboardInterrupt, so that cleanup runs, and then exits the program."""
    received: list[int] = []

    def interrupt_once(number: int, _: object) -> None:
        if not received:
            received.append(number)
            raise KeyboardInterrupt

    stops = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    unhandled = [each for each in stops if signal.getsignal(each) == signal.SIG_DFL]
    try:
        for each in unhandled:
            signal.signal(each, interrupt_once)
        yield
    finally:
        for each in unhandled:
            signal.signal(each, signal.SIG_DFL)
        if received:
            raise SystemExit(128 + received[0])  # exit instead of raising the signal again, so that `atexit` runs


def run_blocking(coroutine: Coroutine[Any, Any, T], meanwhile: Callable[[], None] = lambda: None) -> T:
    """Runs a coroutine in a new thread, since the caller's thread may already have an event loop, as in Jupyter.

    `meanwhile` is called repeatedly in the caller's thread, and once at the end. Ctrl-C, or an error in `meanwhile`,
    cancels the coroutine, and is raised after the coroutine has cleaned up.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    async def outlast_task() -> None:
        await asyncio.gather(task, return_exceptions=True)

    def run_loop() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(outlast_task())

    with ThreadPoolExecutor(1) as thread:
        try:
            running = thread.submit(run_loop)
            while not running.done():
                wait([running], WAKE_SECONDS)
                meanwhile()
            meanwhile()
            running.result()
        except BaseException:
            with contextlib.suppress(RuntimeError):  # the loop has just closed
                loop.call_soon_threadsafe(task.cancel)
            raise
    return task.result()
