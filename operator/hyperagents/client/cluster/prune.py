"""Finds and deletes a namespace's old archives."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from hyperagents.api.base import GROUP, BadInput, Json
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket
from hyperagents.client.blocking import run_blocking
from hyperagents.client.cluster.kubectl import Kubectl

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True)
class OldArchive:
    location: str
    last_written: datetime
    size: int


def parse_age(text: str) -> timedelta:
    if not (age := re.fullmatch(r"(\d{1,4})([smhdw])", text.strip())):
        raise BadInput(
            f"--older-than: {text!r} is not an age; write up to four digits and a unit, as in 12h, 30d or 8w"
        )
    return timedelta(**{UNITS[age[2]]: int(age[1])})


@dataclass(frozen=True)
class Archives:
    home: str
    open: Callable[[str], Bucket]
    runs: Callable[[], list[Json]]
    """The namespace's runs, as they are now."""

    def older_than(self, age: timedelta) -> list[OldArchive]:
        """The archives that no run uses or refers to, and in which nothing was written for `age`."""
        locations = {f"{self.home}/{folder}" for folder in run_blocking(self.open(self.home).folders())}
        found = []
        for location in sorted(locations - self._in_use()):
            entries = run_blocking(self.open(location).entries())
            if any(entry["path"] == layout.FORMAT for entry in entries):  # any other folder is no archive
                newest = max(entry["last_modified"] for entry in entries)
                found.append(OldArchive(location, newest, sum(entry["size"] for entry in entries)))
        return [archive for archive in found if datetime.now(UTC) - archive.last_written >= age]

    def delete(self, archive: OldArchive) -> bool:
        """Deletes the archive. Returns False instead if a run has started to use it since it was listed."""
        if archive.location in self._in_use():
            return False
        bucket = self.open(archive.location)
        # The marker goes last, so that an archive whose deletion was cut short is found again.
        run_blocking(bucket.delete([key for key in run_blocking(bucket.keys("")) if key != layout.FORMAT]))
        run_blocking(bucket.delete([layout.FORMAT]))
        return True

    def _in_use(self) -> set[str]:
        return set(_named_archives([_without_predecessor(run) for run in self.runs()]))


def _without_predecessor(run: Json) -> Json:
    """A successor that has begun has copied all that it needs of the earlier archive."""
    has_begun = run.get("status", {}).get("prepared")
    return run | {"spec": run.get("spec", {}) | {"continues": None}} if has_begun else run


def _named_archives(value: object) -> Iterator[str]:
    """Reads plain JSON, so that the archives of a run that this release cannot parse are still kept."""
    if isinstance(value, list):
        for each in value:
            yield from _named_archives(each)
    elif isinstance(value, dict):
        yield from (str(value[field]).rstrip("/") for field in ("archive", "resumeFrom") if field in value)
        yield from _named_archives(list(value.values()))


@contextlib.contextmanager
def archives_of(namespace: str | None) -> Iterator[Archives]:
    kubectl = Kubectl(namespace)
    with kubectl.store() as open_bucket:
        yield Archives(kubectl.home(), open_bucket, lambda: kubectl.get(f"evolutionruns.{GROUP}")["items"])
