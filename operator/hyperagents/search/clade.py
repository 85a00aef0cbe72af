"""Thompson sampling over clades, after the Huxley-Goedel Machine (arXiv 2510.21614).

An agent is worth editing if it and its descendants do well, and worth scoring further if it does well itself.
"""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from hyperagents.api.generation import Generation, GenerationStatus
from hyperagents.api.run import PreparedDomain
from hyperagents.search.policy import Extension, MakeChild, Move, Population, ScoreFurther, Stop, Traits
from hyperagents.search.selection import Candidate, generator
from hyperagents.search.stages import batched, has_stage, score_so_far, stage_tasks, train_tasks_scored


@dataclass(frozen=True)
class Clade(Extension):
    expansion: float
    random_seed: int

    @property
    def traits(self) -> Traits:
        return replace(self.base.traits, ranks_on_partial_scores=True, scores_further=True)

    def staged(self, domain: PreparedDomain) -> PreparedDomain:
        return batched(domain)

    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        """Each free slot makes a child, or scores an agent on its next batch."""
        domains, agents, indexes = population.domains, population.agents, list(unused)
        scored = sum(_batch_size(domains, each.status.stages) for each in population.in_flight)
        tables = (each.status.domains for each in agents.values() if each.status.stages)
        scored += sum(table[d.name][d.selection_split].scored for table in tables for d in domains)
        unfinished = {
            i
            for i, each in agents.items()
            if each.status.outcome == "Scored" and has_stage(domains, each.status.stages)
        }
        unfinished &= {each.index for each in candidates}
        unfinished -= {each.spec.index for each in population.in_flight}
        children, moves = len(agents) - 1, list[Move]()
        for _ in range(slots):
            if unfinished and not wants_child(scored, children, self.expansion):
                chosen = draw_to_score(candidates, unfinished, generator(self.random_seed, -scored))
                unfinished, scored = unfinished - {chosen}, scored + _batch_size(domains, agents[chosen].status.stages)
                moves.append(ScoreFurther(chosen))
            elif indexes:
                index, children, scored = indexes.pop(0), children + 1, scored + _batch_size(domains, 0)
                draw = generator(self.random_seed, population.number_of(index))
                moves.append(MakeChild(index, draw_parent(candidates, draw)))
        return moves

    def stop(self, agent: Generation, population: Population) -> Stop:
        return Stop("Scored", f"on {train_tasks_scored(agent.status.domains)} train tasks so far")

    def rank(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        return score_so_far(domains, status.domains)


def _batch_size(domains: Sequence[PreparedDomain], stage: int) -> int:
    staged = (domain for domain in domains if stage < len(domain.stages))
    return sum(len(stage_tasks(d, stage)[1].positions(d.sizes[d.selection_split])) for d in staged)


def wants_child(tasks_scored: float, children: int, expansion: float) -> bool:
    """Whether to make a child, rather than score an agent on more tasks. Both counts include work in flight."""
    return bool(tasks_scored**expansion >= children)


def draw_parent(candidates: Sequence[Candidate], generator: random.Random) -> int:
    wins = {each.index: each.score * each.tasks for each in candidates}
    tasks = {each.index: each.tasks for each in candidates}
    for each in sorted(candidates, key=lambda each: -each.index):  # a child's index is above its parent's
        if each.parent in wins:
            wins[each.parent] += wins[each.index]
            tasks[each.parent] += tasks[each.index]
    eligible = [each.index for each in candidates if each.score] or list(wins)
    return max(
        eligible, key=lambda index: generator.betavariate(1 + wins[index], 1 + max(0, tasks[index] - wins[index]))
    )


def draw_to_score(candidates: Sequence[Candidate], unfinished: Collection[int], generator: random.Random) -> int:
    def draw(each: Candidate) -> float:
        return generator.betavariate(1 + each.score * each.tasks, 1 + (1 - each.score) * each.tasks)

    return max((each for each in candidates if each.index in unfinished), key=draw).index
