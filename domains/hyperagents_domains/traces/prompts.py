"""Tells an export's agents apart by their system prompts, and takes a prompt apart into sentences."""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

# A line, or a sentence within one, with the space that follows it.
PIECE = re.compile(r".*?(?:[^\W\d][.!?] +(?=[A-Z])|\d[.!?] +(?=[A-Z][a-z])|\n\s*?(?=[ \t]*\S)|\Z)", re.DOTALL)
LIST_NUMBER = re.compile(r"\s*\d+\.\s*")
WORD = re.compile(r"[^\W\d_]+")
END_CHARACTERS, LEAST_LIKENESS = 250, 0.5
VALUE = re.compile(r"(?:\S*[\d@]\S*|(?<=\s)[A-Z][^\s]*)(?:\s+(?:\S*[\d@]\S*|[A-Z]\S*))*")
FIELD = re.compile(r"(\W*\w+(?: \w+){0,3}\W?:)(?: \S+){1,4}")
MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
DATE = re.compile(
    rf"\d{{4}}\D\d\d?\D\d\d?|\d\d?[./]\d\d?[./]\d\d|\d:\d\d|\d(?:st|nd|rd|th|\.)? (?:of )?{MONTH}|{MONTH} \d"
    r"|\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
)
PRESENT = re.compile(
    r"\btoday(?: is|'s date|:)|\bcurrent (?:date|time|day)|\b(?:date|time|now)(?: is\b|\W?:)|^\W*it is\b", re.I
)


@dataclass(frozen=True)
class Likeness:
    """The words at both ends of a prompt. Filled-in values and retrieved text seldom change most of both."""

    opening: frozenset[str]
    ending: frozenset[str]

    @classmethod
    def of(cls, prompt: str) -> Self:
        ends = prompt[:END_CHARACTERS], prompt[-END_CHARACTERS:]
        return cls(*(frozenset(WORD.findall(each.casefold())) for each in ends))

    def matches(self, other: Self) -> bool:
        pairs = (self.opening, other.opening), (self.ending, other.ending)
        return any(len(ours & theirs) >= LEAST_LIKENESS * len(ours | theirs) for ours, theirs in pairs)


def pieces_of(prompt: str) -> list[str]:
    """Joined, they are the prompt again."""
    pieces: list[str] = []
    for piece in filter(None, PIECE.findall(prompt)):
        if pieces and LIST_NUMBER.fullmatch(pieces[-1]):
            pieces[-1] += piece
        else:
            pieces.append(piece)
    return pieces


def key_of(piece: str) -> str:
    return hashlib.sha256(piece.strip().encode(errors="replace")).hexdigest()[:12]


def facts_in(prompt: str, shared: Collection[str]) -> str:
    """What this prompt has beyond the pieces with the keys `shared`. A fact keeps the heading that it is under."""
    pieces = pieces_of(prompt)
    own = [key_of(piece) not in shared for piece in pieces]
    are_headings = [bool(re.fullmatch(r"#+ .*|.{1,60}:|<[\w -]+>", piece.strip())) for piece in pieces]
    kept = [is_own or (are_headings[n] and own[n + 1 : n + 2] == [True]) for n, is_own in enumerate(own)]
    return joined(pieces, kept)


def joined(pieces: Sequence[str], kept: Sequence[bool]) -> str:
    text = ""
    for piece, is_kept in zip(pieces, kept, strict=True):
        if is_kept:
            text += piece
        elif "\n" in piece and not text.endswith("\n"):
            text = text.rstrip(" ") + piece[len(piece.rstrip()) :]
    return text.strip()


def tells_the_date(piece: str) -> bool:
    return bool(PRESENT.search(piece) and DATE.search(piece))


def has_values(piece: str) -> bool:
    return bool(FIELD.fullmatch(piece.strip()) or re.search(r"\d", LIST_NUMBER.sub("", piece, count=1)))


def without_values(text: str) -> str:
    """The same for `Today is 3 May.` and `Today is 9 June.`, and for `Plan: free` and `Plan: gold`."""
    return found[1] if (found := FIELD.fullmatch(text)) else VALUE.sub("_", text)
