"""Holds a child's train results against the leaders', on the tasks that they share."""

from statistics import fmean

from hyperagents.api.generation import Generation, GenerationStatus
from hyperagents.api.records import AgentSummary
from hyperagents.api.run import PreparedDomain
from hyperagents.reconcile import names
from hyperagents.reconcile.state import Observed
from hyperagents.search import racing
from hyperagents.search.stages import best_on_train, has_stage
from hyperagents.verdict.interval import Paired


def leaders(observed: Observed) -> list[Generation]:
    """The best on train among those that met every task. While there are too few, every child would be one."""
    domains = observed.prepared.searched
    complete = [each for each in observed.generations.values() if not has_stage(domains, each.status.stages)]
    best = best_on_train(domains, list(map(AgentSummary.of, complete)), racing.LEADERS)
    return [observed.generations[each.index] for each in best] if len(best) == racing.LEADERS else []


def stage_jobs(index: int, domain: PreparedDomain, observed: Observed) -> list[str]:
    """The finished Jobs of an agent's stages, in the order of their tasks."""
    wanted = (
        names.evaluation_name(observed.run, index, domain.name, names.stage(n)) for n in range(len(domain.stages))
    )
    found = (observed.evaluations[name] for name in wanted if name in observed.evaluations)
    return [shard.finished_job for each in found for shard in each.status.shards if shard.finished_job]


def estimate_if_behind(index: int, status: GenerationStatus, observed: Observed) -> float | None:
    settings, ahead, shared = observed.run.spec.search.racing, leaders(observed), []
    if not settings or not ahead:
        return None
    for domain in observed.prepared.searched:
        own, *theirs = (_train_scores(each, domain, observed) for each in (index, *(g.spec.index for g in ahead)))
        counts = (each.domains[domain.name]["train"].scored for each in (status, *(g.status for g in ahead)))
        if list(map(len, (own, *theirs))) != list(counts):
            return None  # somebody deleted an Evaluation
        shared.append(
            Paired([fmean(task) for task in zip(*theirs, strict=True)][: len(own)], own, weight=domain.weight)
        )
    if not racing.is_behind(shared, settings.confidence):
        return None
    return racing.estimate(shared, fmean(each.status.score or 0 for each in ahead))


def _train_scores(index: int, domain: PreparedDomain, observed: Observed) -> list[float]:
    results = (observed.results.get(job) for job in stage_jobs(index, domain, observed))
    return [score for result in results if result and result.shard for score in result.shard.scores.get("train", ())]
