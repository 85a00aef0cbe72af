"""Divides tasks into splits by whole conversations. The newest are the test, as the future will be."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from hyperagents.api.base import SPLITS
from hyperagents.domain import Split, Task, fingerprint

Conversation = list[Task]


def by_age(
    tasks: Sequence[Task], earlier: Mapping[str, Split], seed: int, settled: Mapping[str | None, Split] | None = None
) -> dict[Split, list[Task]]:
    """`tasks` begin with the oldest conversation's. `earlier` has, by id, the splits that tasks had in earlier runs.

    `settled` has the split of each conversation that a successor carries over.
    """
    conversations: dict[str | None, Conversation] = defaultdict(list)
    for task in tasks:
        conversations[task.group].append(task)
    copies = Counter(mark for each in conversations.values() for mark in set(map(fingerprint, each)))
    splits: dict[Split, list[Task]] = {split: [] for split in SPLITS}
    new: list[Conversation] = []
    for conversation in conversations.values():
        # A turn that many conversations have, such as a greeting, does not show that an earlier run had this one.
        telling = [task for task in conversation if copies[fingerprint(task)] == 1] or conversation
        had = {earlier.get(task.id) for task in telling}
        if kept := (settled or {}).get(conversation[0].group) or next((s for s in SPLITS if s in had), None):
            splits[kept] += conversation
        else:
            new.append(conversation)

    wanted = max(len(tasks) / 3, len(splits["test"]) + sum(map(len, new)) / 3)
    needed = (not splits["train"]) + (not splits["validation"])
    while len(new) > needed and len(splits["test"]) < wanted:
        splits["test"] += new.pop()
    # Complaints are rare and only those in train are read, so they are dealt first, beginning with train.
    for conversation in sorted(new, key=lambda each: (not any(task.complaint for task in each), _rank(each, seed))):
        splits["train" if len(splits["train"]) <= len(splits["validation"]) else "validation"] += conversation
    if (
        earlier and not settled and not splits["train"]
    ):  # such as an earlier run's test conversations, given as the whole data
        return by_age(tasks, {}, seed)
    return splits


def _rank(conversation: Conversation, seed: int) -> str:
    return hashlib.sha256(f"{seed} {conversation[0].group}".encode(errors="replace")).hexdigest()
