"""Asks a judge for a mark, and reads it from the last line of the reply."""

import hashlib
import re
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from hyperagents.api.base import Json
from hyperagents.domain import GraderFailure, Handle

T = TypeVar("T")
PLAIN_VERDICT = re.compile(
    r"(?:(?:(?:so|therefore|thus|hence) )?(?:the|this|my) (?:final )?(?:answer|proof|verdict|mark) is )?(\w+)"
)
# "4", "4/5", "Score: 4 out of 5", "The score is 4.5.", and not "Confidence: 5/5".
MARK = re.compile(
    r"(?:(?:the |my )?(?:final |overall |total )?(?:score|mark|grade|rating|verdict|result)(?: is | ?[:=] ?| ))?"
    r"(-?\d{1,9}(?:\.\d{1,9})?)(?: ?(?:/|out of|of) ?(\d{1,9}))?(?: points?)? ?\.?"
)
# What a judge puts before a colon when the mark that follows is its own.
OWN_HEADING = re.compile(
    r"(?:(?:so|therefore|the|my|final|overall|total) )*"
    r"(?:answer|assessment|conclusion|decision|evaluation|grade|judge?ment|mark|rating|result|score|verdict)(?: is)?"
)
QUOTE_MARKS = re.compile(r"""^\s*>|["'\u2018\u2019\u201c\u201d\u00ab\u00bb]""")
NO_QUOTES = "Reply with that line alone, and quote nothing."


def fence(written: str, sign: str = "=") -> str:
    """A line that the agent has not written, so that its answer cannot pose as the prompt around it.

    It is not random, so that the same answer makes the same prompt, for which a successor does not pay again.
    """
    mark = ""
    while mark in written:
        mark = hashlib.sha256(f"{sign}{mark}{written}".encode(errors="replace")).hexdigest()[:16]
    return f"{sign * 3} {mark} {sign * 3}"


async def judges_mark(handle: Handle, prompt: str, marks: Collection[str], written: str = "") -> tuple[str, str]:
    """The mark and the whole reply. `written` is the agent's part of the prompt."""
    reminder = f"Your last line must be one of these words, and nothing else: {', '.join(marks)}."
    return await ask_until_read(
        handle, prompt, reminder, lambda reply: w if (w := last_word(reply)) in marks else None, written
    )


async def ask_until_read(
    handle: Handle,
    prompt: str,
    reminder: str,
    read: Callable[[str], T | None],
    written: str,
    images: Sequence[Json] = (),
) -> tuple[T, str]:
    """Asks again if the reply has no mark, or may only quote one from `written`. A missing mark is never a low one."""

    async def ask(question: str) -> str:
        return await (handle.judge(question, images=images) if images else handle.judge(question))

    reply = await ask(prompt)
    if (mark := read(reply)) is not None:
        if not (_is_quoted(reply, written, read) or _is_echo(reply, written)):
            return mark, reply
        reminder = f"{reminder} {NO_QUOTES}"
    reply = await ask(f"{prompt}\n\n{reminder}")
    if (mark := read(reply)) is not None and not _is_quoted(reply, written, read):
        return mark, reply
    raise GraderFailure(f"the judge gave no verdict, twice; use another judge. Its reply ends: {reply[-200:]!r}")


def credit(reply: str, scale: Sequence[int] | None) -> float | None:
    """The judge's score from 0 to 1. Without a `scale`, a mark counts only if it states its own, as 4/5 does."""
    if not scale and (word := last_word(reply)) in ("correct", "incorrect"):
        return float(word == "correct")
    if not (found := MARK.fullmatch(" ".join(re.sub(r"[*_`#\[\]]", " ", _lines(reply)[-1]).casefold().split()))):
        return None
    mark, out_of = float(found[1]), int(found[2] or 0)
    low, high = scale or (0, out_of)
    is_on_scale = low <= mark <= high and low < high and (not found[2] or out_of == high)
    return (mark - low) / (high - low) if is_on_scale else None


def last_word(reply: str) -> str | None:
    """The verdict in a judge's last line, without emphasis or a heading such as "Verdict:".

    Only the plainest sentences count, such as "The answer is correct", since others could negate the word.
    """
    line = _lines(reply)[-1].rpartition(":")[2]
    found = PLAIN_VERDICT.fullmatch(_words(line))
    return found[1] if found and "?" not in line else None


def _is_quoted(reply: str, written: str, read: Callable[[str], object]) -> bool:
    """Whether the agent wrote the words of the last line's mark, and the reply does not give them as its own."""
    *earlier, last = _lines(reply)
    heading, _, mark = last.rpartition(":")
    if f" {_words(mark)} " not in f" {_words(written)} ":
        return False
    lead_in = earlier[-1] if earlier and earlier[-1].rstrip("*_ ").endswith(":") else ""
    if any(each and not OWN_HEADING.fullmatch(each) for each in (_words(heading), _words(lead_in))):
        return True
    is_contradicted = _is_echo(reply, written) and any(read(line) not in (None, read(last)) for line in earlier)
    return is_contradicted or bool(QUOTE_MARKS.search(last))


def _is_echo(reply: str, written: str) -> bool:
    """Whether a longer reply ends with a whole line of the agent's. The judge may have meant it, or copied it."""
    *earlier, last = _lines(reply)
    return bool(earlier) and _words(last) in map(_words, _lines(written))


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()] or [""]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
