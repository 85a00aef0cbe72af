"""What earlier runs paid for, and a successor may use again: its engine copies it in, and its workers look it up.

A copy is filed by content, since a successor's tasks have other positions and its agents other commits. Its key ends
with its age, which is how many runs ago it was last used.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Self

from hyperagents.api.base import ApiModel, BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.rounds import SCREENING, Series
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.archive.objects import load_run
from hyperagents.archive.store import READS_AT_ONCE, Bucket, Store, read, require, required, several
from hyperagents.archive.trials import list_trials_of
from hyperagents.records.trial import Trial

JUDGED = "judged"
# What no run has used since is carried this many runs, and the newest of it first.
MOST_AGE, MOST_CARRIED = 8, 20_000


class Slot(NamedTuple):
    """Tells apart one agent's trials. `copy` numbers those that agree in all else, so that they stay separate."""

    row: str
    repeat: int
    split: str
    label: str
    copy: int = 0

    @property
    def name(self) -> str:
        return ".".join(map(str, self))

    @classmethod
    def named(cls, name: str) -> "Slot":
        row, repeat, split, label, copy = name.split(".")
        return cls(row, int(repeat), split, label, int(copy))

    def numbered(self, seen: Counter["Slot"]) -> "Slot":
        seen[self] += 1
        return self._replace(copy=seen[self] - 1)


def folder_for(setup: str, round: str) -> str:
    """A child may have been kept for its luck in screening, so those trials serve only screening."""
    return f"{setup}-{round}" if round == SCREENING.name else setup


@dataclass(frozen=True)
class Copy:
    folder: str
    name: str
    age: int

    @property
    def key(self) -> str:
        return layout.reusable(self.folder, self.name, self.age)

    @property
    def place(self) -> str:
        return f"{self.folder}/{self.name}"

    @classmethod
    def at(cls, key: str) -> Self | None:
        """None for a file that is not ours."""
        folder, _, file = key.removeprefix(f"{layout.REUSABLE}/").partition("/")
        name, _, age = file.rpartition(".")
        return cls(folder, name, int(age)) if name and age.isdecimal() else None


class Sources(ApiModel):
    """Stored once the copies are whole."""

    uid: str
    """Of the run that this one continues."""
    names: list[str]
    """By age, starting at 1."""
    commits: list[str]
    """Its agents whose trials were copied at the start."""


async def list_copies(store: Store, folder: str = "") -> list[Copy]:
    return list(filter(None, map(Copy.at, await store.keys(f"{layout.REUSABLE}/{folder}".rstrip("/")))))


async def run_of(store: Store, copy: Copy) -> str:
    """The name of the run that last used it."""
    return (await required(store, layout.REUSABLE_SOURCES, Sources.model_validate_json)).names[copy.age - 1]


async def copy_reusable(source: Bucket, run: EvolutionRun, commits: Iterable[str], target: Bucket) -> None:
    """Copies these agents' trials from `run`, with its controls and what it was given itself."""
    if done := await read(target, layout.REUSABLE_SOURCES, Sources):
        if done.uid == run.metadata.uid:
            return
        await target.delete(await target.keys(layout.REUSABLE))  # `continues` was changed before the run began
    taken, commits = set[str](), list(dict.fromkeys(commits))
    for commit in commits:
        taken |= await copy_trials(source, commit, target)
    judged = {key: Copy(JUDGED, key.rpartition("/")[2], 1) for key in await source.keys(layout.JUDGED)}
    taken.update(each.place for each in judged.values())
    older = sorted((each for each in await list_copies(source) if each.place not in taken), key=lambda each: each.age)
    carried = {each.key: Copy(each.folder, each.name, each.age + 1) for each in older[:MOST_CARRIED]}
    await _copy([(key, each) for key, each in (judged | carried).items() if each.age <= MOST_AGE], source, target)
    earlier = await read(source, layout.REUSABLE_SOURCES, Sources)
    names = [_title(run, source), *(earlier.names if earlier else ())][:MOST_AGE]
    await target.put(layout.REUSABLE_SOURCES, Sources(uid=run.metadata.uid, names=names, commits=commits).encode())


def _title(run: EvolutionRun, archive: Bucket) -> str:
    """On one machine, runs in different folders may have the same name."""
    folder = archive.location.rstrip("/").rpartition("/")[2]
    return run.name if folder == run.name or "://" in archive.location else f"{run.name} in {folder}"


async def copy_for_child(open_source: Callable[[], Bucket], files: str, target: Store) -> None:
    """Copies the trials of the earlier run's agent with these task files, if it had one and is still there."""
    if await target.get(layout.looked_for(files)) is not None:
        return
    with suppress(BadInput, Blocked):  # its archive may have been deleted
        source, sources = open_source(), await read(target, layout.REUSABLE_SOURCES, Sources)
        commit = (await source.get(layout.agent_with(files)) or b"").decode(errors="replace")
        is_new = commit and sources and commit not in sources.commits
        if is_new and sources and (await load_run(source)).metadata.uid == sources.uid:
            await copy_trials(source, commit, target)
    await target.put(layout.looked_for(files), b"")


async def copy_trials(source: Store, commit: str, target: Store) -> set[str]:
    """Returns the places that it fills, and those from which the earlier run itself took these trials."""
    taken = set[str]()
    for series, of_series in groupby(await list_trials_of(source, commit), key=lambda each: each.series):
        stored, seen = [each for each in of_series if each.grading is not None], Counter[Slot]()
        for start in range(0, len(stored), READS_AT_ONCE):
            batch, copies = stored[start : start + READS_AT_ONCE], []
            for each, trial in zip(batch, await several(each.trial(source) for each in batch), strict=True):
                if keys := trial.keys:
                    slot = Slot(keys.row, series.repeat, series.split, keys.label).numbered(seen)
                    copies.append((each.key, copy := Copy(folder_for(keys.setup, series.round), slot.name, 1)))
                    taken.add(copy.place)
                    if (origin := trial.inherited and trial.inherited.place) and origin.startswith(f"{copy.folder}/"):
                        taken.add(origin)
            await _copy(copies, source, target)
    return taken


async def _copy(copies: Sequence[tuple[str, Copy]], source: Store, target: Store) -> None:
    async def copy(key: str, to: Copy) -> None:
        await target.put(to.key, await require(source, key))

    for start in range(0, len(copies), READS_AT_ONCE):
        await several(copy(*each) for each in copies[start : start + READS_AT_ONCE])


class Savings(ApiModel):
    """By position, what the reused trials among some of a series had cost."""

    saved: dict[int, Spend]


async def note_savings(store: Store, series: Series, trials: Mapping[int, Trial]) -> None:
    """A twin's copy of a reused trial would have been free anyway."""
    saved = {n: each.inherited.saved for n, each in trials.items() if each.inherited and not each.reused_from}
    if saved:
        await store.put(layout.savings(series, min(saved), max(saved)), Savings(saved=saved).encode())


async def read_savings(store: Store) -> list[Spend]:
    """What each reused trial had cost. Two Jobs may have noted the same trial."""
    keys = await store.keys(layout.SAVINGS)
    notes = await several(required(store, key, Savings.model_validate_json) for key in keys)
    series = (key.rpartition("/")[0] for key in keys)
    return list({(of, n): e for of, note in zip(series, notes, strict=True) for n, e in note.saved.items()}.values())
