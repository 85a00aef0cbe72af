"""Earlier answers in a table, with what people thought of them."""

from collections.abc import Mapping, Sequence

from hyperagents.domain import BadInput, Dataset, RatedAnswer
from hyperagents_domains.labels.options import LabelsOptions
from hyperagents_domains.tables import Row

APPROVALS = {
    **dict.fromkeys(("1", "+1", "true", "yes", "up", "good", "approved", "pass", "\N{THUMBS UP SIGN}"), True),
    **dict.fromkeys(("0", "-1", "false", "no", "down", "bad", "rejected", "fail", "\N{THUMBS DOWN SIGN}"), False),
}


def rated_answers(
    rows: Mapping[str, Row], dataset: Dataset, options: LabelsOptions, earlier: Sequence[RatedAnswer]
) -> list[RatedAnswer]:
    """Those of the train and validation rows, which are given by their tasks' ids. An empty rating gives none."""
    if not (options.rated_answer and options.rating):
        return []
    rated = {each.task.id: (each.answer, each.is_approved) for each in earlier if each.task.id not in rows}
    for id, row in rows.items():
        if not (rating := row[options.rating].strip().casefold()):
            continue
        if rating not in APPROVALS:
            fix = "write 1 or 0, yes or no, up or down, or leave it empty"
            raise BadInput(f"data: {row.place} has {rating!r:.60} under {options.rating!r}; {fix}")
        if not row[options.rated_answer]:
            fix = "fill it in, or remove the rating"
            raise BadInput(f"data: {row.place} has a rating, and nothing under {options.rated_answer!r}; {fix}")
        rated[id] = row[options.rated_answer], APPROVALS[rating]
    searched = (*dataset.splits["train"], *dataset.splits["validation"])
    return [RatedAnswer(task, *rated[task.id]) for task in searched if task.id in rated]
