"""Merges a table into the earlier run's tasks. The whole table and its new rows alone give the same result."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from hyperagents.api.base import SPLITS, Json
from hyperagents.domain import Split, Task, fingerprint
from hyperagents_domains.successors import Changes

MARK_LENGTH = 10
# The record of rows that were read has at most this many, which take 10 MB.
MOST_MARKS = 1_000_000


@dataclass(frozen=True)
class Merge:
    known: list[Task]
    """The earlier run's tasks that stay, with their ids and their corrections."""
    new: list[Task]
    spare: list[Task]
    """Rows that an earlier run read and left out, as under a cap. They only fill free places."""
    positions: dict[str, int]
    """By id, where the given table has a task."""
    lacks_rows: bool
    """Whether earlier runs read rows that they did not keep as tasks."""
    notes: list[str]
    read: Mapping[str, Split]
    """By mark, the splits of the rows that earlier runs read."""
    rows: int
    """How many rows the line of runs has numbered."""

    @property
    def spare_splits(self) -> dict[str, Split]:
        return {task.id: self.read[_mark(task)] for task in self.spare}


def memory_of(
    splits: Mapping[Split, Sequence[Task]], rows: int, before: Mapping[str, Split], *, has_own_splits: bool
) -> Json:
    """`splits` are as they were dealt, before any cap."""
    read = {**before, **{_mark(task): split for split, tasks in splits.items() for task in tasks}}
    newest = list(read)[-MOST_MARKS:]
    packed = {split: "".join(mark for mark in newest if read[mark] == split) for split in SPLITS}
    return {"read": packed, "rows": rows, "hasOwnSplits": has_own_splits}


def merged(
    given: Sequence[Task], earlier: Sequence[Task], memory: Json, *, has_ids: bool, is_whole: bool | None
) -> Merge:
    """Without `has_ids`, the ids of the given tasks are only their row numbers."""
    pairs = _pairs(given, earlier, has_ids=has_ids)
    corrected = {old: n for old, n in pairs.items() if _whole(given[n]) != _whole(earlier[old])}
    read, paired = _unpacked(memory.get("read", {})), set(pairs.values())
    left_out = set(read) - set(map(_mark, earlier))
    others = [n for n in range(len(given)) if n not in paired]
    spare = {n for n in others if _mark(given[n]) in left_out}
    new = [n for n in others if n not in spare]
    changes = Changes(len(pairs) - len(corrected), len(corrected), len(earlier) - len(pairs), len(new), is_whole)

    # A correction that names a row once also holds for the row's copies.
    fixes = {_whole(earlier[old]): given[n].hidden for old, n in corrected.items()}
    known = [
        replace(given[pairs[old]], id=task.id)
        if old in pairs
        else replace(task, hidden=fixes.get(_whole(task), task.hidden))
        for old, task in enumerate(earlier)
        if old in pairs or not changes.is_whole
    ]
    last = max(
        [
            memory.get("rows", 0),
            len(earlier),
            *(int(task.id) for task in earlier if not has_ids and task.id.isdecimal()),
        ]
    )
    added, taken = [*new, *sorted(spare)], {task.id for task in known}
    ids = {n: _unused(given[n].id, taken) if has_ids else str(number) for number, n in enumerate(added, last + 1)}
    notes = list(changes.notes("rows"))
    if renamed := [n for n in added if has_ids and ids[n] != given[n].id]:
        example = f"{given[renamed[0]].id!r:.40} is now {ids[renamed[0]]!r:.40}"
        notes.append(f"{len(renamed):,} new rows have the id of another, earlier row; both are kept, and {example}")
    if changes.is_whole:  # a row that was deleted is new if it comes back
        read = {mark: read[mark] for mark in map(_mark, given) if mark in read}
    return Merge(
        known,
        [replace(given[n], id=ids[n]) for n in new],
        [replace(given[n], id=ids[n]) for n in sorted(spare)],
        {earlier[old].id: n for old, n in pairs.items()} | {id: n for n, id in ids.items()},
        bool(left_out),
        notes,
        read,
        last + len(new),
    )


def _pairs(given: Sequence[Task], earlier: Sequence[Task], *, has_ids: bool) -> dict[int, int]:
    """By an earlier task's position, that of the given row which is the same row."""
    has_groups = any(task.group for task in given) and any(task.group for task in earlier)
    ours, theirs = ([(fingerprint(t), t.group if has_groups else None) for t in each] for each in (given, earlier))
    pairs: dict[int, int] = {}

    def pair_by(of_given: Callable[[int], Hashable], of_earlier: Callable[[int], Hashable]) -> None:
        waiting: Mapping[Hashable, deque[int]] = defaultdict(deque)
        for old in (old for old in range(len(earlier)) if old not in pairs):
            waiting[of_earlier(old)].append(old)
        for n in sorted(set(range(len(given))) - set(pairs.values())):
            if same := waiting.get(of_given(n)):
                pairs[same.popleft()] = n

    if has_ids:
        pair_by(lambda n: (given[n].id, ours[n][0]), lambda old: (earlier[old].id, theirs[old][0]))
    with_same_id = len(pairs)
    pair_by(lambda n: (ours[n], _label(given[n])), lambda old: (theirs[old], _label(earlier[old])))
    # Ids that count from 1 in each file say nothing of which row is which.
    are_row_numbers = all(task.id.isdecimal() and int(task.id) <= len(given) for task in given)
    if has_ids and (2 * with_same_id > len(pairs) or not are_row_numbers):
        pair_by(lambda n: given[n].id, lambda old: earlier[old].id)
    # Where equal inputs had different labels, inputs do not tell which row a new label is for.
    labels = defaultdict(set)
    for old in (old for old in range(len(earlier)) if old not in pairs):
        labels[theirs[old]].add(_label(earlier[old]))
    pair_by(ours.__getitem__, lambda old: theirs[old] if len(labels[theirs[old]]) == 1 else None)
    return pairs


def _whole(task: Task) -> tuple[str, str]:
    return fingerprint(task), _label(task)


def _label(task: Task) -> str:
    return json.dumps(task.hidden, sort_keys=True)


def _unused(id: str, taken: set[str]) -> str:
    return id if id not in taken else next(other for n in count(2) if (other := f"{id}-{n}") not in taken)


def _mark(task: Task) -> str:
    return fingerprint(task)[:MARK_LENGTH]


def _unpacked(packed: Mapping[Split, str]) -> dict[str, Split]:
    return {
        marks[start : start + MARK_LENGTH]: split
        for split, marks in packed.items()
        for start in range(0, len(marks), MARK_LENGTH)
    }
