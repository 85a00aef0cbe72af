"""A run's best agent, whether its verdict is still about that agent, and the best agent to seed another run."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

from hyperagents.api.run import Best, RunStatus
from hyperagents.api.verdict import Verdict
from hyperagents.search.policies import best_agent
from hyperagents.search.policy import Policy, Population

DISCOUNT = 0.6
LEAST_DESCENDANTS = 3


def with_best(status: RunStatus, policy: Policy, population: Population) -> RunStatus:
    leader = best_agent(policy, population)
    status = status.but(best=leader and Best(generation=leader.spec.index, score=leader.status.score or 0))
    if not (leader and (before := status.verdict)):
        return status
    outdated = _why_outdated(before.generation, leader.spec.index, population)
    if outdated == before.outdated:
        return status
    convincing = None if before.convincing is None else not (before.objections or outdated)
    verdict = before.but(outdated=outdated, convincing=convincing)

    def reworded(message: str) -> str:
        return message.replace(describe(before), describe(verdict))

    conditions = [each.but(message=reworded(each.message)) for each in status.conditions]
    return status.but(verdict=verdict, message=reworded(status.message), conditions=conditions)


def _why_outdated(tested: int, best: int, population: Population) -> str | None:
    if tested == best:
        return None
    which = ", which is quarantined" if tested in population.quarantined else ""
    return f"the verdict is on agent {tested}{which}, and the best is now agent {best}"


def describe(verdict: Verdict) -> str:
    if verdict.outdated:
        return f"Outdated: {verdict.outdated}"
    if verdict.result == "NotTested":
        return f"NotTested: agent {verdict.generation} is the best, but no domain has a test split"
    if verdict.generation == 0:
        return f"Inconclusive: no child beat the seed, which scores {verdict.seed_score:.3f} on the test split"
    said = (
        f"{verdict.result}: on {verdict.tasks} test tasks agent {verdict.generation} scores {verdict.best_score:.3f} "
        f"and the seed {verdict.seed_score:.3f}, a difference of {verdict.difference:+.3f} "
        f"(95% interval {verdict.low:+.3f} to {verdict.high:+.3f})"
    )
    if verdict.result != "Improved" or verdict.convincing is None:
        return said
    return f"{said}. The gain is {'convincing' if verdict.convincing else 'not convincing'}"


def growth_scores(parents: Mapping[int, int | None], scores: Mapping[int, float]) -> dict[int, float]:
    """The mean gain or loss of each agent's scored descendants, discounted by distance."""
    gains = defaultdict(list)
    for index, score in scores.items():
        ancestor, distance = parents[index], 1
        while ancestor is not None:
            if ancestor in scores:
                gains[ancestor].append((score - scores[ancestor]) * DISCOUNT**distance)
            ancestor, distance = parents[ancestor], distance + 1
    return {index: fmean(each) for index, each in sorted(gains.items()) if len(each) >= LEAST_DESCENDANTS}
