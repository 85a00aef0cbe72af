"""Enforces the limits of one trial or edit."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial

from hyperagents.api.limits import Limits
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spec import Budget
from hyperagents.api.spend import Spend
from hyperagents.gateway.accounts.purse import Purse, counted
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.protocol import AccountRequest
from hyperagents.records.call import Call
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
    def __init__(self, terms: AccountRequest, ledger: Ledger, earlier: Sequence[Call], payers: Purse | None) -> None:
        """`payers` is the purse of `terms.payer`."""
        self._terms, self._ledger = terms, ledger
        self.purse = payers if payers and terms.kind == "edit" else Purse(earlier)
        self._edits_purse = None if payers is self.purse else payers
        """Set for a draft's trial."""
        self._made, self._others = len(counted(earlier)), 0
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
        async with self.purse.spending(worst, self.limit_of_spend) as reached:
            if limit := reached or self._limit_of_blanks():
                raise AtLimit(limit)
            async with self._on_the_edit(worst):
                self.count_call()
                yield

    @asynccontextmanager
    async def _on_the_edit(self, worst: Spend) -> AsyncIterator[None]:
        """A draft is not at fault if its edit has no money left, so its trial is stopped and gets no score."""
        if not (self._edits_purse and (payer := self._terms.payer)):
            yield
            return
        edits = self._terms.but(kind="edit", limits=payer.limits)
        async with self._edits_purse.spending(worst, partial(self._limit, edits)) as reached:
            if reached:
                raise Blocked(Reason.OUT_OF_BUDGET, f"the draft's edit has reached {reached}", self._ledger.budget)
            yield

    def charge(self, spend: Spend) -> None:
        self.purse.used += spend
        if self._edits_purse:
            self._edits_purse.used += spend
            self._edits_purse.on_drafts += spend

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
        self.charge(answer.spend)
        self._blank_replies = [*self._blank_replies, answer] if answer.is_cut_off and answer.is_blank else []

    def limit_of_spend(self, amount: Spend) -> str | None:
        return self._limit(self._terms, amount)

    def _limit(self, terms: AccountRequest, amount: Spend) -> str | None:
        limits = limits_in_force(terms, self._ledger.budget)
        usd, tokens = limits.usd, limits.tokens
        if usd and amount.usd >= usd:
            return f"its limit of ${usd:g}"
        return f"its limit of {tokens:,} tokens" if tokens and amount.tokens >= tokens else None

    def _limit_of_blanks(self) -> str | None:
        if self._terms.kind != "edit" or len(self._blank_replies) < BLANK_REPLIES:
            return None
        return f"its limit of {BLANK_REPLIES} empty replies in a row: {cut_off(self._blank_replies[-1]).message}"
