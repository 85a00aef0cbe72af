"""The paper's search: parents are drawn by weight, and no stage is skipped unless a gate fails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hyperagents.api.search import SelectionType
from hyperagents.search.policy import MakeChild, Move, Policy, Population, Traits
from hyperagents.search.selection import Candidate, draw_parent


@dataclass(frozen=True)
class Paper(Policy):
    rule: SelectionType
    random_seed: int

    @property
    def traits(self) -> Traits:
        selector = "select_next_parent" if self.rule == "Agent" else None
        return Traits(selector=selector, keeps_archive=self.rule not in ("Latest", "Seed"))

    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        moves: list[Move] = []
        for index in unused:
            parent = draw_parent(candidates, self.rule, self.random_seed, population.number_of(index))
            candidates = [replace(c, children=c.children + 1) if c.index == parent else c for c in candidates]
            moves.append(MakeChild(index, parent))
        return moves
