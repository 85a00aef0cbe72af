"""The end of a search: score the seed and the best agent on the test split, and compare them."""

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.run import DomainVerdict, PreparedDomain, TestLooks, Verdict
from hyperagents.reconcile import names
from hyperagents.reconcile.state import Observed
from hyperagents.search.stages import domain_score
from hyperagents.verdict.interval import Paired, compare


def verdict_evaluations(observed: Observed, best: int) -> list[Evaluation]:
    return [
        names.new_evaluation(observed.run, index, d.name, "test", ["test"], ensemble=_by_ensemble(d, index, observed))
        for index in sorted({0, best})
        for d in observed.prepared.domains
        if d.sizes["test"]
    ]


def _by_ensemble(domain: PreparedDomain, index: int, observed: Observed) -> bool:
    """An agent is tested as it was ranked. A test-only domain has no stored predictions, so the task agent answers."""
    if not domain.sizes["train"]:
        return False
    status = observed.generations[index].status
    is_better = domain_score(domain, status.ensemble) > domain_score(domain, status.domains)
    return is_better or observed.run.spec.search.ensemble_only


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

    pairs, domains = [], []
    for domain in observed.prepared.domains:
        tested = []
        if domain.sizes["test"]:
            (seed, seed_invalid), (leader, leader_invalid) = scores[0, domain.name], scores[best, domain.name]
            tested = [Paired(seed, leader, seed_invalid, leader_invalid, domain.weight)]
        pairs += tested
        figures = dict(compare(tested, same_agent=best == 0))
        domains.append(DomainVerdict(name=domain.name, by_ensemble=_by_ensemble(domain, best, observed), **figures))
    overall = compare(pairs, same_agent=best == 0)
    return Verdict(
        **dict(overall),
        generation=best,
        children=children,
        imp_at_k=overall.difference if observed.run.spec.search.meta_agent.is_frozen else None,
        test_looks=test_looks,
        domains=domains,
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
