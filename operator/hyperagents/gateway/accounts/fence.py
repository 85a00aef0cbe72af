"""Lets only the newest worker on a piece of work make calls and write to the archive.

Two workers can exist at once: the operator may give up a Job whose Pod still runs on an unreachable node, and
Kubernetes may start a Job twice.
"""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

from hyperagents.archive import layout
from hyperagents.archive.store import Store, read
from hyperagents.records.orders import Holder


@dataclass(frozen=True)
class Attempt:
    work: str
    holder: Holder

    @classmethod
    def of(cls, job: str, worker: str) -> "Attempt":
        """A Job's name is the name of its work, followed by the number of the attempt."""
        work, _, number = job.rpartition("-")
        return cls(work, Holder(attempt=int(number), worker=worker))


class Fence:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._holders: dict[str, Holder | None] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def begin(self, attempt: Attempt) -> bool:
        """False if a later attempt has begun."""
        async with self._locks[attempt.work]:
            earlier = await self._holder(attempt.work)
            if earlier and earlier.attempt > attempt.holder.attempt:
                return False
            await self._store.put(layout.holder(attempt.work), attempt.holder.encode())
            self._holders[attempt.work] = attempt.holder
            return True

    async def admits(self, attempt: Attempt) -> bool:
        return await self._holder(attempt.work) == attempt.holder

    async def _holder(self, work: str) -> Holder | None:
        if work not in self._holders:
            self._holders.setdefault(work, await read(self._store, layout.holder(work), Holder))
        return self._holders[work]
