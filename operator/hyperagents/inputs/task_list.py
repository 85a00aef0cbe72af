"""A domain's `taskList`: a file with the id of a task on each line."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hyperagents.api.base import BadInput, Split
from hyperagents.api.errors import did_you_mean
from hyperagents.domain import Dataset
from hyperagents.runtime.text import as_text

MOST_BYTES = 64 * 2**20


def as_task_list(ids: Iterable[str]) -> str:
    return "".join(f"{name}\n" for name in sorted(ids))


def narrowed(dataset: Dataset, path: Path, needed: Split) -> Dataset:
    """Each task stays in the split that it has without the list, so a longer list moves no test task into train."""
    known = {task.id for tasks in dataset.splits.values() for task in tasks}
    lines = (line.strip() for line in _text(path).splitlines())
    wanted = {line for line in lines if line in known or (line and not line.startswith("#"))}
    if skipped := min(wanted & dataset.skipped.keys(), default=None):
        why = dataset.skipped[skipped]
        raise BadInput(f"taskList: the task {skipped!r:.100} is skipped for {why}; fix it, or remove its line")
    if unknown := wanted - known:
        raise BadInput(f"taskList: there is no task {min(unknown)!r:.100}; {did_you_mean(min(unknown), sorted(known))}")
    if not wanted:
        raise BadInput("taskList: it names no task; write a task's id on each line")
    splits = {split: [task for task in tasks if task.id in wanted] for split, tasks in dataset.splits.items()}
    if (lost := dataset.splits.get(needed)) and not splits[needed]:
        problem = f"it names no {needed} task, and each task keeps the split that it has without the list"
        raise BadInput(f"taskList: {problem}; add one, such as {lost[0].id!r:.100}")
    notes = [f"taskList leaves out {len(known - wanted):,} of {len(known):,} tasks"] if known - wanted else []
    return replace(dataset, splits=splits, notes=[*notes, *dataset.notes])


def _text(path: Path) -> str:
    files = [each for each in path.iterdir() if each.is_file()] if path.is_dir() else [path]
    if len(files) != 1:
        raise BadInput(f"taskList: it is a folder with {len(files)} files; name one with subPath or key")
    if files[0].stat().st_size > MOST_BYTES:
        raise BadInput(f"taskList: it is over the limit of {MOST_BYTES >> 20} MiB; name a file of ids")
    try:
        return as_text(files[0].read_bytes())
    except UnicodeError:
        raise BadInput(f"taskList: {files[0].name} is not text in UTF-8; save it so") from None
