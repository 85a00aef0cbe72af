"""The ledger's stored records."""

from hyperagents.api.base import ApiModel
from hyperagents.api.spend import Spend


class Reservation(ApiModel):
    """The most that one request to a provider can cost. It is stored before the request is sent."""

    call: str
    """The key at which the call's record will be stored. That record settles the reservation."""
    role: str
    worst: Spend
    is_probe: bool = False
    by_seed: bool = False
    by_user: bool | None = None
    """Set for a call of a simulated user."""


class Balance(ApiModel):
    """The ledger up to some page of its journal."""

    by_role: dict[str, Spend] = {}
    """Settled calls, by the model's role."""
    probes: Spend = Spend()
    """The part of the settled spend that went on the gateway's probes."""
    users: Spend | None = None
    """The part that went on simulated users, if any did. It is in `by_role` too, under `RunSpec.user_role`."""
    lost: Spend = Spend()
    """Calls that were open when a gateway died. They may have been billed, so they count at their worst-case cost."""
    seeds_largest: dict[str, Spend] = {}
    """The largest worst case of any request of the seed, by role."""
    pages: int = 0
    open: list[Reservation] = []
    lease: Spend | None = None
    """What archive format 1 stored in place of `open`."""

    @property
    def spent(self) -> Spend:
        return sum(self.by_role.values(), self.lost)

    def settled(self, reservation: Reservation, cost: Spend) -> "Balance":
        role, largest = reservation.role, self.seeds_largest
        if reservation.by_seed:
            largest = largest | {role: reservation.worst.at_least(largest.get(role, Spend()))}
        return self.but(
            by_role=self.by_role | {role: self.by_role.get(role, Spend()) + cost},
            probes=self.probes + cost if reservation.is_probe else self.probes,
            users=(self.users or Spend()) + cost if reservation.by_user else self.users,
            seeds_largest=largest,
        )


class JournalPage(ApiModel):
    opening: Balance | None = None
    """On the first page: what was spent before there was a journal."""
    reservations: list[Reservation] = []
