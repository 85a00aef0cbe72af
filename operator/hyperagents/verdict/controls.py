"""The best agent against each control."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hyperagents.api.controls import MOST_SAMPLES, Control, ControlType
from hyperagents.api.spec import Model
from hyperagents.api.spend import Spend
from hyperagents.api.verdict import ControlVerdict
from hyperagents.records.trial import Trial
from hyperagents.verdict.comparison import Match, Tries, compare, cost_ratio

NOT_FREE = {
    "Commonest": "it needs train labels that repeat, and grading without a model or a sandbox",
    "Lenient": "the domain cannot forgive formatting",
    "DoNothing": "it needs tasks with tools or a user, and grading without a sandbox",
}
# If the best agent costs only a few percent more than n samples, the vote still gets n samples.
SLACK = 0.05
# A tie goes to the first sample, so a vote with fewer samples just repeats the seed's answer.
LEAST_VOTERS = 3


@dataclass(frozen=True)
class Contest:
    """One control, over all domains."""

    control: Control
    matches: Sequence[Match]
    """With the control's trials in place of the seed's."""
    missing: Mapping[str, str]
    """By domain, why the control did not run there."""
    remark: str = ""
    is_unfinished: bool = False
    """Whether the control did not run on a domain that it applies to."""

    @property
    def message(self) -> str:
        reasons = list(dict.fromkeys(self.missing.values()))
        if self.matches or len(reasons) > 1:
            reasons = [f"not on {', '.join(d for d, r in self.missing.items() if r == why)}: {why}" for why in reasons]
        return "; ".join(filter(None, [self.remark, *reasons]))

    def verdict(self) -> ControlVerdict:
        found = compare(self.matches)
        return ControlVerdict(
            name=self.control.title,
            type=self.control.type,
            result=found.result,
            score=found.seed_score,
            difference=found.difference,
            low=found.low,
            high=found.high,
            always_right=found.seed_always_right,
            cost=found.seed_cost,
            message=self.message[:1000],
        )


def free_contest(control: Control, matches: Sequence[Match]) -> Contest:
    """The contest for a free control. Its scores were computed during grading, and are in the agents' trials."""
    found = {match.domain: _free_tries(control.type, match) for match in matches}
    return Contest(
        control,
        [replace(match, before=tries) for match in matches if (tries := found[match.domain])],
        {match.domain: _why_not_free(control.type, match) for match in matches if not found[match.domain]},
        is_unfinished=any(_is_partly_graded(control.type, match) for match in matches),
    )


def _is_partly_graded(type: ControlType, match: Match) -> bool:
    graded = {bool(trial.context and type in trial.context.controls) for trials in match.after for trial in trials}
    return type == "DoNothing" and len(graded) > 1


def _free_tries(type: ControlType, match: Match) -> Tries | None:
    def in_place_of(trial: Trial) -> Trial:
        assert trial.context
        scored = trial.but(score=trial.context.controls[type], valid=True)
        return scored if type == "Lenient" else scored.but(usage=Spend(), seconds=0)

    tries = match.before if type == "Lenient" else match.after
    if not all(trial.context and type in trial.context.controls for trials in tries for trial in trials):
        return None
    return [list(map(in_place_of, trials)) for trials in tries]


def _why_not_free(type: ControlType, match: Match) -> str:
    if _is_partly_graded(type, match):
        return "the domain's tools or its judge failed on some tasks"
    is_old = not all(trial.context for trial in (match.before if type == "Lenient" else match.after)[0])
    return "an earlier release scored the test split" if is_old else NOT_FREE[type]


def vote_samples(match: Match) -> int:
    """How many of the seed's answers cost as much as one answer of the best agent. 1 if too few to vote."""
    ratio = cost_ratio(compare([match])) or 1
    samples = min(MOST_SAMPLES, math.ceil(ratio - SLACK))
    return samples if samples >= LEAST_VOTERS else 1


def why_no_contest(tries: Tries) -> str | None:
    """Rules out a control that failed on most tasks, since any agent would beat it."""
    faults = [trial.fault for trials in tries for trial in trials if trial.fault]
    if len(faults) * 2 <= sum(map(len, tries)):
        return None
    commonest = Counter(fault.cause for fault in faults).most_common(1)[0][0]
    return f"it failed on most tasks: {next(each.message for each in faults if each.cause is commonest)[:300]}"


def why_no_vote(model: Model, *, drops_temperature: bool) -> str | None:
    is_fixed = model.parameters.get("temperature") == 0 and not drops_temperature
    return "at temperature 0 every sample is the same" if is_fixed else None
