"""Tracks the run's spend. Before a request is sent, its worst-case cost is reserved and the reservation stored.

So spend cannot exceed the budget, even if calls overlap or the gateway is killed.
"""

import asyncio
import logging

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spec import Budget
from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.archive.journal import recover
from hyperagents.archive.store import Store
from hyperagents.records.call import Call
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.ledger import Balance, JournalPage, Reservation

RETRY_SECONDS = 1
log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, store: Store, balance: Balance, budget: Budget) -> None:
        self._store, self.balance, self.budget = store, balance, budget
        self._written: Balance | None = None
        self._reserved = Spend()
        self._unstored: dict[str, Reservation] = {}
        self._open: dict[str, Reservation] = {}
        self._changed = asyncio.Event()
        self._journaling, self._flushing = asyncio.Lock(), asyncio.Lock()

    @classmethod
    async def open(cls, store: Store, budget: Budget, at_least: Spend) -> "Ledger":
        found = await recover(store, at_least)
        for each in found.unsettled:
            fault = Fault.of(Cause.GATEWAY_LOST, "the gateway died while this call was open")
            lost = Call(id="lost", role=each.role, spend=each.worst, error=fault.message, fault=fault)
            await store.put(each.call, lost.encode())
        balance = found.balance
        if not balance.pages:
            await store.put(layout.journal(0), JournalPage(opening=balance).encode())
            balance = balance.but(pages=1)
        ledger = cls(store, balance, budget)
        await ledger.flush()
        return ledger

    @property
    def spent(self) -> Spend:
        return self.balance.spent

    async def reserve(self, reservation: Reservation, *, after_search: bool) -> None:
        """Reserves the cost, waiting for other calls to settle if needed. Raises Blocked if it can never fit."""
        share, worst = 1 if after_search else 1 - self.budget.verdict_share, reservation.worst
        while not self._fits(self.spent + self._reserved + worst, share):
            if not self._fits(self.spent + worst, share):
                raise Blocked(Reason.OUT_OF_BUDGET, self._shortfall(reservation.role, worst, share), self.budget)
            self._changed.clear()
            await self._changed.wait()
        self._reserved += worst
        self._unstored[reservation.call] = reservation
        try:
            async with self._journaling:
                if reservation.call in self._unstored:  # otherwise an earlier call has already written it on its page
                    await self._write_page()
        except Blocked:
            del self._unstored[reservation.call]
            self._release(reservation)
            raise

    async def settle(self, reservation: Reservation, call: Call) -> None:
        """Stores the call and books its cost. The reply is already paid for, so this retries until the store works."""
        while True:
            try:
                await self._store.put(reservation.call, call.encode())
                break
            except Blocked as blocked:
                log.warning("%s", blocked)
                await asyncio.sleep(RETRY_SECONDS)
        del self._open[reservation.call]
        self.balance = self.balance.settled(reservation, call.spend)
        self._release(reservation)

    async def flush(self) -> None:
        async with self._flushing:
            balance = self.balance.but(open=list(self._open.values()))
            if balance != self._written:
                await self._store.put(layout.LEDGER, balance.encode())
                self._written = balance

    async def _write_page(self) -> None:
        page = dict(self._unstored)
        await self._store.put(layout.journal(self.balance.pages), JournalPage(reservations=[*page.values()]).encode())
        self.balance = self.balance.but(pages=self.balance.pages + 1)
        self._open |= page
        self._unstored = {key: each for key, each in self._unstored.items() if key not in page}

    def _release(self, reservation: Reservation) -> None:
        # Resetting to zero when nothing is reserved keeps rounding errors from adding up.
        self._reserved = self._reserved - reservation.worst if self._open or self._unstored else Spend()
        self._changed.set()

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
