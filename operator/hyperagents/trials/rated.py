"""The rated answers on which a judge is checked: choosing them, and storing them."""

import json
from collections import Counter
from collections.abc import Sequence

from hyperagents.domain import Dataset, RatedAnswer, Task, Trajectory
from hyperagents.verdict.units import links_of, units_of

MOST_OF_EACH_KIND = 50


def sample_of(dataset: Dataset) -> list[RatedAnswer]:
    """Each conversation gives one answer of a kind before any gives a second. Showing a test task would be a look."""
    tested = {task.id for task in dataset.splits.get("test", ())}
    rated = [each for each in dataset.rated if each.task.id not in tested]
    seen, ranks = Counter[tuple[int, bool]](), []
    for each, unit in zip(rated, unit_numbers(rated), strict=True):
        ranks.append(seen[unit, each.is_approved])
        seen[unit, each.is_approved] += 1
    spread = sorted(range(len(rated)), key=ranks.__getitem__)
    kinds = ([n for n in spread if bool(rated[n].is_approved) is kind][:MOST_OF_EACH_KIND] for kind in (True, False))
    return [rated[n] for n in sorted(n for kind in kinds for n in kind)]


def unit_numbers(rated: Sequence[RatedAnswer]) -> list[int]:
    units = units_of([links_of(each.task) for each in rated])
    numbers = {position: number for number, unit in enumerate(units) for position in unit}
    return [numbers[position] for position in range(len(rated))]


def encode(rated: Sequence[RatedAnswer]) -> bytes:
    rows = [
        {"task": each.task.wire(), "answer": each.answer, "isApproved": bool(each.is_approved), "comment": each.comment}
        | {"trajectory": each.trajectory.wire()}
        for each in rated
    ]
    return json.dumps(rows).encode()


def decode(data: bytes) -> list[RatedAnswer]:
    return [
        RatedAnswer(
            Task.from_wire(row["task"]),
            row["answer"],
            row["isApproved"],
            row["comment"],
            Trajectory.model_validate(row["trajectory"]),
        )
        for row in json.loads(data)
    ]
