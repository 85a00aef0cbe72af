"""Finds the texts that repeat something from a task. A held-out task is secret, and any task may be a person's data."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise

from hyperagents.api.base import SPLITS
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.runtime.words import WORD, words_in

PHRASE_WORDS, LEAST_IDENTIFIER_LENGTH, TASKS_AT_ONCE = 5, 3, 5000
# These give a task away however short they are: a quotation, and an email address.
TELLING = re.compile(r"""(?<!\w)["'“‘`]([^"'“‘`”’\n]+ [^"'“‘`”’\n]+)["'”’`]|(\S+@\S+)""")  # noqa: RUF001
Words = tuple[str, ...]


async def quoting(objects: RunObjects, store: Store, texts: Collection[str]) -> set[str]:
    found, prepared = set[str](), objects.run.status.prepared
    marks: dict[str, dict[Words, set[str]]] = defaultdict(lambda: defaultdict(set))  # by their first word
    short: dict[Words, set[str]] = defaultdict(set)
    for text in texts:
        for mark in filter(None, _marks(text)):
            marks[mark[0]][mark].add(text)
        for length in range(2, PHRASE_WORDS):
            for run in _runs(words_in(text), length):
                short[run].add(text)
    lengths = {first: set(map(len, each)) for first, each in marks.items()}
    for domain in prepared.domains if prepared and texts else ():
        for split, size in ((split, domain.sizes[split]) for split in SPLITS):
            for start in range(0, size, TASKS_AT_ONCE):
                tasks = await read_tasks(store, domain, split, range(start, min(size, start + TASKS_AT_ONCE)))
                values = {
                    each for task in tasks.values() for each in _texts([task.content, task.hidden, task.complaint])
                }
                for words in map(words_in, values):
                    found.update(short.get(words, ()))
                    for position, word in enumerate(words):
                        for length in lengths.get(word, ()):
                            found.update(marks[word].get(words[position : position + length], ()))
    return found


def _marks(text: str) -> Iterator[Words]:
    words = words_in(text)
    yield from _runs(words, PHRASE_WORDS)
    yield from ((word,) for word in words if len(word) >= LEAST_IDENTIFIER_LENGTH and re.search(r"\d", word))
    yield from (words_in("".join(each)) for each in TELLING.findall(text))
    yield from (words_in(f"{a} {b}") for a, b in pairwise(WORD.findall(text)) if a.istitle() and b.istitle())


def _runs(words: Words, length: int) -> Iterator[Words]:
    return (words[start : start + length] for start in range(len(words) - length + 1))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif value is not None:
        yield str(value)
