"""Code shared by the benchmarks in containers: divides tasks that come as one set into splits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from hyperagents.domain import BadInput, Options, Split, Task, did_you_mean
from hyperagents_domains.labels.splits import SPLITS, Earlier, Stratum, in_fair_order

Size = Annotated[int, Field(ge=0)]


class BenchmarkOptions(Options):
    tasks: Annotated[list[str], Field(min_length=1)] | None = None
    """Use only these tasks."""
    sizes: dict[Split, Size] = {}
    """The number of tasks in each split. Splits that are not named share the remaining tasks evenly."""
    env: dict[str, str] = {}
    """Variables for all containers, such as `PIP_INDEX_URL`. Agents see them."""


def chosen(known: Sequence[str], names: Sequence[str] | None, option: str, what: str = "task") -> list[str]:
    """The tasks in `names`, in the order of `known`. All of them if `names` is None."""
    for name in set(names or ()) - set(known):
        raise BadInput(f"options.{option}: there is no {what} {name!r:.100}; {did_you_mean(name, known)}")
    return [name for name in known if names is None or name in names]


def dealt(
    tasks: Sequence[Task],
    sizes: Mapping[Split, int],
    seed: int,
    stratum: Stratum,
    earlier: Earlier,
    among: Sequence[Split] = SPLITS,
) -> dict[Split, list[Task]]:
    """Each stratum is spread evenly over the splits, and within each. An earlier run's task keeps its split."""
    ordered = in_fair_order(sorted(tasks, key=lambda task: task.id), seed, stratum)
    open_splits, rest = [s for s in among if s not in sizes], len(tasks) - sum(sizes.get(s, 0) for s in among)
    if rest < 0:
        raise BadInput(
            f"options.sizes: they add up to {len(tasks) - rest}, and there are {len(tasks)} tasks; lower them"
        )
    splits, new = {}, [task for task in ordered if earlier.get(task.id) not in among]
    for split in among:
        size = sizes[split] if split in sizes else len(range(open_splits.index(split), rest, len(open_splits)))
        kept = [task for task in ordered if earlier.get(task.id) == split][: sizes.get(split)]
        lacking = max(0, size - len(kept))
        splits[split], new = kept + new[:lacking], new[lacking:]
    return splits


def skip_notes(skipped: Mapping[str, str], kept: Sequence[Task]) -> list[str]:
    """Notes about the skipped tasks, given the reason for each by name. Raises BadInput if all were skipped."""
    names = defaultdict(list)
    for name, reason in skipped.items():
        names[reason].append(name)
    notes = [f"{len(each)} skipped for {reason}: {', '.join(each)}" for reason, each in sorted(names.items())]
    if notes and not kept:
        raise BadInput(f"data: none of its tasks can be run. {'. '.join(notes)}")
    return notes
