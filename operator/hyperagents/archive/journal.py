"""Works out what a run has spent from the ledger's records.

Each request is reserved on a page of the journal before it is sent, and settled by its call's record afterwards.
`ledger.json` is only a summary that saves reading them all, so it can be rebuilt from them.
"""

from dataclasses import dataclass

from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.archive.store import Damaged, Store, read, several
from hyperagents.records.call import Call
from hyperagents.records.fault import Cause
from hyperagents.records.ledger import Balance, JournalPage, Reservation


@dataclass(frozen=True)
class Recovered:
    balance: Balance
    unsettled: list[Reservation]
    """Reservations with no call record. The balance counts them as lost, which is true if no gateway is running."""


async def recover(store: Store, at_least: Spend) -> Recovered:
    """`at_least` is what the run is known to have spent."""
    balance = await read(store, layout.LEDGER, Balance) or Balance()
    reservations, pages = list(balance.open), balance.pages
    balance = balance.but(lost=balance.lost + (balance.lease or Spend()), lease=None)
    while page := await read(store, layout.journal(pages), JournalPage):
        balance, pages = page.opening or balance, pages + 1
        reservations += page.reservations

    async def cost_of(reservation: Reservation) -> tuple[Spend | None, bool]:
        call = await read(store, reservation.call, Call)
        return (call.spend, bool(call.fault and call.fault.cause is Cause.GATEWAY_LOST)) if call else (None, True)

    unsettled = []
    for reservation, (cost, is_lost) in zip(reservations, await several(map(cost_of, reservations)), strict=True):
        if cost is None:
            unsettled.append(reservation)
        if cost is None or is_lost:
            balance = balance.but(lost=balance.lost + reservation.worst)
        else:
            balance = balance.settled(reservation, cost)
    if balance.spent.tokens < at_least.tokens:
        shows = f"{balance.spent.tokens:,} of the {at_least.tokens:,} tokens that the run has spent"
        raise Damaged(layout.LEDGER, f"is missing or out of date, and the journal shows only {shows}")
    return Recovered(balance.but(pages=pages, open=[]), unsettled)


async def read_balance(store: Store, at_least: Spend) -> Balance:
    """The balance that the gateway last wrote. If that is missing or stale, it is rebuilt from the journal."""
    balance = await read(store, layout.LEDGER, Balance) or Balance()
    if balance.spent.tokens >= at_least.tokens:
        return balance
    found = await recover(store, at_least)
    # A gateway may be running, and about to settle these.
    return found.balance.but(lost=found.balance.lost - sum((each.worst for each in found.unsettled), Spend()))
