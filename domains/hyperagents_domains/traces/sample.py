"""Draws a bounded sample from a stream of turns. A hash decides, so more data changes the sample little."""

import hashlib
import heapq
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.api.base import Json
from hyperagents_domains.traces.ratings import Opinion, Standing
from hyperagents_domains.traces.recording import Recording, Turn

STANDINGS: tuple[Standing, ...] = ("rejected", "approved", "unrated")


@dataclass(frozen=True)
class Drawn:
    conversation: str
    mark: str
    """Tells the turn from the others of its conversation, even in an export that lacks the earlier ones."""
    age: tuple[float, int]
    """Sorts conversations from the oldest to the newest."""
    turn: Turn
    opinion: Opinion
    whole: Sequence[Json]
    """All of the conversation's messages. A turn that is not drawn may show that a word in this one is a password."""


class Sample:
    def __init__(self, size: int, seed: int) -> None:
        self._size, self._seed = size, seed
        self._heaps: dict[Standing, list[int]] = {each: [] for each in STANDINGS}
        self._kept: dict[Standing, dict[int, Drawn]] = {each: {} for each in STANDINGS}
        self.seen: Counter[Standing] = Counter()

    def offer(self, recording: Recording, turn: Turn, opinion: Opinion) -> None:
        """A turn that the export has twice is kept once."""
        self.seen[opinion.standing] += 1
        mark = mark_of(turn)
        rank = int(_digest(self._seed, recording.id, mark), 16)
        heap, kept = self._heaps[opinion.standing], self._kept[opinion.standing]
        if rank in kept:
            return
        age = recording.started or 0, recording.position
        kept[rank] = Drawn(recording.id, mark, age, turn, opinion, recording.messages)
        heapq.heappush(heap, -rank)
        if len(heap) > self._size:
            del kept[-heapq.heappop(heap)]

    def drawn(self) -> list[Drawn]:
        """Rejected and approved turns each get a third of the places, or their share of production if that is more."""
        taken: dict[int, Drawn] = {}
        for standing in ("rejected", "approved"):
            places = max(self._size // 3, self._size * self.seen[standing] // max(1, self.seen.total()))
            self._take(standing, places, taken)
        for standing in reversed(STANDINGS):
            self._take(standing, self._size, taken)
        return [taken[rank] for rank in sorted(taken)]

    def _take(self, standing: Standing, places: int, taken: dict[int, Drawn]) -> None:
        kept = self._kept[standing]
        for rank in sorted(kept.keys() - taken.keys())[: min(places, self._size - len(taken))]:
            taken[rank] = kept[rank]


def mark_of(turn: Turn) -> str:
    said = [message.get("content") for message in (*turn.before[-1:], *turn.reply.messages)]
    return _digest(turn.system, len(turn.before), said)[:8]


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
