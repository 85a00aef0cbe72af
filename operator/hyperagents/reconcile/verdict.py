"""The end of a search: score the seed and the best agent on the test split, and compare them."""

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.run import DomainVerdict, TestLooks, Verdict
from hyperagents.api.trial import Series
from hyperagents.reconcile import names
from hyperagents.reconcile.revisions import is_outdated
from hyperagents.reconcile.state import Observed, TrialQuery
from hyperagents.verdict.interval import Paired, compare


def verdict_evaluations(observed: Observed, best: int) -> list[Evaluation]:
    return [
        names.new_evaluation(
            observed.run,
            index,
            domain.name,
            "test",
            ["test"],
            answerer=observed.policy.answerer_on_test(domain, observed.generations[index].status),
            purpose="verdict",
        )
        for index in sorted({0, best})
        for domain in observed.prepared.domains
        if domain.sizes["test"]
    ]


def finished_tests(observed: Observed, best: int) -> dict[tuple[int, str], TrialQuery] | None:
    """The trials that the verdict rests on, by agent and domain. None until they have all been run."""
    if not {0, best} <= observed.generations.keys():
        return None
    queries = {}
    for wanted in verdict_evaluations(observed, best):
        found = observed.evaluations.get(wanted.name)
        if not found or not observed.owns(found) or found.status.phase != "Succeeded" or is_outdated(found, observed):
            return None
        index, domain = found.spec.generation, observed.prepared.domain(found.spec.domain)
        series = Series(str(observed.generations[index].status.commit), found.round, domain.name, "test")
        queries[index, domain.name] = TrialQuery(series, domain.sizes["test"], domain.grading)
    return queries


def reach_verdict(observed: Observed, best: int, children: int, test_looks: int) -> Verdict | None:
    """None while test trials are missing."""
    queries = finished_tests(observed, best)
    if queries is None or not all(query in observed.trials for query in queries.values()):
        return None
    pairs, domains = [], []
    for domain in observed.prepared.domains:
        tested = []
        answerer = observed.policy.answerer_on_test(domain, observed.generations[best].status)
        if domain.sizes["test"]:
            seed, leader = (observed.trials[queries[index, domain.name]] for index in (0, best))
            tested = [Paired.of(seed, leader, domain.weight)]
            answerer = observed.evaluations[
                names.evaluation_name(observed.run, best, domain.name, "test")
            ].spec.answerer
        pairs += tested
        figures = dict(compare(tested, same_agent=best == 0))
        domains.append(DomainVerdict(name=domain.name, **figures).answered_by(answerer))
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
        revision = observed.prepared.revision
        looks.add(f"verdict-{verdict_after}-{revision}" if revision else f"verdict-{verdict_after}")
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
