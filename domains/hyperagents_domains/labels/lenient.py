"""Scorers that forgive formatting: the answer may be surrounded by other words, punctuation and units."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hyperagents_domains.labels import scorers

# Of a longer answer, only the end is searched.
MOST_CHARACTERS = 20_000
MOST_OBJECTS_TRIED = 20
NUMBER = re.compile(rf"(?<![\w.])(?<!\b0,)(?:{scorers.NUMBER.pattern})")


def exact(
    answer: Any, labels: Sequence[str], classes: Sequence[str] | None, *, keep_case: bool, by_value: bool
) -> float:
    strict = scorers.exact(answer, labels, classes, keep_case=keep_case, by_value=by_value)
    if strict.score or (classes and strict.valid):
        return strict.score
    if not classes and all(scorers.number(label) is not None for label in labels):
        return numeric(answer, labels, 0, 0)
    said, right = _words(answer, keep_case), {_words(label, keep_case) for label in labels}
    known = {_words(label, keep_case) for label in classes} if classes else right
    return float(_label_meant(said, known - {"  "}) in right)


def numeric(answer: Any, labels: Sequence[str], absolute: float, relative: float) -> float:
    """The first number or the last: "18 eggs in 3 days", "3 + 15 = 18"."""
    text = scorers.normal(answer)[-MOST_CHARACTERS:].replace("\N{MINUS SIGN}", "-")
    numbers = [found[0] for found in NUMBER.finditer(text)]
    return max(
        (scorers.numeric(each, labels, absolute, relative).score for each in numbers[:1] + numbers[-1:]), default=0
    )


def fields(answer: Any, label: dict[str, Any], *, keep_case: bool) -> float:
    text, scores = scorers.as_text(answer)[-MOST_CHARACTERS:], [0.0]
    for start in [found.start() for found in re.finditer(r"\{", text)][:MOST_OBJECTS_TRIED]:
        with suppress(ValueError, RecursionError):
            found, _ = json.JSONDecoder().raw_decode(text, start)
            scores.append(scorers.fields(found, label, keep_case=keep_case).score)
    return max(scores)


def _label_meant(said: str, known: set[str]) -> str | None:
    """The label that the answer begins with, or else the last one it names. So naming every label gains nothing."""
    named = [label for label in known if label in said]
    if opening := [label for label in named if said.startswith(label)]:
        return max(opening, key=len)
    return max(named, key=lambda label: (said.rindex(label) + len(label), len(label)), default=None)


def _words(text: Any, keep_case: bool) -> str:
    """With a space on each side, so that only whole words are found."""
    words = re.findall(r"[^\W_]+", scorers.normal(text, keep_case=keep_case)[-MOST_CHARACTERS:])
    return f" {' '.join(words)} "
