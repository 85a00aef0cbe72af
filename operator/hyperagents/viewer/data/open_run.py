"""A run that is kept open and read again as it goes on, for a server that answers many small requests."""

import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from typing import Any, TypeVar

from hyperagents.api.progress import Blocked
from hyperagents.archive.cached_bucket import CachedBucket
from hyperagents.archive.objects import load_objects
from hyperagents.archive.store import Bucket
from hyperagents.client.blocking import run_blocking
from hyperagents.client.cost import Cost, load_cost
from hyperagents.client.line import RunInLine, load_line
from hyperagents.client.locate import InArchive, RunLocation
from hyperagents.client.run import Run, damage_as_bad_input, load_from
from hyperagents.viewer.data.documents import Documents

T = TypeVar("T")
LEAST_PAUSE_SECONDS = 1
# A large run takes long to read, and is read less often. One that has ended seldom changes.
PAUSE_IN_READS, PAUSE_IN_READS_WHEN_OVER = 2, 20


class OpenRun:
    """Threads may share it."""

    def __init__(self, location: RunLocation) -> None:
        self._location = location
        self._records = CachedBucket(location.location) if isinstance(location, InArchive) else None
        self._run = self._load()
        self._documents = Documents(self._run.objects)
        self._next_read = time.monotonic() + LEAST_PAUSE_SECONDS
        self._reading, self._opening = threading.Lock(), threading.Lock()
        # A cluster's store is behind a port-forward, which takes too long to start for each request.
        self._held = ExitStack()
        self._bucket: Bucket | None = None

    @property
    def run(self) -> Run:
        """As last read."""
        return self._run

    def refresh(self, *, at_once: bool = False) -> Run:
        """Reads the run again when a read is due. Returns the same object as long as nothing has changed."""
        with self._reading:
            if at_once or time.monotonic() >= self._next_read:
                began = time.monotonic()
                run = self._load()
                if run.objects != self._run.objects:
                    self._run, self._documents = run, Documents(run.objects, self._documents.score_reader)
                reads = PAUSE_IN_READS_WHEN_OVER if run.objects.run.is_over else PAUSE_IN_READS
                self._next_read = time.monotonic() + max(LEAST_PAUSE_SECONDS, reads * (time.monotonic() - began))
            return self._run

    def document(self, path: str, *, with_test: bool) -> Any:
        return self._read(lambda bucket: self._documents.read(bucket, path, with_test=with_test))

    def cost(self) -> Cost:
        return self._read(lambda bucket: load_cost(self._run.objects, bucket))

    def line(self) -> list[RunInLine]:
        return self._read(lambda bucket: load_line(self._run.objects, bucket))

    def close(self) -> None:
        with self._opening:
            self._bucket = None
            self._held.close()

    def _load(self) -> Run:
        if not self._records:
            return load_from(self._location)
        with damage_as_bad_input():
            return Run(run_blocking(load_objects(self._records)), self._location)

    def _read(self, reader: Callable[[Bucket], Coroutine[Any, Any, T]]) -> T:
        with self._opening:
            if not self._bucket:
                self._bucket = self._held.enter_context(self._location.archive(self._run.objects.run))
            bucket = self._bucket
        try:
            with damage_as_bad_input():
                return run_blocking(reader(bucket))
        except Blocked:  # the port-forward may have ended, so the next request starts another
            self.close()
            raise
