"""What `domain check` found in one domain."""

from statistics import fmean

from rich.console import Console

from hyperagents.api.progress import shorten
from hyperagents.cli.terminal.console import plain
from hyperagents.inputs.domain_check import Checked

MOST_LISTED = 30


def print_checked(console: Console, name: str, tasks: list[Checked]) -> None:
    faults = [f"{task.task}: {shorten(task.fault, 600)}" for task in tasks if task.fault]
    references = [task.reference.score for task in tasks if task.reference]
    empties = [task.empty.score for task in tasks if task.empty]
    full, none = references.count(1), empties.count(0)
    summary = (
        f"{full} of {len(references)} reference answers get full marks; {none} of {len(empties)} empty answers get none"
    )
    if not references:
        summary = f"{none} of {len(empties)} empty answers get no marks"
    elif not faults and full < len(references):  # the domain knows that full marks are out of reach
        empty = fmean(empties)
        summary = f"reference answers score {fmean(references):.3f} on average, and empty answers {empty:.3f}"
    if untried := len(tasks) - len(empties):
        summary = f"{untried} of {len(tasks)} tasks could not be tried" + (f"; {summary}" if empties else "")
    console.print(plain(f"{name}: {summary}", "red" if faults else "green"), soft_wrap=True)
    lines = []
    if lacking := sum(not task.reference and not task.fault for task in tasks):
        lines.append(f"{lacking} tasks have no reference answer")
    lines += faults
    lines += [f"{t.task}: {grade.remark}" for t in tasks for grade in (t.reference, t.empty) if grade and grade.remark]
    for line in lines[:MOST_LISTED]:
        console.print(plain(f"  {line}"), soft_wrap=True)
    if len(lines) > MOST_LISTED:
        console.print(f"  and {len(lines) - MOST_LISTED} more")
