"""Creates some of the run's own Evaluations, waits for them, and adds up their results."""

from dataclasses import dataclass

from hyperagents.api.evaluation import Evaluation, ScoreTable, SplitScore
from hyperagents.api.generation import Outcome
from hyperagents.api.spend import Spend
from hyperagents.reconcile.revisions import is_outdated
from hyperagents.reconcile.state import Action, Create, Observed


@dataclass(frozen=True)
class Pending:
    message: str
    to_create: list[Action]


@dataclass(frozen=True)
class EvaluationFailed:
    outcome: Outcome
    message: str


@dataclass(frozen=True)
class Finished:
    scores: ScoreTable
    spend: Spend


def gather(
    wanted: list[Evaluation], before: ScoreTable, doing: str, observed: Observed
) -> Pending | EvaluationFailed | Finished:
    """Once these Evaluations have all succeeded, returns `before` with their results added."""
    found = [observed.evaluations[each.name] for each in wanted if each.name in observed.evaluations]
    found = [evaluation for evaluation in found if observed.owns(evaluation)]
    if len(found) < len(wanted):
        return Pending(doing, [Create(each) for each in wanted if each.name not in {f.name for f in found}])
    if any(is_outdated(evaluation, observed) for evaluation in found):
        return Pending("waiting to be graded again", [])
    if broken := next((evaluation for evaluation in found if evaluation.status.broken), None):
        return EvaluationFailed("Broken", broken.status.message)
    message = next((evaluation.status.message for evaluation in found if evaluation.status.message), "")
    if not all(evaluation.status.is_over for evaluation in found):
        return Pending(message or doing, [])
    if any(evaluation.status.phase == "Unscored" for evaluation in found):
        return EvaluationFailed("Unscored", message)
    scores = {name: dict(splits) for name, splits in before.items()}
    for evaluation in found:
        totals = scores.setdefault(evaluation.spec.domain, {})
        for split, result in evaluation.status.splits.items():
            totals[split] = totals.get(split, SplitScore()) + result
    return Finished(scores, sum((shard.spend for each in found for shard in each.status.shards), Spend()))
