"""Time limits. `time_limit` counts only time in which this process could run."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

TICK_SECONDS = 0.5
# A longer gap between ticks means that the process was stopped, or the machine asleep.
FREEZE_SECONDS = 3


class Clock:
    def __init__(self, seconds: float, timeout: asyncio.Timeout) -> None:
        self._left, self._timeout, self._loop = seconds, timeout, asyncio.get_running_loop()
        self._read_at, self._pauses = self._loop.time(), 0
        self._next_tick: asyncio.TimerHandle | None = self._loop.call_later(min(seconds, TICK_SECONDS), self._tick)
        self.was_frozen = False

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._read()
        self._pauses += 1
        try:
            yield
        finally:
            self._read()
            self._pauses -= 1

    def expire(self) -> None:
        if self._next_tick:
            self._timeout.reschedule(0)
            self.stop()

    def stop(self) -> None:
        if self._next_tick:
            self._read()
            self._next_tick.cancel()
            self._next_tick = None

    def _read(self) -> None:
        now = self._loop.time()
        passed, self._read_at = now - self._read_at, now
        if passed > FREEZE_SECONDS:
            self.was_frozen |= self._next_tick is not None
        elif not self._pauses:
            self._left -= passed

    def _tick(self) -> None:
        self._read()
        if self._left <= 0:
            self.expire()
        else:
            wait = TICK_SECONDS if self._pauses else min(self._left, TICK_SECONDS)
            self._next_tick = self._loop.call_later(wait, self._tick)


@asynccontextmanager
async def time_limit(seconds: float) -> AsyncIterator[Clock]:
    """Raises TimeoutError, as `asyncio.timeout` does."""
    async with asyncio.timeout(None) as timeout:
        clock = Clock(seconds, timeout)
        try:
            yield clock
        finally:
            clock.stop()


async def wait_at_most(seconds: float | None, event: asyncio.Event) -> None:
    """Not through `asyncio.wait_for`, which in Python 3.11 loses a cancellation that comes just as the event does."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
