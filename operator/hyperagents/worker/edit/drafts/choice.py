"""Which train tasks a draft is tried on, and what its scores there say of the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from statistics import fmean

from hyperagents.api.rounds import SCREENING
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.train_results import train_scores
from hyperagents.records.draft import Positions, TriedTask
from hyperagents.records.orders import EditOrder, Order
from hyperagents.search.policies import policy_of
from hyperagents.search.selection import generator

USUAL_TASKS, USUAL_CONTAINER_TASKS = 20, 6
READ_AT_ONCE = 2000

Place = tuple[str, int]
"""A domain, and a position in its train split."""


def by_domain(places: Sequence[Place]) -> Positions:
    return {name: sorted(position for domain, position in places if domain == name) for name, _ in sorted(places)}


def places_of(positions: Positions) -> list[Place]:
    return [(domain, position) for domain, each in positions.items() for position in each]


@dataclass
class TrainTasks:
    """The train tasks of one edit, with the scores that its parent has on them. No other split is ever read here."""

    order: Order
    work: EditOrder
    store: Store

    def __post_init__(self) -> None:
        assert self.order.prepared
        self._domains = self.order.prepared.searched
        self.parent_scores: dict[Place, float] = {}
        self._pasted: set[Place] = set()

    async def read_parent_scores(self) -> None:
        rounds = (policy_of(self.order.spec).staged_round, SCREENING)
        for domain in self._domains:
            for position, found in (await train_scores(self.store, self.work.lineage[-1], domain, rounds)).items():
                self.parent_scores[domain.name, position] = found.score
                if found.is_pasted:
                    self._pasted.add((domain.name, position))

    async def find(self, ids: Sequence[str]) -> list[Place] | None:
        """None if one of them is not a train task. Where domains share an id, it means the task of each."""
        found: dict[Place, str] = {}
        for domain in self._domains if ids else ():
            missing, size = set(ids), domain.sizes["train"]
            for start in range(0, size, READ_AT_ONCE):
                tasks = await read_tasks(self.store, domain, "train", range(start, min(size, start + READ_AT_ONCE)))
                found |= {(domain.name, position): task.id for position, task in tasks.items() if task.id in missing}
                if not (missing := missing - {task.id for task in tasks.values()}):
                    break
        return list(found) if set(found.values()) == set(ids) else None

    @property
    def usual_count(self) -> int:
        """No more than the parent has been scored on, since the other tasks cannot show a gain."""
        usual = USUAL_CONTAINER_TASKS if any(domain.containers for domain in self._domains) else USUAL_TASKS
        return min(usual, len(self.parent_scores) - len(self._pasted) or usual)

    def choose(self, count: int, named: Sequence[Place] = ()) -> list[Place]:
        """The named tasks, and others up to `count`."""
        chosen = dict.fromkeys(named)
        others = (place for place in self._in_order() if place not in chosen)
        for place in islice(others, max(0, count - len(chosen))):
            chosen[place] = None
        return list(chosen)

    def gain(self, tasks: dict[Place, TriedTask]) -> float | None:
        """A draft gets more than its share of the parent's failures, so each kind of task is weighted by its share."""
        scores = {at: min(t.score, t.parent_score or 0) if t.pasted else t.score for at, t in tasks.items()}
        changes, weights = [], []
        for domain in self._domains:
            kinds = self._failed_and_passed(domain.name)
            for kind in kinds:
                if tried := [scores[place] - self.parent_scores[place] for place in kind if place in scores]:
                    changes.append(fmean(tried))
                    weights.append(domain.weight * len(kind) / sum(map(len, kinds)))
        return round(fmean(changes, weights), 9) if changes else None

    def _in_order(self) -> Iterator[Place]:
        """Failures and successes take turns, and so do domains. Last come the tasks that cannot show a gain."""
        kinds = [self._failed_and_passed(domain.name) for domain in self._domains]
        draw = generator(self.order.spec.random_seed, self.order.number_of(self.work.index))
        aimed = set(self._aimed_at())
        for kind in chain(*kinds):
            draw.shuffle(kind)
            kind.sort(key=lambda place: place not in aimed)  # screening can then reuse these trials
        yield from filter(None, chain(*zip_longest(*chain(*zip(*kinds, strict=True)))))
        for position in range(max(domain.sizes["train"] for domain in self._domains)):
            places = ((domain.name, position) for domain in self._domains if position < domain.sizes["train"])
            yield from (place for place in places if place not in self.parent_scores)
        yield from sorted(self._pasted)

    def _failed_and_passed(self, domain: str) -> tuple[list[Place], list[Place]]:
        scores = sorted(
            item for item in self.parent_scores.items() if item[0][0] == domain and item[0] not in self._pasted
        )
        return [place for place, score in scores if score < 1], [place for place, score in scores if score == 1]

    def _aimed_at(self) -> list[Place]:
        return [(domain, position) for domain, ends in self.work.aim.items() for position in range(*ends)]
