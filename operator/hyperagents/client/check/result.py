"""What a check found, and whether that passes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Literal

from hyperagents.agents.placeholders import as_text
from hyperagents.api.base import ApiModel
from hyperagents.api.progress import shorten
from hyperagents.api.spend import Spend
from hyperagents.api.verdict import Comparison
from hyperagents.records.media import in_words
from hyperagents.records.task import Task
from hyperagents.verdict.comparison import Match, compare
from hyperagents.verdict.doubts import Case, of_the_scores
from hyperagents.verdict.interval import times_as_many_to_rule_out

MOST_LISTED, MOST_CHARACTERS = 20, 500


class Figures(ApiModel):
    baseline_score: float | None
    score: float | None
    difference: float | None
    low: float | None
    high: float | None
    tasks: int
    units: int | None

    @classmethod
    def of(cls, found: Comparison) -> "Figures":
        shared = found.model_dump(include={"difference", "low", "high", "tasks", "units"}, by_alias=False)
        return cls(baseline_score=found.seed_score, score=found.best_score, **shared)


class BrokenTask(ApiModel):
    """With repeats, it has the baseline's best answer, and the worst of the agent on disk."""

    domain: str
    id: str
    input: str
    baseline_score: float
    score: float
    baseline_answer: str
    answer: str
    feedback: str


class Checked(ApiModel):
    passed: bool
    result: Literal["Improved", "Regressed", "Inconclusive", "Unchanged"]
    message: str
    baseline: str
    """Its commit."""
    margin: float | None = None
    tasks_needed: int | None = None
    """About how many validation tasks would rule out a loss of `margin`, if these do not and more could."""
    changed: list[str] = []
    """The files and fields that differ."""
    overall: Figures | None = None
    domains: dict[str, Figures] = {}
    repeats: int = 1
    broke: int = 0
    fixed: int = 0
    broken_tasks: list[BrokenTask] = []
    """Those that lost most."""
    cautions: list[str] = []
    spend: Spend = Spend()

    def failing(self, why: str) -> "Checked":
        message = f"The agent on disk does not work: {why}"
        return self.but(passed=False, result="Regressed", message=message, tasks_needed=None)

    def with_scores(self, matches: Sequence[Match], tasks: Mapping[str, Sequence[Task]]) -> "Checked":
        overall, moved = compare(matches), [each for match in matches for each in _moved(match, tasks[match.domain])]
        broken = sorted((t for t in moved if t.score < t.baseline_score), key=lambda t: t.score - t.baseline_score)
        blind = [] if overall.seed_score else ["the baseline scores 0, so no regression could show"]
        return self._judged(overall, matches).but(
            result=overall.result,
            overall=Figures.of(overall),
            domains={match.domain: Figures.of(compare([match])) for match in matches},
            repeats=len(matches[0].after),
            broke=len(broken),
            fixed=len(moved) - len(broken),
            broken_tasks=broken[:MOST_LISTED],
            cautions=[*blind, *self.cautions, *map(_in_our_names, of_the_scores(Case(1, matches)))],
        )

    def _judged(self, overall: Comparison, matches: Sequence[Match]) -> "Checked":
        assert overall.low is not None
        if self.margin is None:
            said = {
                "Regressed": "The agent on disk scores lower than the baseline.",
                "Improved": "The agent on disk scores higher than the baseline.",
            }
            unclear = f"These tasks show no regression, though they cannot rule out a loss of {abs(overall.low):.3f}."
            return self.but(passed=overall.result != "Regressed", message=said.get(overall.result, unclear))
        loss = f"a loss of {self.margin:g}"
        if overall.low > -self.margin:
            return self.but(passed=True, message=f"The interval rules out {loss}.")
        times = times_as_many_to_rule_out([match.paired for match in matches], self.margin)
        needed = max(overall.tasks + 1, round(times * overall.tasks)) if times else None
        more = f"With scores like these, that would take about {needed or 0:,} validation tasks."
        more = more if needed else "The measured loss is about that large or larger, so more tasks would not help."
        return self.but(passed=False, tasks_needed=needed, message=f"The interval does not rule out {loss}. {more}")


def _moved(match: Match, tasks: Sequence[Task]) -> Iterator[BrokenTask]:
    """The tasks whose score differs, in either direction."""
    # An input that is the same for all, such as a list of labels, would only hide the task's own.
    shared = {key for key, value in tasks[0].content.items() if all(t.content.get(key) == value for t in tasks)}
    for task, before, after in zip(tasks, zip(*match.before, strict=True), zip(*match.after, strict=True), strict=True):
        old, new = (round(fmean(trial.score or 0 for trial in tries), 6) for tries in (before, after))
        if old == new:
            continue
        best, worst = max(before, key=lambda t: t.score or 0), min(after, key=lambda t: t.score or 0)
        own = in_words({key: value for key, value in task.content.items() if key not in shared} or task.content)
        yield BrokenTask(
            domain=match.domain,
            id=shorten(task.id, MOST_CHARACTERS),
            input=shorten(as_text(next(iter(own.values())) if len(own) == 1 else own), MOST_CHARACTERS),
            baseline_score=old,
            score=new,
            baseline_answer=shorten(best.prediction, MOST_CHARACTERS),
            answer=shorten(worst.prediction, MOST_CHARACTERS),
            feedback=shorten(worst.feedback, MOST_CHARACTERS),
        )


def _in_our_names(caution: str) -> str:
    """The verdict calls the two agents of a comparison the seed and agent 1."""
    return re.sub(r"\bagent 1\b", "the new agent", caution.replace("the seed", "the baseline"))
