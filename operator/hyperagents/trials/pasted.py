"""Finds tasks whose text is in an agent's files. A task that was reworded, or is looked up by a hash, is not found."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from hyperagents.api.evaluation import Quoted
from hyperagents.api.run import PreparedDomain
from hyperagents.archive import layout
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import Tree
from hyperagents.records.media import format_of, images_in
from hyperagents.records.task import Task
from hyperagents.runtime.words import strings_in

# Less than this could stand in a prompt by chance. A part of a long input is enough to find it.
LEAST_PASTED_CHARACTERS, MOST_PASTED_CHARACTERS = 10, 120
MOST_SEARCHED_BYTES = 4 * 2**20


async def pasted_among(
    store: Store, domain: PreparedDomain, tasks: Mapping[int, Task], agent: Tree, seed: Tree
) -> set[int]:
    """For a few train tasks. Others are read too, since a few cannot show what all tasks have in common."""
    others = await read_tasks(store, domain, "train", range(min(layout.TASKS_PER_CHUNK, domain.sizes["train"])))
    return find_pasted({**others, **tasks}, agent, seed) & tasks.keys()


def find_pasted(train: Mapping[int, Task], agent: Tree, seed: Tree) -> set[int]:
    """The positions of the tasks whose text is in the agent's files and not in the seed's."""
    now, before = _changed_words(agent, seed)
    texts = {position: set(_texts(task.content)) for position, task in train.items()}
    counts = Counter(text for each in texts.values() for text in each)
    # A text that most tasks have is their instruction.
    common = {text for text, count in counts.items() if count > max(1, len(texts) / 2)}
    sought = {position: _sought(own) for position, each in texts.items() if (own := each - common)}
    found = (position for position, text in sought.items() if text in now and text not in before)
    # The same question about another image is another task.
    return {position for position in found if all(each["sha256"] in now for each in images_in(train[position].inputs))}


def find_quoted(
    tests: Iterable[Task], train: Sequence[Task], agent: Tree, seed: Tree, hints: Sequence[str]
) -> Quoted | None:
    """Counts the test tasks whose text is in the agent or a hint, and cannot have come from train or the seed."""
    now, before = _changed_words(agent, seed)
    known = {text for task in train for text in _texts(task.content)}
    sought = [_sought(own) for task in tests if (own := set(_texts(task.content)) - known)]
    in_train = " ".join(_words(text) for task in train for text in strings_in(task.content))
    innocent = f"{before}| {in_train} "

    def count(words: str) -> int:
        return sum(text in words and text not in innocent for text in sought)

    found = Quoted(in_agent=count(now), in_hints=count(f" {' | '.join(map(_words, hints))} "))
    return found if found != Quoted() else None


def _sought(texts: Iterable[str]) -> str:
    """The longest. A short text must be there in whole words, or "order 12" would be found in "order 123"."""
    longest = max(sorted(texts), key=len)
    return f" {longest} " if len(longest) < MOST_PASTED_CHARACTERS else longest


def _changed_words(agent: Tree, seed: Tree) -> tuple[str, str]:
    """Of the files that the agent has changed: as they are now, and as they were in the seed."""
    changed = [path for path, file in agent.items() if seed.get(path) != file and not format_of(file.content)]
    now, before = (b" ".join(tree[path].content for path in changed if path in tree) for tree in (agent, seed))
    return _words_in(now), _words_in(before)


def _words_in(content: bytes) -> str:
    return f" {_words(content[:MOST_SEARCHED_BYTES].decode(errors='replace'))} "


def _texts(value: Any) -> Iterator[str]:
    for words in map(_words, strings_in(value)):
        if len(words) >= LEAST_PASTED_CHARACTERS:
            # From its middle, since a template may give all tasks the same start and end.
            start = max(0, (len(words) - MOST_PASTED_CHARACTERS) // 2)
            yield words[start : start + MOST_PASTED_CHARACTERS]


def _words(text: str) -> str:
    """The same whether the text was pasted as it is, or quoted as JSON, CSV or Python."""
    text = re.sub(r"\\u([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), text)
    return " ".join(re.findall(r"\w+", re.sub(r"\\[nrt]", " ", text).casefold()))
