"""Draws parents from the agents that are the best on some task, as in GEPA (arXiv 2507.19457)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from hyperagents.api.generation import Generation
from hyperagents.search.policy import Extension, MakeChild, Move, Population
from hyperagents.search.selection import Candidate, generator

# The engine holds the trials of all these agents in memory.
MOST_AGENTS = 32


@dataclass(frozen=True)
class Pareto(Extension):
    random_seed: int

    def needs_selection_scores(self, population: Population) -> list[Generation]:
        return list(population.inventory.agents_by(_rank, population.quarantined)[-MOST_AGENTS:])

    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        if not unused:
            return []
        best_first = [each.index for each in sorted(candidates, key=lambda each: (-each.score, -each.index))]
        weights = dict.fromkeys(best_first, 0.0)
        for domain in population.domains:
            known = (index for index in best_first if (index, domain.name) in population.selection_scores)
            won = tasks_won({index: population.selection_scores[index, domain.name] for index in known})
            for index, count in won.items():
                weights[index] += domain.weight * count / sum(won.values())
        return [
            MakeChild(index, draw_parent(weights, self.random_seed, population.number_of(index))) for index in unused
        ]


def _rank(agent: Generation, quarantined: frozenset[int]) -> tuple[float, int] | None:
    index, score = agent.spec.index, agent.status.rank
    return None if score is None or not agent.status.stages or index in quarantined else (score, index)


def tasks_won(scores: Mapping[int, Sequence[float]]) -> dict[int, int]:
    """How many tasks each agent is best on. List better agents first, since a tie goes to the first."""
    won: dict[int, int] = {}
    for task in zip_longest(*scores.values(), fillvalue=0.0):
        if top := max(task):
            winner = list(scores)[task.index(top)]
            won[winner] = won.get(winner, 0) + 1
    return won


def draw_parent(weights: Mapping[int, float], random_seed: int, child: int) -> int:
    shares = list(weights.values()) if any(weights.values()) else None
    return generator(random_seed, child).choices(list(weights), shares)[0]
