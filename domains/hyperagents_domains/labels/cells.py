"""Turns a row's label cell into the task's hidden label: one right answer, or a list of them."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

from hyperagents.domain import BadInput
from hyperagents_domains.labels.options import LabelsOptions
from hyperagents_domains.labels.scorers import as_object, number
from hyperagents_domains.tables import Row
from hyperagents_domains.tables.table import WrittenFloat, as_text

# How published worked solutions mark their result. The last allows two levels of braces inside.
RESULT_MARKS = (
    r"####\s*(.+)",
    r"(?i)\bthe (?:final )?answer is:?\s*(.+?)\.?\s*$",
    r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})+)\}",
)
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
SAMPLE = 200
DEEPEST_OBJECT = 50


def read_labels(rows: Sequence[Row], options: LabelsOptions) -> list[str | list[str]]:
    is_listed = options.alternatives or are_wrapped(rows, options)
    answers = [_answers(row, options, is_listed=is_listed) for row in rows]
    if options.scorer == "numeric":
        _check_numbers(rows, answers, options)
    if options.scorer == "fields":
        for row, (label,) in zip(rows, answers, strict=True):
            if not (found := as_object(label)) or _depth(found) > DEEPEST_OBJECT:
                fix = f"write it as a JSON object with a field or more, and {DEEPEST_OBJECT} levels at most"
                raise BadInput(f"data: {row.place} has the label {label!r:.60}; {fix}")
    return [each if options.alternatives else each[0] for each in answers]


def are_wrapped(rows: Sequence[Row], options: LabelsOptions) -> bool:
    """Whether every label is a list of one item, as is common in published data. The item is then the label."""
    return not options.alternatives and all(len(as_list(row[options.label]) or ()) == 1 for row in rows)


def as_list(cell: str) -> list[str] | None:
    """A list as JSON writes it, or as pandas and NumPy write it into a CSV file."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        items = json.loads(cell, parse_float=WrittenFloat)
        return None if any(isinstance(item, list | dict) for item in items) else [as_text(item) for item in items]
    if re.sub(QUOTED, "", cell[1:-1]).strip(", \n"):
        return None
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):  # about unknown escapes
        return [as_text(ast.literal_eval(item)) for item in re.findall(QUOTED, cell)]
    return None


def result_mark(cells: Sequence[str]) -> str | None:
    """The pattern for `extract`, if nearly all labels look like worked solutions."""
    sample = cells[:SAMPLE]
    counts = {mark: sum(bool(re.search(mark, cell[-2000:])) for cell in sample) for mark in RESULT_MARKS}
    return next((mark for mark, count in counts.items() if count > 0.9 * len(sample)), None)


def are_lists(cells: Sequence[str]) -> bool:
    sample = cells[:SAMPLE]
    return any(len(as_list(cell) or ()) > 1 for cell in sample)


def _answers(row: Row, options: LabelsOptions, *, is_listed: bool) -> list[str]:
    cell = row[options.label]
    listed = as_list(cell) if is_listed else None
    if listed is None and options.alternatives and re.match(r"""\[\s*["'\[{]""", cell):
        raise BadInput(f"""data: {row.place} has the label {cell!r:.60}; write a list as ["one", "other"]""")
    if not (answers := list(filter(None, [cell] if listed is None else listed))):
        raise BadInput(f"data: {row.place} has nothing under {options.label!r}; fill it in or remove the row")
    return [_extracted(answer, options.extract, row) for answer in answers] if options.extract else answers


def _extracted(label: str, pattern: str, row: Row) -> str:
    """The last match, since a worked solution ends with its result."""
    matches: list[str] = re.findall(pattern, label)
    if not (matches and matches[-1].strip()):
        fix = "correct the pattern or the row"
        raise BadInput(f"options.extract: it finds nothing in {row.place}, whose label ends {label[-60:]!r}; {fix}")
    return matches[-1].strip()


def _check_numbers(rows: Sequence[Row], answers: Sequence[Sequence[str]], options: LabelsOptions) -> None:
    # Refuses ambiguous numbers: 1,234 differs in London and Paris. ¶ Commas count as thousands separators if any label
    # looks like 1,234,567 or 1,234.5, or if labels are extracted from text.
    labels = [label for each in answers for label in each]
    has_thousands = bool(options.extract) or any(re.search(r",\d{3}[,.]", label) for label in labels)
    for row, each in zip(rows, answers, strict=True):
        for label in each:
            if number(label) is None or ("," in label and not has_thousands):
                raise BadInput(f"data: {row.place} has the label {label!r:.60}; {_number_fix(labels, options)}")


def _number_fix(labels: Sequence[str], options: LabelsOptions) -> str:
    if not options.extract and (mark := result_mark(labels)):
        return f"to take the result out of a worked solution, set options.extract: '{mark}'"
    if not options.alternatives and are_lists(labels):
        return "if any one of a list is right, set options.alternatives: true"
    return "write it as a plain number, such as 1234.5"


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    return depth
