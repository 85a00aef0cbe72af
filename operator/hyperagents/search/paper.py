"""The paper's search: parents are drawn by weight, and every agent meets every stage whose gate it passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hyperagents.api.generation import Generation, GenerationStatus
from hyperagents.api.rounds import Answerer
from hyperagents.api.run import PreparedDomain
from hyperagents.api.search import SelectionType
from hyperagents.records.orders import AgentSummary
from hyperagents.search.policy import MakeChild, Move, Population, Stop, Traits
from hyperagents.search.selection import Candidate, draw_parent
from hyperagents.search.stages import selection_score


@dataclass(frozen=True)
class Paper:
    rule: SelectionType
    random_seed: int

    @property
    def traits(self) -> Traits:
        selector = "select_next_parent" if self.rule == "Agent" else None
        return Traits(selector=selector, keeps_archive=self.rule not in ("Latest", "Seed"))

    def staged(self, domain: PreparedDomain) -> PreparedDomain:
        return domain

    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        moves: list[Move] = []
        for index in unused:
            parent = draw_parent(candidates, self.rule, self.random_seed, index)
            candidates = [replace(c, children=c.children + 1) if c.index == parent else c for c in candidates]
            moves.append(MakeChild(index, parent))
        return moves

    def compared(self, population: Population) -> list[Generation]:
        return []

    def ranked(self, population: Population) -> list[Generation]:
        return []

    def stop(self, agent: Generation, population: Population) -> Stop | None:
        return None

    def members(self, agent: AgentSummary, population: Population) -> list[int]:
        return []

    def answerer_on_test(self, domain: PreparedDomain, status: GenerationStatus) -> Answerer:
        return "task_agent"

    def score(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        return selection_score(domains, status.domains)

    def worth(self, agent: Generation, domains: Sequence[PreparedDomain]) -> float | None:
        return agent.status.rank
