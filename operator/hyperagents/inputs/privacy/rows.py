"""Detects held-out rows in a file of any format, by their text.

The rows and the file are both reduced to letters and digits, so quotes, separators, case and layout do not matter. Each
row is searched for in every encoding and escaping that a format may use, so the file need not be parsed.
"""

import contextlib
import html
import json
import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hyperagents.api.base import Split
from hyperagents.records.media import is_chat, is_image, source_of
from hyperagents.records.task import Task

LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
NO_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
ENCODINGS = ("cp1252", "cp1250", "cp1251", "utf-16-le", "utf-32-le", "shift_jis", "gb18030")
# Lengths in letters. A long text cannot match by coincidence, but a short one may be a word that any code has.
LONG, SHORTEST, LONGEST = 16, 4, 2000
# A hidden text of several lines and this many letters, such as a patch, gives a task away without its input.
SOLUTION = 60
# How many letters away from its text a label may be, for a long text and for a short one.
NEAR_LONG, NEAR_SHORT = 2000, 24
# A file with this many long texts is a copy of the data, even if its labels are spelled differently.
MANY = 20
# Short texts count only if the file has one per this many letters. A table does, and a dictionary does not.
LETTERS_A_ROW = 5000
# An id or a file's name. It has a digit, and is no decimal number.
IDENTIFIER = re.compile(r"(?!-?\d*\.\d*$)(?=.*\d)[\w./#-]{4,200}", re.ASCII)
# An agent's lookup table has the identifiers too. So a file is the data only if this share of them have labels.
LABELLED_SHARE = 0.9
SLOTS = 2**22


def letters(data: bytes) -> bytes:
    return data.translate(LOWER, NO_LETTERS)


@dataclass(frozen=True)
class _Row:
    domain: int
    labels: frozenset[bytes]
    """Empty where the text itself is the secret, or the task has no label."""
    is_long: bool
    is_identifier: bool = False

    @property
    def kind(self) -> tuple[int, bool, bool]:
        return self.domain, self.is_long, self.is_identifier


@dataclass
class Found:
    """The numbers of the rows found in one file so far."""

    texts: set[int] = field(default_factory=set)
    labelled: set[int] = field(default_factory=set)
    letters: int = 0


class HeldOutRows:
    def __init__(self, domains: Sequence[Mapping[Split, Sequence[Task]]] = ()) -> None:
        self._rows: list[_Row] = []
        self._by_spelling: dict[bytes, list[int]] = defaultdict(list)
        for number, splits in enumerate(domains):
            self._add_domain(number, splits)
        self._sizes = Counter(row.kind for row in self._rows)
        # A spelling is looked up by its first letters, and then compared in full.
        self._lengths: dict[bytes, set[int]] = defaultdict(set)
        for spelling in self._by_spelling:
            self._lengths[spelling[: max(w for w in (4, 8, 16) if w <= len(spelling))]].add(len(spelling))
        self._slots = {}
        for width in set(map(len, self._lengths)):
            self._slots[width] = np.zeros(SLOTS, bool)
            beginnings = b"".join(each for each in self._lengths if len(each) == width)
            self._slots[width][_slots_of(beginnings, width)[::width]] = True

    def new_search(self) -> Found:
        return Found()

    def search(self, block: bytes, found: Found) -> None:
        text = letters(block) if self._rows else b""
        found.letters += len(text)
        for start, spelling in self._spellings_in(text):
            for number in self._by_spelling[spelling]:
                row, end = self._rows[number], start + len(spelling)
                near = NEAR_LONG if row.is_long or row.is_identifier else NEAR_SHORT
                around = text[max(0, start - near) : start] + b" " + text[end : end + near]
                found.texts.add(number)
                if not row.labels or any(label in around for label in row.labels):
                    found.labelled.add(number)

    def count(self, found: Found) -> int:
        """How many rows the file holds, without those that it may have by coincidence."""
        held = 0
        for kind, size in self._sizes.items():
            texts = {n for n in found.texts if self._rows[n].kind == kind}
            labelled = len(texts & found.labelled)
            _, is_long, is_identifier = kind
            if is_identifier and labelled < LABELLED_SHARE * len(texts):
                continue
            if is_long:
                held += len(texts) if len(texts) >= max(2, min(MANY, size / 4)) else labelled
            elif len(texts) * LETTERS_A_ROW >= found.letters:
                is_whole = len(texts) >= max(5, size * 0.9)
                held += len(texts) if is_whole else labelled if labelled >= max(3, min(MANY, size / 4)) else 0
        return held

    def _spellings_in(self, text: bytes) -> Iterator[tuple[int, bytes]]:
        for width, slots in self._slots.items():
            for start in np.flatnonzero(slots[_slots_of(text, width)]).tolist() if len(text) >= width else ():
                for length in self._lengths.get(text[start : start + width], ()):
                    if len(spelling := text[start : start + length]) == length and spelling in self._by_spelling:
                        yield start, spelling

    def _add_domain(self, domain: int, splits: Mapping[Split, Sequence[Task]]) -> None:
        held_out = [*splits.get("validation", ()), *splits.get("test", ())]
        # What a train task has too, such as a passage, a list of labels or a template, is no secret.
        in_train = {text for task in splits.get("train", ()) for text in _texts([task.content, task.hidden])}
        tasks_with = Counter(text for task in held_out for text in set(_texts([task.content, task.hidden])))

        def own(value: Any) -> list[str]:
            return [t for t in _texts(value) if t not in in_train and tasks_with[t] <= max(2, len(held_out) / 4)]

        for task in held_out:
            solutions = [text for text in own(task.hidden) if _is_solution(task, text)]
            for row, texts in _known_by(domain, task, own(task.content)):
                self._add(row, texts)
            self._add(_Row(domain, frozenset(), is_long=True), solutions)

    def _add(self, row: _Row, texts: Sequence[str]) -> None:
        if spellings := {each for text in texts for each in _spellings(text) if len(each) >= SHORTEST}:
            for spelling in spellings:
                self._by_spelling[spelling].append(len(self._rows))
            self._rows.append(row)


def _known_by(domain: int, task: Task, own: Sequence[str]) -> Iterator[tuple[_Row, list[str]]]:
    """Yields the texts that identify a task. `own` are the inputs that distinguish it from other tasks."""
    labels = _labels(_texts(task.hidden))
    long = [text for text in own if _length(text) >= LONG and not _is_one_word(text)]
    texts = long or _short_texts(task, own)
    identifiers = [text for text in own if text in texts and IDENTIFIER.fullmatch(text)]
    # The hidden row that a metric gets includes the identifier, which must not count as a label.
    if beside := _labels(text for text in _texts(task.hidden) if text not in identifiers):
        yield _Row(domain, beside, is_long=bool(long), is_identifier=True), identifiers
    if long or not identifiers or sum(not isinstance(value, list) for value in task.content.values()) > 1:
        yield _Row(domain, labels, is_long=bool(long)), [text for text in texts if text not in identifiers]


def _labels(texts: Iterable[str]) -> frozenset[bytes]:
    return frozenset(each[:LONG] for text in texts for each in _spellings(text) if each)


def _is_solution(task: Task, text: str) -> bool:
    """Whether a hidden text is secret by itself. A plain label is not, since a mounted manual may contain it."""
    return isinstance(task.hidden, dict) and "\n" in text.strip() and _length(text) >= SOLUTION


def _short_texts(task: Task, own: Sequence[str]) -> list[str]:
    """A row of short cells is identified by all its cells joined, in CSV's order and in JSON's, with names."""
    cells = {name: "".join(_texts(value)) for name, value in task.content.items() if not isinstance(value, list)}
    texts = ["".join(cells.values()), "".join(name + cell for name, cell in cells.items())]
    if _length(texts[0]) < SHORTEST:
        texts[0] += "".join(_texts(task.hidden))
    return [*texts, *(text for text in own if _length(text) >= 2 * SHORTEST)]


def _texts(value: Any) -> Iterator[str]:
    if is_image(value):
        value = source_of(value)
    elif is_chat(value):
        value = [message.get("content") for message in value["messages"]]
    elif isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from _texts(each)
    elif value is not None:
        yield str(value)


def _length(text: str) -> int:
    return len(letters(text.encode(errors="ignore")))


def _is_one_word(text: str) -> bool:
    return text.isascii() and len(text) < 2 * LONG and text.replace("_", "").isalpha()


def _spellings(text: str) -> set[bytes]:
    text = text.strip()[: 2 * LONGEST]
    escaped = {text, json.dumps(text), json.dumps(text, ensure_ascii=False), html.escape(text, quote=False)}
    spelled = [each.encode(errors="ignore") for each in {*escaped, html.escape(text), text.replace("\n", "\\r\\n")}]
    for encoding in () if text.isascii() else ENCODINGS:
        with contextlib.suppress(UnicodeError):
            spelled.append(text.encode(encoding))
    return {letters(each)[:LONGEST] for each in spelled}


def _slots_of(text: bytes, width: int) -> Any:
    """A hash of the `width` letters at each position."""
    words: Any = np.ndarray((len(text) - 3,), "<u4", text, strides=(1,))
    hashes = np.zeros(len(text) - width + 1, np.uint32)
    for offset in range(0, width, 4):
        hashes += words[offset : offset + len(hashes)]
        hashes *= np.uint32(2654435761)
    return hashes >> 10
