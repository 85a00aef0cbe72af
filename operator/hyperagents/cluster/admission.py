"""Decides which of a namespace's runs may have a gateway, and therefore Jobs. The other runs wait in order.

A gateway holds its resources until its run ends, while a Job ends by itself. So runs cannot deadlock as long as there
is room for all their gateways and for the largest of their Jobs. That sum misses some things, such as other people's
Pods. If every run is refused its Pods as a result, the runs take turns.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from hyperagents.cluster.claims import Claim, Limit
from hyperagents.reconcile.state import Wait

# Longer than the minute that Kubernetes may wait before it retries a Job whose Pod was refused.
GRIDLOCK = timedelta(seconds=75)
# How long a run may be stuck before it goes to the back of the line. The time doubles on each occasion, since a run
# that was fixed may need a while to show progress.
STUCK, MOST_DOUBLINGS = timedelta(seconds=120), 4
IN_TURN = Limit("runs", 1, "the namespace's quota, which gave no Job a Pod while several runs were active")


@dataclass(frozen=True)
class Applicant:
    uid: str
    name: str
    created: datetime
    claim: Claim
    is_under_way: bool
    """Used as a guess of whether the run wants a gateway, until a pass over the run has said."""
    stuck: Literal["Refused", "Stalled"] | None = None


class Admission:
    """Keeps its state in memory only. After the operator restarts, runs that have Pods keep their places."""

    def __init__(self) -> None:
        self._wishes: dict[str, bool] = {}
        self._active: dict[str, Claim] = {}
        """In the order of their admission."""
        self._leaving: dict[str, Claim] = {}
        self._waits: dict[str, Wait] = {}
        self._in_line_since: dict[str, datetime] = {}
        self._stuck_since: dict[str, datetime] = {}
        self._times_sent_back: Counter[str] = Counter()
        self._limits: Sequence[Limit] | None = None
        self._takes_turns = False

    def ask(self, uid: str, wants_gateway: bool) -> None:
        self._wishes[uid] = wants_gateway

    def has_admitted(self, uid: str) -> bool:
        return uid in self._active

    def wait_of(self, uid: str) -> Wait | None:
        return self._waits.get(uid)

    def is_settled(self, uid: str) -> bool:
        """Whether the last decision took the run's latest request into account."""
        return self._wishes.get(uid, False) == (uid in self._active or uid in self._waits)

    def decide(self, applicants: Iterable[Applicant], with_pods: set[str], limits: list[Limit], now: datetime) -> None:
        known = {each.uid: each for each in applicants}
        self._wishes = {uid: wish for uid, wish in self._wishes.items() if uid in known}
        self._times_sent_back = Counter({uid: n for uid, n in self._times_sent_back.items() if uid in known})
        wanting = {uid for uid, each in known.items() if self._wishes.get(uid, each.is_under_way or uid in with_pods)}
        self._in_line_since = {
            uid: self._in_line_since.get(uid, each.created) if uid in wanting else now for uid, each in known.items()
        }
        line = sorted((known[uid] for uid in wanting), key=self._place_in_line)
        if self._limits is None:
            self._active = {each.uid: each.claim for each in line if each.uid in with_pods}
        if limits != self._limits or self._active.keys() - wanting:
            self._takes_turns = False
        self._limits, before = limits, self._leaving | self._active

        staying = self._without_the_stuck([known[uid] for uid in self._active if uid in wanting], limits, now)
        limits = [IN_TURN, *limits] if self._takes_turns else limits
        # If the runs no longer fit, a run that has raised its own claim is removed first, and then the newest.
        staying.sort(key=lambda each: _has_grown(self._active[each.uid], each.claim, limits))
        room, self._active = _Room(limits), {}
        for each in staying:
            if not room.lacks(each.claim):
                self._admit(each, room)
        self._leaving = {uid: claim for uid, claim in before.items() if uid in with_pods and uid not in self._active}
        for claim in self._leaving.values():
            room.take(claim)
        self._fill(room, sorted((each for each in line if each.uid not in self._active), key=self._place_in_line))

    def _place_in_line(self, applicant: Applicant) -> tuple[datetime, str]:
        return self._in_line_since[applicant.uid], applicant.name

    def _admit(self, applicant: Applicant, room: "_Room") -> None:
        room.take(applicant.claim)
        self._active[applicant.uid] = applicant.claim

    def _without_the_stuck(self, active: list[Applicant], limits: list[Limit], now: datetime) -> list[Applicant]:
        """Sends a stuck run to the back of the line, if another run is waiting for its place."""
        self._stuck_since = {each.uid: self._stuck_since.get(each.uid, now) for each in active if each.stuck}
        stuck_for = {each.uid: now - self._stuck_since.get(each.uid, now) for each in active}
        is_refused = any(each.stuck == "Refused" for each in active) and any(limit.is_quota for limit in limits)
        if len(active) > 1 and is_refused and min(stuck_for.values()) >= GRIDLOCK:
            self._takes_turns, self._stuck_since = True, {}
            return [next(each for each in active if each.stuck == "Refused")]
        if not any(wait.reason == "NotAdmitted" for wait in self._waits.values()):
            return active
        patience = {uid: STUCK * 2 ** min(self._times_sent_back[uid], MOST_DOUBLINGS) for uid in stuck_for}
        sent_back = [uid for uid, time in stuck_for.items() if time >= patience[uid]]
        self._times_sent_back.update(sent_back)
        self._in_line_since |= dict.fromkeys(sent_back, now)
        return [each for each in active if each.uid not in sent_back]

    def _fill(self, room: "_Room", line: list[Applicant]) -> None:
        """Admits runs strictly in order, so that a large run cannot starve. A run that can never fit is skipped."""
        empty, waits, behind = _Room(room.limits), {}, None
        for each in line:
            if limit := empty.lacks(each.claim):
                fix = "ask for less in sandbox.resources, or have it raised"
                waits[each.uid] = Wait("TooLarge", f"a gateway and one Job exceed {limit.description}; {fix}")
            elif behind:
                waits[each.uid] = behind
            elif limit := room.lacks(each.claim):
                waits[each.uid] = Wait("NotAdmitted", f"next in line for room under {limit.description}")
                behind = Wait("NotAdmitted", f"in line behind earlier runs, for room under {limit.description}")
            else:
                self._admit(each, room)
        self._waits = waits


class _Room:
    def __init__(self, limits: list[Limit]) -> None:
        self.limits = limits
        self._held = {limit.resource: 0.0 for limit in limits}
        self._largest_job = dict(self._held)

    def lacks(self, claim: Claim) -> Limit | None:
        return next((limit for limit in self.limits if not limit.allows(*self._with(claim, limit.resource))), None)

    def take(self, claim: Claim) -> None:
        for resource in self._held:
            self._held[resource], self._largest_job[resource] = self._with(claim, resource)

    def _with(self, claim: Claim, resource: str) -> tuple[float, float]:
        held, job = claim.held.get(resource, 0), claim.job.get(resource, 0)
        return self._held[resource] + held, max(self._largest_job[resource], job)


def _has_grown(before: Claim, after: Claim, limits: list[Limit]) -> bool:
    parts = ((before.held, after.held), (before.job, after.job))
    return any(new.get(limit.resource, 0) > old.get(limit.resource, 0) for old, new in parts for limit in limits)
