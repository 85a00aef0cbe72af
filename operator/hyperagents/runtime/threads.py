"""Calls a user's own function, such as a metric or a tool. It may be sync or async, and it may hang."""

import asyncio
import faulthandler
import inspect
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from hyperagents.runtime.clock import time_limit

GRACE_SECONDS = 30
_calls: set[object] = set()
_Work = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class Hung(Exception):
    """The function did not return in time."""


class OwnThread:
    """One thread for a series of calls, since objects such as SQLite's connections work only where they were made.

    It is a daemon, since a hanging thread in a pool would keep the worker from exiting.
    """

    def __init__(self) -> None:
        self._work: _Work | None = None

    async def call(self, function: Callable[[], Any], seconds: float) -> Any:
        """If the function returns an awaitable, that is awaited in the caller's event loop."""
        if not self._work:
            self._work = SimpleQueue()
            threading.Thread(target=_work_through, args=(self._work,), daemon=True).start()
        result, own_timeout = Future[Any](), None
        try:
            with _exiting_if_frozen(seconds + GRACE_SECONDS):
                async with time_limit(seconds):
                    self._work.put((function, result))
                    try:
                        found = await asyncio.wrap_future(result)
                        return await found if inspect.isawaitable(found) else found
                    except TimeoutError as error:
                        own_timeout = error
                    except SystemExit as error:
                        raise RuntimeError(f"it raised {error!r}") from None
        except TimeoutError:
            self.close()  # the next call gets another thread
            raise Hung from None
        raise own_timeout

    def close(self) -> None:
        if self._work:
            self._work.put(None)
            self._work = None


def _work_through(work: _Work) -> None:
    for function, result in iter(work.get, None):
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(function())
            except (StopIteration, SystemExit) as error:  # asyncio cannot pass these on
                result.set_exception(RuntimeError(f"it raised {error!r}"))
            except Exception as error:
                result.set_exception(error)


@contextmanager
def _exiting_if_frozen(seconds: float) -> Iterator[None]:
    """Ends the process if the function freezes it. A runaway regex holds the GIL, so no timeout in Python can fire.

    faulthandler's timer needs no GIL. A process has only one, which runs from the start of the latest call.
    """
    _calls.add(call := object())
    faulthandler.dump_traceback_later(min(seconds, 1e6), file=2, exit=True)
    try:
        yield
    finally:
        _calls.remove(call)
        if not _calls:
            faulthandler.cancel_dump_traceback_later()
