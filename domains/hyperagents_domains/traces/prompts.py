"""Tells an export's agents apart by their system prompts, and an agent's instructions from one conversation's facts."""

import hashlib
import re
from collections import Counter, defaultdict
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
# A sentence is filled in if at least this share of the prompts have it with other values.
LEAST_VARIED_SHARE = 0.05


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


def shared_prompt(prompts: Sequence[str]) -> str:
    """The commonest of one agent's prompts, without the sentences that change from one conversation to the next."""
    if not prompts:
        return ""
    counts = Counter(prompts)
    pieces = {prompt: pieces_of(prompt) for prompt in counts}
    having = Counter(text for prompt in prompts for text in {piece.strip() for piece in pieces[prompt]})
    usual = {text for text, count in having.items() if count > len(prompts) / 2}
    others: dict[str, int] = defaultdict(int)
    for text in having.keys() - usual:
        others[_without_values(text)] += having[text]
    varied = {
        text
        for text in usual
        if min(others[_without_values(text)], len(prompts) - having[text]) >= LEAST_VARIED_SHARE * len(prompts)
    }
    fixed = usual - varied
    fullest = max(counts, key=lambda each: (len(fixed & {p.strip() for p in pieces[each]}), counts[each], each))
    shared = _joined(pieces[fullest], [piece.strip() in fixed for piece in pieces[fullest]])
    return shared if WORD.search(shared) else ""


def facts_in(prompt: str, shared: Collection[str]) -> str:
    """What this prompt has beyond the pieces with the keys `shared`. A fact keeps the heading that it is under."""
    pieces = pieces_of(prompt)
    own = [key_of(piece) not in shared for piece in pieces]
    are_headings = [bool(re.fullmatch(r"#+ .*|.{1,60}:|<[\w -]+>", piece.strip())) for piece in pieces]
    kept = [is_own or (are_headings[n] and own[n + 1 : n + 2] == [True]) for n, is_own in enumerate(own)]
    return _joined(pieces, kept)


def _joined(pieces: Sequence[str], kept: Sequence[bool]) -> str:
    text = ""
    for piece, is_kept in zip(pieces, kept, strict=True):
        if is_kept:
            text += piece
        elif "\n" in piece and not text.endswith("\n"):
            text = text.rstrip(" ") + piece[len(piece.rstrip()) :]
    return text.strip()


def has_values(piece: str) -> bool:
    return bool(FIELD.fullmatch(piece.strip()) or re.search(r"\d", LIST_NUMBER.sub("", piece, count=1)))


def _without_values(text: str) -> str:
    """The same for `Today is 3 May.` and `Today is 9 June.`, and for `Plan: free` and `Plan: gold`."""
    return found[1] if (found := FIELD.fullmatch(text)) else VALUE.sub("_", text)
