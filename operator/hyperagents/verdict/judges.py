"""What a run says about its judges."""

from collections.abc import Iterator, Sequence

from hyperagents.api.judges import JUDGE, SECOND_JUDGE, JudgeCheck
from hyperagents.api.spec import RunSpec
from hyperagents.verdict.agreement import CHANCE, GOOD
from hyperagents.verdict.comparison import Match
from hyperagents.verdict.flattery import is_judged

NO_RATINGS = "no answers that people rated were given, so nothing shows that it grades as they would"


def unchecked(domain: str, role: str, spec: RunSpec, why: str = NO_RATINGS) -> JudgeCheck:
    check = JudgeCheck(domain=domain, role=role, model=spec.models[role].name)
    return check.but(message=f"{_who(check)} is unchecked: {why}")


def check_in_words(check: JudgeCheck) -> str:
    """The message of a check that ran."""
    answers = f"{check.approved:,} approved and {check.rejected:,} rejected answers"
    if check.agreement is None:
        found = f"{answers} cannot show agreement, which needs both kinds"
        found = f"it disagrees on most of {answers}" if check.result == "NoBetterThanChance" else found
    else:
        interval = f"95% interval {check.low:.2f} to {check.high:.2f}; chance is {CHANCE}"
        found = f"its agreement with people is {check.agreement:.2f} ({interval}), on {answers}"
    how = {"Agrees": "was checked", "TooSmall": "had a check that was too small to tell"}
    return f"{_who(check)} {how.get(check.result, 'is no better than chance')}: {found}"


def _who(check: JudgeCheck) -> str:
    if check.role == SECOND_JUDGE:
        return f"{check.domain}: the second judge ({check.model}), which grades the verdict,"
    return f"{check.domain}: the judge ({check.model})"


def judge_cautions(checks: Sequence[JudgeCheck], matches: Sequence[Match], spec: RunSpec) -> Iterator[str]:
    for check in checks:
        if check.result != "Agrees":
            yield check.message
        elif check.high is not None and check.high < GOOD:
            yield f"{_who(check)} often disagrees with people: its agreement is only {check.agreement:.2f}"
    for match in matches:  # a domain may ask a judge without naming it in `judges`
        if is_judged(match) and all(check.domain != match.domain for check in checks):
            yield f"{match.domain}: the judge is unchecked: nothing shows that it grades as people would"
    if SECOND_JUDGE in spec.models and spec.models[SECOND_JUDGE].name == spec.models[JUDGE].name:
        yield "the second judge is the same model as the first, so it may share the faults that the search has met"
