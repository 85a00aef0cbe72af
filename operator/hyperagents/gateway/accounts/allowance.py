"""Enforces the limits of one trial or edit."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

from hyperagents.api.limits import Limits
from hyperagents.api.spec import Budget
from hyperagents.api.spend import Spend
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.protocol import AccountRequest
from hyperagents.records.call import Call, total_spend
from hyperagents.records.trial_faults import BLANK_REPLIES, cut_off

# The default limits, as shares of the run's budget. They keep a single edit or trial from using up the budget.
EDIT_SHARE, TASK_SHARE = 0.25, 0.1
MOST_OTHER_REQUESTS = 2000
MOST_OPEN_BYTES = 64 * 2**20


class AtLimit(Exception):
    """A limit was reached. The message names the limit."""


def limits_in_force(terms: AccountRequest, budget: Budget) -> Limits:
    if not (limits := terms.limits):
        return Limits()
    share = EDIT_SHARE if terms.kind == "edit" else TASK_SHARE
    usd = limits.usd or (budget.usd and budget.usd * share)
    return limits.but(usd=usd, tokens=limits.tokens or (budget.tokens and max(1, int(budget.tokens * share))))


class Allowance:
    def __init__(self, terms: AccountRequest, ledger: Ledger, earlier: Sequence[Call]) -> None:
        self._terms, self._ledger = terms, ledger
        to_models = [call for call in earlier if not call.service]
        counted = [call for call in to_models if not call.error or (call.fault and call.fault.owner == "Agent")]
        self._made, self.used, self._others = len(counted), total_spend(counted), 0
        self._open, self._reserved, self._changed = 0, Spend(), asyncio.Event()
        self._blank_replies: list[Call] = []
        self._open_bytes = 0

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        """Limits the bytes of open requests, since each stays in memory and one gateway serves the whole run."""
        if self._open_bytes + size > MOST_OPEN_BYTES:
            raise AtLimit(f"the limit of {MOST_OPEN_BYTES >> 20} MiB of requests that are open at once")
        self._open_bytes += size
        try:
            yield
        finally:
            self._open_bytes -= size

    @asynccontextmanager
    async def calling(self, worst: Spend) -> AsyncIterator[None]:
        """Admits one call. A call that starts under the spending limit may finish, so only the last can exceed it."""
        while self._open and self.limit_of_spend(self.used + self._reserved):
            self._changed.clear()
            await self._changed.wait()
        if limit := self.limit_of_spend(self.used) or self._limit_of_blanks():
            raise AtLimit(limit)
        self.count_call()
        self._open, self._reserved = self._open + 1, self._reserved + worst
        try:
            yield
        finally:
            self._open, self._reserved = self._open - 1, self._reserved - worst
            self._changed.set()

    def count_call(self) -> None:
        if (most := self._terms.limits and self._terms.limits.calls) and self._made >= most:
            raise AtLimit(f"its limit of {most} model calls")
        self._made += 1

    def give_back_call(self) -> None:
        """Stops counting a call whose failure was not the agent's fault."""
        self._made -= 1

    def count_other(self) -> None:
        if self._others >= MOST_OTHER_REQUESTS:
            raise AtLimit(f"the limit of {MOST_OTHER_REQUESTS:,} requests that are no model calls")
        self._others += 1

    def count_answer(self, answer: Call) -> None:
        self.used += answer.spend
        self._blank_replies = [*self._blank_replies, answer] if answer.is_cut_off and answer.is_blank else []

    def limit_of_spend(self, amount: Spend) -> str | None:
        limits = limits_in_force(self._terms, self._ledger.budget)
        usd, tokens = limits.usd, limits.tokens
        if usd and amount.usd >= usd:
            return f"its limit of ${usd:g}"
        return f"its limit of {tokens:,} tokens" if tokens and amount.tokens >= tokens else None

    def _limit_of_blanks(self) -> str | None:
        if self._terms.kind != "edit" or len(self._blank_replies) < BLANK_REPLIES:
            return None
        return f"its limit of {BLANK_REPLIES} empty replies in a row: {cut_off(self._blank_replies[-1]).message}"
