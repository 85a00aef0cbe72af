"""Lets many trials take turns in one sandbox, which serves one use at a time and is reset between uses."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from hyperagents.api.progress import Blocked
from hyperagents.sandbox.host.environment import Environment

# Lanes that start together stay in step, and then all want the CPU at once and all wait for the model at once.
STAGGER_SECONDS = 0.02


@dataclass(frozen=True)
class Use:
    """Turns with equal uses may share the sandbox."""

    rank: int
    """Of the uses that wait, the lowest rank is served next."""
    owner: object
    set_up: Callable[[int], Awaitable[Environment]] = field(compare=False)
    """Gives a fresh sandbox, made ready for about that many turns."""


@dataclass(frozen=True)
class _Turn:
    use: Use | None
    granted: asyncio.Future[bool]
    """Its result is True if the turn starts with the sandbox to itself."""


class Turns:
    def __init__(self, concurrency: int, *, is_staggered: bool) -> None:
        self._is_staggered = is_staggered
        self._concurrency, self._loop = concurrency, asyncio.get_running_loop()
        self._waiting: defaultdict[Use | None, deque[_Turn]] = defaultdict(deque)
        self._waiting_alone: deque[_Turn] = deque()
        self._running, self._pauses, self._is_reserved = 0, 0, False
        self._use: Use | None = None
        self._sandbox: Environment | None = None
        self._ready_at = self._loop.time()
        self._next_lane: asyncio.TimerHandle | None = None
        self._blocked: Blocked | None = None

    @asynccontextmanager
    async def take(self, use: Use | None, *, alone: bool = False) -> AsyncIterator[Environment | None]:
        """A turn with no use gets no sandbox. It only counts towards the concurrency, and goes before the others."""
        turn = _Turn(use, self._loop.create_future())
        (self._waiting_alone if alone else self._waiting[use]).append(turn)
        self._grant_soon()
        has_reserved = await turn.granted
        try:
            if use and has_reserved:
                self._use = None
                self._sandbox = await use.set_up(1 if alone else 1 + len(self._waiting[use]))
                if not alone:
                    self._use, self._ready_at, self._is_reserved = use, self._loop.time(), False
                    self._grant_soon()
            yield self._sandbox if use else None
        finally:
            self._running -= 1
            self._is_reserved = False  # while it was reserved, this was the only turn
            self._grant_soon()

    def spoil(self) -> None:
        """The next turn that needs the sandbox gets a fresh one."""
        self._use = None

    def pause(self) -> None:
        """Until `resume`, the sandbox serves only turns that run alone."""
        self._pauses += 1

    def resume(self) -> None:
        self._pauses -= 1
        self._grant_soon()

    def block(self, blocked: Blocked) -> None:
        """No further turn gets the sandbox. The others go on, since they finish work that is paid for."""
        self._blocked = self._blocked or blocked
        self._grant_soon()

    def _grant_soon(self) -> None:
        # Not at once, so that a trial whose turn has ended can first ask for its next one.
        self._loop.call_soon(self._grant)

    def _grant(self) -> None:
        while queue := self._next_queue():
            turn = queue[0]
            if self._blocked and turn.use and not turn.granted.done():
                turn.granted.set_exception(self._blocked)
            if not turn.granted.done():
                reserves = queue is self._waiting_alone or turn.use not in (None, self._use)
                if self._is_reserved or self._running >= (1 if reserves else self._open_lanes()):
                    return
                self._running, self._is_reserved = self._running + 1, reserves
                turn.granted.set_result(reserves)
            queue.popleft()

    def _next_queue(self) -> deque[_Turn] | None:
        if urgent := self._waiting[None] or self._waiting_alone:
            return urgent
        uses = [use for use, queue in self._waiting.items() if use and queue]
        if not uses or self._pauses:
            return None
        return self._waiting[self._use if self._use in uses else min(uses, key=lambda use: use.rank)]

    def _open_lanes(self) -> int:
        if not self._is_staggered:
            return self._concurrency
        lanes = 1 + int((self._loop.time() - self._ready_at) / STAGGER_SECONDS)
        if lanes < self._concurrency and not self._next_lane:
            self._next_lane = self._loop.call_later(STAGGER_SECONDS, self._open_next_lane)
        return min(lanes, self._concurrency)

    def _open_next_lane(self) -> None:
        self._next_lane = None
        self._grant()
