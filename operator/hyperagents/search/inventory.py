"""A run's Generations and Evaluations, with queries whose cost does not grow with the run.

Every query returns what a scan of all objects would return. The first call does scan, and its result is cached. Later
calls look only at the objects that have changed since. For the cache to stay right, a query's function must be defined
at module level, and depend on nothing but its arguments. One result is cached for each function, so a call with other
arguments scans again.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, Protocol, TypeVar

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation

Item = Generation | Evaluation
Key = int | str
"""An agent's index, or an Evaluation's name."""
Related = Callable[..., Iterable[Key]]
Result = TypeVar("Result")
AnySummary = TypeVar("AnySummary", bound="Summary")


def key_of(item: Item) -> Key:
    return item.spec.index if isinstance(item, Generation) else item.name


class Summary(Protocol):
    """The cached result of a query."""

    def follow(self, key: Key) -> bool:
        """Updates the result after this object was added, changed or removed. False if it must be rebuilt."""


@dataclass
class _Cached:
    arguments: tuple[object, ...]
    summary: Any
    changed: set[Key] = field(default_factory=set)


class Inventory:
    """Changes take effect at `catch_up`, so a pass sees a fixed snapshot while events keep arriving."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self.agents: dict[int, Generation] = {}
        self.evaluations: dict[str, Evaluation] = {}
        self._arrivals: dict[Key, int] = {}
        self._serials = count()
        self._waiting: list[tuple[Key, Item | None]] = [(key_of(item), item) for item in items]
        self._cached: dict[Hashable, _Cached] = {}
        self.catch_up()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inventory) and (self.agents, self.evaluations) == (other.agents, other.evaluations)

    def put(self, item: Item) -> None:
        self._waiting.append((key_of(item), item))

    def remove(self, item: Item) -> None:
        self._waiting.append((key_of(item), None))

    def catch_up(self) -> None:
        for key, item in self._waiting:
            items = self._items_like(key)
            if item:
                items[key] = item
                self._arrivals.setdefault(key, next(self._serials))
            elif items.pop(key, None):
                del self._arrivals[key]
            for cached in self._cached.values():
                cached.changed.add(key)
        self._waiting.clear()

    def agents_where(
        self, test: Callable[..., bool], *arguments: object, related: Related | None = None
    ) -> Sequence[Generation]:
        """The agents for which `test(agent, *arguments)` holds, in the order of their arrival.

        For a test that depends on other objects, `related(agent, *arguments)` gives their keys. The call is then
        `test(agent, those_that_exist, *arguments)`.
        """
        return self._where(self.agents, test, arguments, related)

    def evaluations_where(
        self, test: Callable[..., bool], *arguments: object, related: Related | None = None
    ) -> Sequence[Evaluation]:
        """Like `agents_where`, for Evaluations."""
        return self._where(self.evaluations, test, arguments, related)

    def agents_by(self, rank: Callable[..., Any], *arguments: object) -> Sequence[Generation]:
        """The agents sorted by `rank(agent, *arguments)`, lowest first. Those whose rank is None are left out."""

        def make() -> _Sorted:
            return _Sorted(self.agents, lambda agent: rank(agent, *arguments), self._arrivals)

        return self.summary(rank, arguments, make).items

    def count_agents(self, group: Callable[[Generation], Result | None]) -> dict[Result, int]:
        """The number of agents in each group. Those whose group is None are left out."""
        return dict(+self.summary(group, (), lambda: _Counts(self.agents, group)).counts)

    def cached_until_agents_change(self, compute: Callable[..., Result], *arguments: object) -> Result:
        """Returns `compute(*arguments)`, which may read every agent."""
        return self.summary(compute, arguments, lambda: _Unchanged(compute(*arguments))).result

    def summary(self, name: Hashable, arguments: tuple[object, ...], make: Callable[[], AnySummary]) -> AnySummary:
        """The summary that is cached under this name, brought up to date."""
        cached = self._cached.pop(name, None)  # so that an error leaves no half-updated summary behind
        is_usable = cached and cached.arguments == arguments and all(map(cached.summary.follow, cached.changed))
        summary: AnySummary = cached.summary if cached and is_usable else make()
        self._cached[name] = _Cached(arguments, summary)
        return summary

    def unused_indexes(self) -> Iterator[int]:
        """The indexes that no agent has, from 0 upwards and without end."""
        agents = self.agents_by(_index)
        first = bisect_left(range(len(agents)), True, key=lambda place: agents[place].spec.index > place)
        return (index for index in count(first) if index not in self.agents)

    def _items_like(self, key: Key) -> dict[Any, Any]:
        return self.agents if isinstance(key, int) else self.evaluations

    def _where(
        self,
        items: Mapping[Any, Any],
        test: Callable[..., bool],
        arguments: tuple[object, ...],
        related: Related | None,
    ) -> Sequence[Any]:
        def make() -> _Sorted:
            readers: dict[Key, set[Key]] = defaultdict(set)

            def passes(item: Item) -> bool:
                if not related:
                    return test(item, *arguments)
                keys = list(related(item, *arguments))
                for key in keys:
                    readers[key].add(key_of(item))
                return test(item, [other for key in keys if (other := self._items_like(key).get(key))], *arguments)

            return _Sorted(items, lambda item: 0 if passes(item) else None, self._arrivals, readers)

        return self.summary(test, arguments, make).items


def _index(agent: Generation) -> int:
    return agent.spec.index


class _Sorted:
    """The objects that have a rank, by rank and then by arrival."""

    def __init__(
        self,
        source: Mapping[Any, Any],
        rank: Callable[[Any], Any],
        arrivals: Mapping[Key, int],
        readers: dict[Key, set[Key]] | None = None,
    ) -> None:
        self._source, self._rank, self._arrivals = source, rank, arrivals
        self._readers = {} if readers is None else readers
        """For each key, the other objects whose rank depends on that object."""
        self._rank_of: dict[Key, tuple[Any, int]] = {}
        self._ranks: list[tuple[Any, int]] = []
        self.items: list[Any] = []
        for key in source:
            self._place(key)

    def follow(self, key: Key) -> bool:
        for each in (key, *self._readers.pop(key, ())):
            self._place(each)
        return True

    def _place(self, key: Key) -> None:
        if before := self._rank_of.pop(key, None):
            place = bisect_left(self._ranks, before)
            del self._ranks[place], self.items[place]
        if (item := self._source.get(key)) and (rank := self._rank(item)) is not None:
            self._rank_of[key] = rank, self._arrivals[key]
            place = bisect_left(self._ranks, self._rank_of[key])
            self._ranks.insert(place, self._rank_of[key])
            self.items.insert(place, item)


class _Counts(Generic[Result]):
    def __init__(self, agents: Mapping[Any, Generation], group: Callable[[Generation], Result | None]) -> None:
        self._agents, self._group = agents, group
        self._group_of: dict[Key, Result] = {}
        self.counts: Counter[Result] = Counter()
        for index in agents:
            self.follow(index)

    def follow(self, key: Key) -> bool:
        if key in self._group_of:
            self.counts[self._group_of.pop(key)] -= 1
        if (agent := self._agents.get(key)) and (group := self._group(agent)) is not None:
            self._group_of[key] = group
            self.counts[group] += 1
        return True


@dataclass(frozen=True)
class _Unchanged(Generic[Result]):
    result: Result

    def follow(self, key: Key) -> bool:
        return not isinstance(key, int)
