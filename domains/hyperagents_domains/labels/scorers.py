"""The ways of comparing an answer with a label."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Context, Decimal
from typing import Any

from hyperagents.domain import Grade

# In 0,125 the comma can only be a decimal one.
NUMBER = re.compile(r"[-+]?(((?!0)\d{1,3}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[-+]?\d{1,5})?")
# Enough precision that no number which a table is likely to hold gets rounded.
EXACT = Context(prec=10_000)
MOST_FIELD_METRICS = 50
LONGEST_LITERAL = 20_000


def as_text(answer: Any) -> str:
    return "" if answer is None else answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)


def normal(answer: Any, *, keep_case: bool = False) -> str:
    text = unicodedata.normalize("NFC", as_text(answer)).strip()
    return text if keep_case else text.casefold()


def number(answer: Any) -> Decimal | None:
    """A plain number, with a point for decimals and perhaps commas between thousands."""
    text = normal(answer).replace("\N{MINUS SIGN}", "-")
    if not NUMBER.fullmatch(text):
        return None
    value = Decimal(text.replace(",", ""))
    return value if "e" not in text or math.isfinite(value) else None


def exact(
    answer: Any, labels: Sequence[str], classes: Sequence[str] | None, *, keep_case: bool, by_value: bool
) -> Grade:
    right = [normal(label, keep_case=keep_case) for label in labels]
    if _same_structure(answer, labels, keep_case):
        return Grade(1.0)
    given = as_label(answer, classes or right, keep_case=keep_case, by_value=by_value)
    return Grade(float(given in right), valid=given in classes if classes else bool(given))


def as_label(answer: Any, known: Sequence[str], *, keep_case: bool, by_value: bool) -> str:
    """The known label that the answer stands for. Set `by_value` if the file holds its labels as floats."""
    given = normal(answer, keep_case=keep_case)
    if given in known:
        return given
    if (value := number(given)) is None:
        return _same_structure(answer, known, keep_case) or given
    # Tables are read with 2.0 as 2, so answers are too. But as text, 3.10 and 3.1 may be two versions.
    whole = re.sub(r"\.0+$", "", given)
    return next((label for label in known if label == whole or (by_value and number(label) == value)), given)


def _same_structure(answer: Any, labels: Sequence[str], keep_case: bool) -> str | None:
    """The label that is the same JSON object or list, whatever the order of its keys, its spacing and its quotes."""
    if (given := _structure(as_text(answer).strip(), keep_case)) is None:
        return None
    return next((label for label in labels if _structure(label, keep_case) == given), None)


def _structure(text: str, keep_case: bool) -> Any:
    def comparable(value: Any) -> Any:
        if isinstance(value, dict):
            return {comparable(name): comparable(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(comparable, value))
        if isinstance(value, str):
            return normal(value, keep_case=keep_case)
        return (value,) if isinstance(value, bool) else Decimal(repr(value)) if isinstance(value, float) else value

    if not text.startswith(("{", "[")):
        return None
    with suppress(ValueError, ArithmeticError, RecursionError):
        return comparable(json.loads(text, parse_float=Decimal))
    # As pandas writes a dict into a CSV file.
    with (
        suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return comparable(ast.literal_eval(text)) if len(text) <= LONGEST_LITERAL else None
    return None


def numeric(answer: Any, labels: Sequence[str], absolute: float, relative: float) -> Grade:
    if (given := number(answer)) is None:
        return Grade(0, valid=False)

    def is_near(right: Decimal) -> bool:
        allowed = max(Decimal(str(absolute)), EXACT.multiply(Decimal(str(relative)), right.copy_abs()))
        return EXACT.subtract(given, right).copy_abs() <= allowed

    return Grade(float(any(right is not None and is_near(right) for right in map(number, labels))))


def fields(answer: Any, label: dict[str, Any], *, keep_case: bool) -> Grade:
    """The share of the label's fields that the answer has right. Extra fields do not change the score."""
    if (given := as_object(answer)) is None:
        return Grade(0, valid=False, feedback="The answer is not a JSON object.")
    marks = dict(_field_marks(given, label, "", keep_case))
    wrong = [name for name, is_right in marks.items() if not is_right]
    return Grade(
        1 - len(wrong) / len(marks),
        feedback=f"Wrong or missing: {', '.join(wrong)}." if wrong else "",
        metrics={f"field.{name[:100]}": float(marks[name]) for name in list(marks)[:MOST_FIELD_METRICS]},
    )


def as_object(value: Any) -> dict[str, Any] | None:
    if isinstance(value, str):
        try:
            value = json.loads(re.sub(r"\A```(json)?|```\Z", "", value.strip()))
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, dict) else None


def _field_marks(given: Any, label: dict[str, Any], prefix: str, keep_case: bool) -> Iterator[tuple[str, bool]]:
    found = given if isinstance(given, dict) else {}
    for name, right in label.items():
        if right and isinstance(right, dict):
            yield from _field_marks(found.get(name), right, f"{prefix}{name}.", keep_case)
        else:
            yield prefix + name, name in found and _is_same(found[name], right, keep_case)


def _is_same(given: Any, right: Any, keep_case: bool) -> bool:
    if isinstance(right, list):
        is_as_long = isinstance(given, list) and len(given) == len(right)
        return is_as_long and all(_is_same(*pair, keep_case) for pair in zip(given, right, strict=True))
    if isinstance(right, dict):
        return isinstance(given, dict) and all(mark for _, mark in _field_marks(given, right, "", keep_case))
    if (value := None if isinstance(right, str) else number(right)) is not None:
        return number(given) == value
    return normal(given, keep_case=keep_case) == normal(right, keep_case=keep_case)
