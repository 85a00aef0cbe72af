"""What one trial or edit has spent. The trials of an edit's drafts spend from the edit's purse as well as their own."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from hyperagents.api.spend import Spend
from hyperagents.records.call import Call, total_spend


def counted(calls: Sequence[Call]) -> list[Call]:
    """The model calls that count against limits. A try that failed in an outage does not."""
    return [c for c in calls if not c.service and (not c.error or (c.fault and c.fault.owner == "Agent"))]


class Purse:
    def __init__(self, calls: Sequence[Call], of_drafts: Sequence[Call] = ()) -> None:
        self.on_drafts = total_spend(counted(of_drafts))
        self.used = total_spend(counted(calls)) + self.on_drafts
        self._open, self._reserved, self._changed = 0, Spend(), asyncio.Event()

    @asynccontextmanager
    async def spending(self, worst: Spend, limit_of: Callable[[Spend], str | None]) -> AsyncIterator[str | None]:
        """Waits while the open calls may reach the limit. Gives the limit, in words, if it has been reached."""
        while self._open and limit_of(self.used + self._reserved):
            self._changed.clear()
            await self._changed.wait()
        self._open, self._reserved = self._open + 1, self._reserved + worst
        try:
            yield limit_of(self.used)
        finally:
            self._open, self._reserved = self._open - 1, self._reserved - worst
            self._changed.set()
