"""Edits the best agent, and scores each child on validation in growing batches.

A child that falls clearly behind the leader is scored no further. One that pulls ahead gets its outcome at once, so
that it is the best agent even if the budget ends before its last batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hyperagents.api.generation import Generation, GenerationStatus
from hyperagents.api.run import PreparedDomain
from hyperagents.search.policy import Extension, MakeChild, Move, Population, ScoreFurther, Stop, Traits
from hyperagents.search.selection import Candidate, is_ahead, is_hopeless, lower_bound
from hyperagents.search.stages import batched, effective_tasks, has_stage, score_so_far, train_up_to_gates


@dataclass(frozen=True)
class Climb(Extension):
    @property
    def traits(self) -> Traits:
        return replace(self.base.traits, ranks_on_partial_scores=True, scores_further=True)

    def staged(self, domain: PreparedDomain) -> PreparedDomain:
        return train_up_to_gates(batched(domain))

    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        leader, busy = _leader(population), {each.spec.index for each in population.in_flight}
        unfinished = [
            each.index
            for each in candidates
            if each.index not in busy and _can_go_on(population.agents[each.index], population.domains)
            if not (leader and is_hopeless(each.score, each.tasks, leader.score))
        ]
        further: list[Move] = [ScoreFurther(index) for index in unfinished[: max(0, slots)]]
        return further + [MakeChild(index, parent_among(candidates)) for index in unused[: slots - len(further)]]

    def stop(self, agent: Generation, population: Population) -> Stop | None:
        """The outcome is always `Scored`, since editors see outcomes and must learn nothing of validation."""
        own, leader = _as_candidate(agent, population.domains), _leader(population)
        if leader and is_hopeless(own.score, own.tasks, leader.score):
            return Stop("Scored", f"it is clearly behind agent {leader.index}")
        # An agent that has its outcome stops after every batch, which brings its rank up to date.
        return Stop("Scored") if agent.status.outcome or (leader and is_ahead(own, leader)) else None

    def rank(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        return score_so_far(domains, status.domains)


def parent_among(candidates: Sequence[Candidate]) -> int:
    """The newest wins a tie, since screening has shown that it beats its parent on train."""
    return max(candidates, key=lambda each: (lower_bound(each), each.index)).index


def _can_go_on(agent: Generation, domains: Sequence[PreparedDomain]) -> bool:
    return agent.status.outcome == "Scored" and has_stage(domains, agent.status.stages)


def _as_candidate(agent: Generation, domains: Sequence[PreparedDomain]) -> Candidate:
    scores = agent.status.domains
    return Candidate(agent.spec.index, score_so_far(domains, scores), tasks=effective_tasks(domains, scores))


def _leader(population: Population) -> Candidate | None:
    """The best of the agents that have been scored on every task."""
    ranked = population.inventory.agents_by(_rank_if_complete, population.domains, population.quarantined)
    return _as_candidate(ranked[-1], population.domains) if ranked else None


def _rank_if_complete(
    agent: Generation, domains: Sequence[PreparedDomain], quarantined: frozenset[int]
) -> tuple[float, int] | None:
    index, status = agent.spec.index, agent.status
    is_complete = status.phase == "Done" and not has_stage(domains, status.stages)
    return (status.rank, -index) if is_complete and status.rank is not None and index not in quarantined else None
