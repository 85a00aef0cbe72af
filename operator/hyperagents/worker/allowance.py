"""Holds one task or edit to its limits of calls and spend, however many calls it makes at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hyperagents.api.limits import Limits
from hyperagents.api.spec import Budget
from hyperagents.api.spend import Spend

# Of the run's budget, where the user sets no limit of that kind. So no single piece of work can drain a run.
EDIT_SHARE, TASK_SHARE = 0.25, 0.1


class Allowance:
    def __init__(self, limits: Limits, budget: Budget, share: float) -> None:
        self._calls = limits.calls
        self._usd = limits.usd or (budget.usd and budget.usd * share)
        self._tokens = limits.tokens or (budget.tokens and max(1, int(budget.tokens * share)))
        self._made, self._open, self._reserved, self.spend = 0, 0, Spend(), Spend()
        self._changed = asyncio.Event()

    def passed_by(self, amount: Spend) -> str | None:
        if self._usd and amount.usd >= self._usd:
            return f"its limit of ${self._usd:g}"
        if self._tokens and amount.tokens >= self._tokens:
            return f"its limit of {self._tokens:,} tokens"
        return None

    @asynccontextmanager
    async def call(self, worst: Spend) -> AsyncIterator[str | None]:
        """Yields the limit that forbids the call, if one does. Only the last call may end above a limit of spend."""
        while self._open and self.passed_by(self.spend + self._reserved):
            self._changed.clear()
            await self._changed.wait()
        if self._calls and self._made >= self._calls:
            yield f"its limit of {self._calls} model calls"
        elif limit := self.passed_by(self.spend):
            yield limit
        else:
            self._made, self._open, self._reserved = self._made + 1, self._open + 1, self._reserved + worst
            try:
                yield None
            finally:
                self._open, self._reserved = self._open - 1, self._reserved - worst
                self._changed.set()
