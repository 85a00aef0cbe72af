"""The run's money. A call's worst case is reserved before it is made, under a lease that is already on disk.

So spend cannot pass the budget, whether calls overlap or the gateway is killed.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.records import LedgerRecord
from hyperagents.api.run import Spend
from hyperagents.api.spec import Budget
from hyperagents.archive import layout
from hyperagents.archive.store import Store, read

# Leased beyond what calls have reserved, as a share of the budget, so that most calls need no write.
BLOCK_SHARE = 0.005


@dataclass
class Reservation:
    cost: Spend
    """The worst case, until the caller learns better."""


class Ledger:
    def __init__(self, store: Store, record: LedgerRecord, budget: Budget) -> None:
        self._store, self.budget = store, budget
        self._written: LedgerRecord | None = record
        self._record = record.but(lost=record.lost + record.lease, lease=Spend())
        self._reserved, self._open_calls = Spend(), 0
        self._changed = asyncio.Event()
        self._writing = asyncio.Lock()
        self._ceiling = self._record.spent

    @classmethod
    async def open(cls, store: Store, budget: Budget) -> "Ledger":
        ledger = cls(store, await read(store, layout.LEDGER, LedgerRecord) or LedgerRecord(), budget)
        await ledger.flush()
        return ledger

    @property
    def spent(self) -> Spend:
        return self._record.spent

    def spent_on(self, role: str) -> Spend:
        return self._record.by_role.get(role, Spend())

    @asynccontextmanager
    async def reserve(self, role: str, worst: Spend, *, after_search: bool) -> AsyncIterator[Reservation]:
        """Waits while only other reservations are in the way. Raises Blocked if the call can never fit."""
        share = 1 if after_search else 1 - self.budget.verdict_share
        while not self._fits(self.spent + self._reserved + worst, share):
            if not self._fits(self.spent + worst, share):
                raise Blocked(Reason.OUT_OF_BUDGET, self._shortfall(role, worst, share), self.budget)
            self._changed.clear()
            await self._changed.wait()
        self._reserved, self._open_calls = self._reserved + worst, self._open_calls + 1
        reservation = Reservation(Spend())
        try:
            while not _within(self.spent + self._reserved, self._ceiling):
                await self.flush(unless_leased=True)
            reservation.cost = worst
            yield reservation
        finally:
            self._open_calls -= 1
            self._reserved = self._reserved - worst if self._open_calls else Spend()
            by_role = self._record.by_role
            self._record = self._record.but(by_role=by_role | {role: by_role.get(role, Spend()) + reservation.cost})
            self._changed.set()

    async def flush(self, *, unless_leased: bool = False) -> None:
        """Writes what is settled, with a lease for the calls now open. With none open, nothing stays leased."""
        async with self._writing:
            if unless_leased and _within(self.spent + self._reserved, self._ceiling):
                return
            record = self._record.but(lease=self._lease() if self._open_calls else Spend())
            ceiling = record.spent + record.lease
            # Until the write is known to have landed, either lease may be the one on disk.
            self._ceiling = Spend(
                usd=min(ceiling.usd, self._ceiling.usd), tokens=min(ceiling.tokens, self._ceiling.tokens)
            )
            if record != self._written:
                self._written = None
                await self._store.put(layout.LEDGER, record.encode())
            self._written, self._ceiling = record, ceiling

    def _lease(self) -> Spend:
        def with_block(reserved: float, spent: float, limit: float | None) -> float:
            if limit is None:
                return reserved * 2
            return max(reserved, min(reserved + limit * BLOCK_SHARE, limit - spent))

        return Spend(
            usd=with_block(self._reserved.usd, self.spent.usd, self.budget.usd),
            tokens=int(with_block(self._reserved.tokens, self.spent.tokens, self.budget.tokens)),
        )

    def _fits(self, total: Spend, share: float) -> bool:
        limits = ((total.usd, self.budget.usd), (total.tokens, self.budget.tokens))
        return all(limit is None or used <= limit * share for used, limit in limits)

    def _shortfall(self, role: str, worst: Spend, share: float) -> str:
        budget, spent = self.budget, self.spent
        if budget.usd and spent.usd + worst.usd > budget.usd * share:
            field, need, left = "usd", f"${worst.usd:.4g}", f"${max(0, budget.usd * share - spent.usd):.4g}"
        else:
            left = f"{max(0, int((budget.tokens or 0) * share) - spent.tokens):,}"
            field, need = "tokens", f"{worst.tokens:,} tokens"
        scope = "" if share == 1 else " for the search"
        return f"a call to the {role} model may cost {need}, and {left} is left{scope}; raise spec.budget.{field}"


def _within(amount: Spend, ceiling: Spend) -> bool:
    return amount.usd <= ceiling.usd + 1e-9 and amount.tokens <= ceiling.tokens
