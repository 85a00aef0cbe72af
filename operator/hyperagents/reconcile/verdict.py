"""The end of a search: what the test split says of the best agent."""

import hashlib
from dataclasses import replace

from hyperagents.api.controls import VerdictSpec
from hyperagents.api.evaluation import Quoted
from hyperagents.api.verdict import DomainVerdict, Verdict
from hyperagents.reconcile.state import Observed
from hyperagents.reconcile.steering import is_steered, steering_cautions
from hyperagents.reconcile.verdict_plan import UNPAID, VerdictPlan
from hyperagents.verdict.comparison import compare
from hyperagents.verdict.doubts import Case, cautions, grading_cautions, has_answers_in_words, objections
from hyperagents.verdict.inheritance import inheritance_cautions, inheritance_objections
from hyperagents.verdict.judges import judge_cautions

MOST_CAUTIONS = 40


def reach_verdict(verdict_plan: VerdictPlan, children: int, test_looks: int) -> Verdict | None:
    """None while trials are missing."""
    observed, best = verdict_plan.observed, verdict_plan.best
    matches, contests = verdict_plan.matches, verdict_plan.contests
    if matches is None or contests is None:
        return None
    spec, own = observed.run.spec, observed.generations[best].status
    tests = {domain.name: verdict_plan.test_of(best, domain) for domain in observed.prepared.domains}
    pasted = {name: test.status.pasted or 0 for name, test in tests.items()}
    has_services, openings = bool(spec.agent.services), list(grading_cautions(observed.prepared.domains, spec))
    case = Case(best, matches, contests, spec.verdict.controls, test_looks, own.domains, pasted, has_services, openings)
    case = replace(case, has_answers_in_words=has_answers_in_words(observed.prepared.domains))
    case = replace(case, inherited_looks=observed.prepared.inherited_looks or 0)
    quoted = sum(filter(None, (test.status.quoted for test in tests.values())), Quoted())
    case = replace(case, quoted=quoted, is_touched=is_steered(observed, best))
    domains = [
        DomainVerdict(name=name, **dict(compare([m for m in matches if m.domain == name]))).in_round(t.round)
        for name, t in tests.items()
    ]
    is_like_seed = best and matches and own.inherits_from == 0
    same = [f"no child beat the seed, and agent {best} differs from it only in its editor"]
    against = [*(same if is_like_seed else objections(case)), *inheritance_objections(observed.prepared)]
    warnings = [*steering_cautions(observed, best), *inheritance_cautions(observed.prepared)]
    warnings += [*judge_cautions(observed.prepared.judges, matches, spec), *cautions(case)]
    untested = {} if matches else {"message": "no domain has a test split"}
    return Verdict(
        **dict(case.overall),
        convincing=not against,
        objections=against,
        cautions=warnings[:MOST_CAUTIONS],
        controls=[contest.verdict().but(**untested) for contest in contests],
        judges=observed.prepared.judges or None,
        repeats=spec.verdict.repeats,
        generation=best,
        children=children,
        imp_at_k=case.overall.difference if spec.search.meta_agent.is_frozen else None,
        test_looks=test_looks,
        domains=domains,
        asked=_settings_hash(observed, with_budget=any(UNPAID in contest.missing.values() for contest in contests)),
    )


def still_stands(verdict: Verdict, best: int, children: int, observed: Observed) -> bool:
    asked = (_settings_hash(observed, with_budget=False), _settings_hash(observed, with_budget=True))
    return (verdict.generation, verdict.children) == (best, children) and verdict.asked in asked


def _settings_hash(observed: Observed, *, with_budget: bool) -> str | None:
    """Identifies the verdict's settings. None for the defaults, so that an earlier release's verdict stands."""
    spec = observed.run.spec
    if spec.verdict == VerdictSpec() and not with_budget:
        return None
    parts = [spec.verdict, *(observed.prepared.controls or ()), *([spec.budget] if with_budget else [])]
    return hashlib.sha256(b"".join(part.encode() for part in parts)).hexdigest()[:16]
