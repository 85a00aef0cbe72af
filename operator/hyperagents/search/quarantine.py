"""The agents that a person has quarantined, with their descendants."""

from collections.abc import Collection, Mapping, Set

from hyperagents.api.generation import Generation
from hyperagents.search.inventory import Inventory, Key


def quarantined(inventory: Inventory, named: Collection[int]) -> frozenset[int]:
    if not named:
        return frozenset()
    return inventory.summary(_Quarantine, (named,), lambda: _Quarantine(inventory.agents, named)).found


class _Quarantine:
    """The cached set. It is rarely rebuilt, because quarantined agents get no new children."""

    def __init__(self, agents: Mapping[int, Generation], named: Collection[int]) -> None:
        self._agents, self._named = agents, frozenset(named)
        found: set[int] = set()
        for index in sorted(agents):  # a child's index is above its parent's
            if self._belongs(index, found):
                found.add(index)
        self.found = frozenset(found)

    def follow(self, key: Key) -> bool:
        return not isinstance(key, int) or self._belongs(key, self.found) == (key in self.found)

    def _belongs(self, index: int, found: Set[int]) -> bool:
        if not (agent := self._agents.get(index)):
            return False
        parent = agent.spec.parent
        return index in self._named or (parent is not None and parent < index and parent in found)
