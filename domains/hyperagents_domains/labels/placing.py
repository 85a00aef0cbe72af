"""Puts a successor's rows into splits. Known rows keep their split and their order, and new ones get in under a cap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hyperagents.domain import BadInput, Dataset, Split, Task
from hyperagents_domains.labels.options import LabelsOptions
from hyperagents_domains.labels.splits import SPLITS, Earlier, by_content, in_fair_order, in_shares
from hyperagents_domains.successors import interleaved, places_for_new


@dataclass(frozen=True)
class Placing:
    earlier: Dataset
    options: LabelsOptions
    seed: int
    in_ancestors: Earlier
    own: Earlier
    """By id, the splits that the given table names."""

    @cached_property
    def has_own_splits(self) -> bool:
        """Whether the user chose the splits. Where the archive does not say, uneven sizes show it."""
        sizes = self._sizes.values()
        return bool(self.own or self.earlier.memory.get("hasOwnSplits", max(sizes) > 2 * min(sizes) + 2))

    def homes(self, known: Sequence[Task], new: Sequence[Task], spare: Earlier) -> dict[str, Split]:
        """By id, each task's split. `spare` has those that the rows had which earlier runs left out."""
        before = {task.id: split for split, tasks in self.earlier.splits.items() for task in tasks}
        dealt = self._dealt([*known, *new], {task.id: before[task.id] for task in known})
        moved = {id: to for id, to in self.own.items() if not (to == "train" and self.options.validation_share)}
        return dealt | {id: moved.get(id, split) for id, split in spare.items()}

    def capped(
        self, homes: Earlier, known: Sequence[Task], new: Sequence[Task], spare: Sequence[Task]
    ) -> tuple[dict[Split, list[Task]], list[str]]:
        """The splits, and notes."""
        splits, retired, waiting = {}, 0, 0
        for split in SPLITS:
            kept, added, others = ([task for task in each if homes[task.id] == split] for each in (known, new, spare))
            cap = self.options.cap(split) or len(kept) + len(added) + len(others)
            places = places_for_new(cap, len(kept), len(added))
            retired, waiting = retired + max(0, len(kept) + places - cap), waiting + len(added) - places
            kept = kept[: cap - places]
            splits[split] = interleaved(kept, [*self._fair(added)[:places], *self._fair(others)][: cap - len(kept)])
        note = f"under options.perSplit, {retired:,} earlier rows make room, and {waiting:,} new ones are left out"
        return splits, [note] if retired or waiting else []

    @cached_property
    def _sizes(self) -> dict[Split, int]:
        return {split: len(self.earlier.splits.get(split, ())) for split in SPLITS}

    def _dealt(self, tasks: Sequence[Task], settled: Earlier) -> dict[str, Split]:
        """By id. Only the table's own word moves a task that is `settled`."""
        had, share = {**self.in_ancestors, **settled}, self.options.validation_share
        if not self.own:
            is_uneven = self.has_own_splits or self.options.per_split or not self._sizes["train"]
            shares = (
                {split: size for split, size in self._sizes.items() if size} if is_uneven else dict.fromkeys(SPLITS, 1)
            )
            dealt = in_shares(tasks, self.seed, shares, had)
            return {task.id: split for split, each in dealt.items() for task in each} | dict(settled)
        homes = {**settled, **self.own}
        if not share:
            return homes
        if "validation" in self.own.values():
            raise BadInput("options.validationShare: the data has a validation split without it; remove it")
        searched = [task for task in tasks if homes[task.id] != "test"]
        dealt = in_shares(searched, self.seed, {"train": 1 - share, "validation": share}, had)
        return homes | {task.id: split for split, each in dealt.items() for task in each}

    def _fair(self, tasks: Sequence[Task]) -> list[Task]:
        return in_fair_order(by_content(tasks), self.seed)
