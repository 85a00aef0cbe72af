"""Stores trials, and answers queries over them.

A record is two lines of JSON: the Trial, and its Trace. A record is never changed. Grading adds a new record beside the
ungraded one, and each change of the grader adds another.
"""

import json
from collections.abc import Container, Iterable
from dataclasses import dataclass

from pydantic_core import PydanticSerializationError

from hyperagents.api.base import SPLITS, Json
from hyperagents.api.rounds import Series
from hyperagents.archive import format1, layout
from hyperagents.archive.store import Damaged, Store, required, several
from hyperagents.records.trial import Trace, Trial, TrialRecord

# Enough for the first line of nearly every record.
HEAD_BYTES = 2**15


def encode(record: TrialRecord) -> bytes:
    try:
        trace = record.trace.encode()
    except PydanticSerializationError:  # a domain's `attempt` returned what JSON cannot hold, so only its grade is kept
        trace = record.trace.but(has_answer=False, answer=None).encode()
    return record.trial.encode() + b"\n" + trace + b"\n"


def decode(data: bytes) -> TrialRecord:
    head, _, rest = data.partition(b"\n")
    return TrialRecord(Trial.model_validate_json(head), Trace.model_validate_json(rest))


@dataclass(frozen=True)
class StoredTrial:
    series: Series
    position: int
    grading: int | None
    key: str

    async def trial(self, store: Store) -> Trial:
        if self.key.startswith(format1.ROOT):
            return await format1.read_trial(store, self.series, self.key)
        if b"\n" not in (start := await store.get(self.key, HEAD_BYTES) or b""):
            return (await self.record(store)).trial
        try:
            return Trial.model_validate_json(start.partition(b"\n")[0])
        except ValueError:
            raise Damaged(self.key) from None

    async def record(self, store: Store) -> TrialRecord:
        if self.key.startswith(format1.ROOT):
            return TrialRecord(await self.trial(store), await format1.read_trace(store, self.series, self.position))
        return await required(store, self.key, decode)


async def list_trials(store: Store, series: Series | None = None) -> list[StoredTrial]:
    """Each trial's latest record, in order: of one series, or of the whole run."""
    prefixes = (format1.prefix(series), layout.series(series)) if series else (format1.ROOT, layout.TRIALS)
    return await _latest_under(store, prefixes)


async def list_trials_of(store: Store, commit: str) -> list[StoredTrial]:
    """Those of one agent and of the controls that stood in for it, without any of format 1."""
    return await _latest_under(store, [f"{layout.TRIALS}/{commit}"])


async def _latest_under(store: Store, prefixes: Iterable[str]) -> list[StoredTrial]:
    found = [stored for prefix in prefixes for key in await store.keys(prefix) if (stored := _stored_at(key))]
    found.sort(key=lambda each: -1 if each.grading is None else each.grading)
    latest = {(each.series, each.position): each for each in found}
    return sorted(latest.values(), key=lambda each: (layout.series(each.series), each.position))


def _stored_at(key: str) -> StoredTrial | None:
    """The trial stored at this key. None for a report, a transcript of format 1, or an unknown file."""
    parts = key.split("/")
    if len(parts) != 6 or parts[4] not in SPLITS or not parts[5].partition(".")[0].isdecimal():
        return None
    named = (format1 if parts[0] == format1.ROOT else layout).position_and_grading(key)
    round, _, repeat = parts[2].partition(".")
    if not named or (repeat and not repeat.isdecimal()):
        return None
    return StoredTrial(Series(parts[1], round, parts[3], parts[4], int(repeat or 0)), named[0], named[1], key)


async def load_trials(store: Store, series: Series, among: Container[int] | None = None) -> dict[int, Trial]:
    """The trials of a series by position, whether graded or not."""
    stored = [each for each in await list_trials(store, series) if among is None or each.position in among]
    trials = await several(each.trial(store) for each in stored)
    return {each.position: trial for each, trial in zip(stored, trials, strict=True)}


async def load_graded(store: Store, series: Series, among: Container[int] | None = None) -> dict[int, Trial]:
    trials = await load_trials(store, series, among)
    return {position: trial for position, trial in trials.items() if trial.grading is not None}


async def require_graded(store: Store, series: Series, positions: range) -> list[Trial]:
    trials = await load_graded(store, series, positions)
    if missing := [position for position in positions if position not in trials]:
        what = f"{len(missing):,} of the {len(positions):,} {series.split} results of {series.domain}"
        raise Damaged(layout.series(series), f"lacks {what}, which are missing from the archive")
    return list(trials.values())


async def load_report(store: Store, series: Series) -> Json:
    """The domain's own figures, from the last Evaluation that finished in this series."""
    if keys := await store.keys(layout.reports(series)):
        return dict(await required(store, keys[-1], json.loads))
    return await format1.read_report(store, series)
