"""Groups tasks into units of evidence. Copies and tasks of one group are one unit, since their scores correlate."""

import hashlib
import json
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import Any

from hyperagents.records.media import for_agent, source_of
from hyperagents.records.task import Task

Units = Sequence[Sequence[int]]
"""The positions of each unit's tasks."""


def fingerprint(task: Task) -> str:
    """Tasks with the same fingerprint are copies: their content differs at most in case and whitespace."""
    content = task.content or {"hidden": task.hidden}  # where a user opens the conversation, there may be no input
    return _digest("\n".join(_folded(value) for _, value in sorted(for_agent(content, source_of).items())))


def links_of(task: Task, *, by_inputs: bool = True) -> list[str]:
    """Tasks that share a link belong to one unit.

    Turn `by_inputs` off if the domain generates the questions itself, since equal inputs then do not mean equal tasks.
    """
    return [*([fingerprint(task)] if by_inputs or task.scenario else []), *group_links(task)]


def group_links(task: Task) -> list[str]:
    return [f"group-{_digest(task.group)}"] if task.group else []


def is_group_link(link: str) -> bool:
    return link.startswith("group-")


def units_of(links: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """Groups tasks into units, given each task's links. Tasks joined by a chain of links are one unit."""
    leaders, first_with = list(range(len(links))), dict[Hashable, int]()

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    for number, own in enumerate(links):
        for link in own:
            leaders[leader(number)] = leader(first_with.setdefault(link, number))
    units = defaultdict(list)
    for number in range(len(links)):
        units[leader(number)].append(number)
    return list(units.values())


def by_unit(repeats: Sequence[Sequence[float]], units: Units) -> list[float]:
    """Each unit's mean, over its tasks and all their repeats."""
    return [fmean([scores[position] for scores in repeats for position in unit]) for unit in units]


def _folded(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
