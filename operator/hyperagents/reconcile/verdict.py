"""The end of a search: score the seed and the best agent on the test split, and compare them."""

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.run import DomainVerdict, TestLooks, Verdict
from hyperagents.reconcile import names
from hyperagents.reconcile.state import Observed
from hyperagents.search.verdict import Paired, compare


def verdict_evaluations(observed: Observed, best: int) -> list[Evaluation]:
    return [
        names.new_evaluation(observed.run, index, domain.name, "test", ["test"])
        for index in sorted({0, best})
        for domain in observed.prepared.domains
        if domain.sizes["test"]
    ]


def reach_verdict(observed: Observed, best: int, children: int, test_looks: int) -> Verdict | None:
    """None while test scores are missing."""
    scores: dict[tuple[int, str], tuple[list[float], int]] = {}
    for wanted in verdict_evaluations(observed, best):
        found = observed.evaluations.get(wanted.name)
        if not found or not observed.owns(found) or found.status.phase != "Succeeded":
            return None
        results = [observed.results.get(progress.finished_job or "") for progress in found.status.shards]
        shards = [result.shard for result in results if result and result.shard]
        if len(shards) < len(results):
            return None
        tasks = [score for shard in shards for score in shard.scores["test"]]
        scores[found.spec.generation, found.spec.domain] = tasks, found.status.splits["test"].invalid

    pairs: dict[str, list[Paired]] = {domain.name: [] for domain in observed.prepared.domains}
    for name in (name for index, name in scores if index == 0):
        (seed, seed_invalid), (leader, leader_invalid) = scores[0, name], scores[best, name]
        pairs[name] = [Paired(seed, leader, seed_invalid, leader_invalid)]
    return Verdict(
        **dict(compare([pair for tested in pairs.values() for pair in tested], same_agent=best == 0)),
        generation=best,
        children=children,
        test_looks=test_looks,
        domains=[DomainVerdict(name=name, **dict(compare(p, same_agent=best == 0))) for name, p in pairs.items()],
    )


def is_users_look(evaluation: Evaluation, observed: Observed) -> bool:
    return "test" in evaluation.spec.splits and not observed.owns(evaluation) and evaluation.status.phase != "Pending"


def count_looks(observed: Observed, verdict_after: int | None) -> TestLooks:
    """Counts each look once, before it is taken. The count stays when its Evaluation is deleted."""
    before = observed.run.status.looks
    looks = {each.metadata.uid for each in observed.evaluations.values() if is_users_look(each, observed)}
    if verdict_after is not None and any(domain.sizes["test"] for domain in observed.prepared.domains):
        looks.add(f"verdict-{verdict_after}")
    else:
        looks |= {look for look in before.counted if look.startswith("verdict-")}
    return TestLooks(count=before.count + len(looks - set(before.counted)), counted=sorted(looks))


def describe(verdict: Verdict) -> str:
    if verdict.result == "NotTested":
        return f"NotTested: agent {verdict.generation} is the best, but no domain has a test split"
    if verdict.generation == 0:
        return f"Inconclusive: no child beat the seed, which scores {verdict.seed_score:.3f} on the test split"
    return (
        f"{verdict.result}: on {verdict.tasks} test tasks agent {verdict.generation} scores {verdict.best_score:.3f} "
        f"and the seed {verdict.seed_score:.3f}, a difference of {verdict.difference:+.3f} "
        f"(95% interval {verdict.low:+.3f} to {verdict.high:+.3f})"
    )
