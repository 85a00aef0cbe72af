"""The `imo_grading` domain."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from hyperagents.domain import TaskResult
from hyperagents_domains.labels.preset import Preset
from hyperagents_domains.labels.scorers import normal, number
from hyperagents_domains.tables import Row

POINTS = {"incorrect": 0, "partial": 1, "almost": 6, "correct": 7}
FULL_MARKS = 7


class ImoGrading(Preset):
    id_column, label_column = "Grading ID", "Reward"
    input_columns = {
        "problem": "Problem",
        "solution": "Solution",
        "grading_guidelines": "Grading guidelines",
        "student_answer": "Response",
    }
    filter_columns = ("Points",)
    classes = tuple(POINTS)

    def keeps(self, row: Row) -> bool:
        return number(row["Points"]) in POINTS.values()

    def report(self, results: Sequence[TaskResult]) -> dict[str, Any]:
        return super().report(results) | {"normalized_mean_absolute_error": fmean(map(_error, results)) / FULL_MARKS}


def _error(result: TaskResult) -> int:
    given = POINTS.get(normal(result.prediction))
    return FULL_MARKS if given is None else abs(given - POINTS[normal(result.expected)])
