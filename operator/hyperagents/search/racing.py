"""Stops scoring a child that is very unlikely to be a leader. Only train decides, since meta agents see outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean

from hyperagents.api.generation import Generation, GenerationStatus
from hyperagents.api.run import PreparedDomain
from hyperagents.records.orders import AgentSummary
from hyperagents.search.policy import Extension, Population, Stop, Traits
from hyperagents.search.stages import batched, has_stage, rank_on_train, score_so_far, train_tasks_scored
from hyperagents.verdict.interval import Paired

LEADERS = 3


@dataclass(frozen=True)
class Race(Extension):
    confidence: float

    @property
    def traits(self) -> Traits:
        return replace(self.base.traits, ranks_on_partial_scores=True)

    def staged(self, domain: PreparedDomain) -> PreparedDomain:
        return batched(domain)

    def needs_train_scores(self, population: Population) -> list[Generation]:
        racers = [each for each in population.in_flight if each.status.stages]
        ahead = _leaders(population) if racers else []
        return [*racers, *ahead] if ahead else []

    def stop(self, agent: Generation, population: Population) -> Stop | None:
        if ahead := _leaders(population):
            shared = [_shared_tasks(agent, ahead, domain, population) for domain in population.domains]
            if is_behind(shared, self.confidence):
                scored = train_tasks_scored(agent.status.domains)
                said = f"it is behind the leaders on {scored} train tasks; its score is an estimate"
                return Stop("StoppedEarly", said, estimate(shared, fmean(each.status.rank or 0 for each in ahead)))
        return self.base.stop(agent, population)

    def rank(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        return score_so_far(domains, status.domains)


def _leaders(population: Population) -> list[Generation]:
    """The best on train among the fully evaluated agents. Empty until there are enough to race against."""
    ranked = population.inventory.agents_by(_rank_if_complete, population.domains, population.quarantined)
    return list(reversed(ranked[-LEADERS:])) if len(ranked) >= LEADERS else []


def _rank_if_complete(
    agent: Generation, domains: Sequence[PreparedDomain], quarantined: frozenset[int]
) -> tuple[float, int] | None:
    if agent.spec.index in quarantined or agent.status.changed_only_editor or has_stage(domains, agent.status.stages):
        return None
    return rank_on_train(domains, AgentSummary.of(agent).without_pasted())


def _shared_tasks(agent: Generation, ahead: list[Generation], domain: PreparedDomain, population: Population) -> Paired:
    """A score on a pasted task is left out, or a lineage that pasted its tasks would stop every other child."""
    own, *theirs = (population.train_scores.get((each.spec.index, domain.name), ()) for each in (agent, *ahead))
    leaders = ([score for score in task if score is not None] for task in zip(*theirs, strict=True))
    pairs = [(fmean(task), score) for task, score in zip(leaders, own, strict=False) if task and score is not None]
    return Paired([mean for mean, _ in pairs], [score for _, score in pairs], weight=domain.weight)


def is_behind(domains: Sequence[Paired], confidence: float) -> bool:
    """For each task that the child was evaluated on, `seed` has the leaders' mean and `best` the child's score."""
    total, lead, spread = sum(domain.weight for domain in domains), 0.0, 0.0
    for domain in domains:
        # Add one win and one loss, as the verdict does. Otherwise a few equal differences would have no variance.
        differences, share = [*domain.differences, 1, -1], domain.weight / total
        mean, count = fmean(differences), len(differences)
        lead += share * mean
        spread += share**2 * sum((each - mean) ** 2 for each in differences) / (count - 1) / count
    return bool(lead + NormalDist().inv_cdf(confidence) * spread**0.5 < 0)


def estimate(domains: Sequence[Paired], leaders_score: float) -> float:
    """The leaders' score, minus the child's mean loss to them on the tasks that both were evaluated on."""
    lead = fmean([fmean(domain.differences or [0]) for domain in domains], [domain.weight for domain in domains])
    return round(max(0.0, leaders_score + lead), 6)
