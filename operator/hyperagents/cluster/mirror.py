"""Keeps one namespace's cache current, by watches and by lists. A watch that is silent only slows runs down."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable

from hyperagents.api.base import RUN_LABEL
from hyperagents.cluster.cache import API_VERSIONS, RUNS_OWN_KINDS, Cache
from hyperagents.cluster.client import ApiError, Client, path_of
from hyperagents.cluster.namespaces import provide
from hyperagents.cluster.settings import OperatorSettings

RESYNC_SECONDS = 40
# Spend, pauses before a retry and slow starts change with no event.
TICK_SECONDS = 3
log = logging.getLogger(__name__)


class Flooded(Exception):
    """The namespace has more objects than the operator will hold in memory for it."""


class Mirror:
    def __init__(self, client: Client, cache: Cache, settings: OperatorSettings, namespace: str) -> None:
        self._client, self._cache, self._settings, self._namespace = client, cache, settings, namespace
        self._most_objects = settings.ceilings.of(namespace).objects
        self._listed_at = -math.inf
        self.listed = asyncio.Event()

    @property
    def is_current(self) -> bool:
        return time.monotonic() - self._listed_at < 3 * RESYNC_SECONDS

    async def follow(self, after_listing: Callable[[], Awaitable[None]]) -> None:
        """Ends only with Flooded, or with ApiError once the namespace is closed to the operator."""
        while True:
            try:
                await self._watch_all(await self._list_all(are_watched=True), after_listing)
            except ApiError as error:
                if error.status in (403, 404):
                    raise
                log.warning("%s is listed again: %s", self._namespace, error)
                await asyncio.sleep(TICK_SECONDS)

    async def _watch_all(self, versions: dict[str, int], after_listing: Callable[[], Awaitable[None]]) -> None:
        watches = [asyncio.create_task(self._watch(kind, version)) for kind, version in versions.items()]
        try:
            while True:
                await after_listing()
                is_due = False
                while not is_due:
                    for ended in (await asyncio.wait(watches, timeout=1))[0]:
                        ended.result()
                    is_due = self._cache.watch_is_silent or time.monotonic() - self._listed_at > RESYNC_SECONDS
                await self._list_all(are_watched=False)
        finally:
            for watch in watches:
                watch.cancel()
            await asyncio.gather(*watches, return_exceptions=True)

    async def _watch(self, kind: str, version: int) -> None:
        async for type, body in self._client.watch(*self._selection(kind), version):
            self._cache.take_event(kind, body, deleted=type == "DELETED")
            self._check_size()
            await asyncio.sleep(0)  # a burst of events must not hold up other namespaces

    async def _list_all(self, *, are_watched: bool) -> dict[str, int]:
        """Returns each list's version. `are_watched` if the watches begin there, and so will not repeat the lists."""
        await provide(self._client, self._settings, self._namespace)
        versions: dict[str, int] = {}
        for kind in API_VERSIONS:
            present = set[str]()
            async for bodies, version in self._client.pages(*self._selection(kind)):
                versions[kind] = version
                for body in bodies:
                    present.add(body["metadata"]["uid"])
                    if are_watched:
                        self._cache.take_event(kind, body, deleted=False)
                    else:
                        self._cache.put(kind, body)
                self._check_size()
            self._cache.keep_only(self._namespace, kind, present, versions[kind])
        self._listed_at = time.monotonic()
        self.listed.set()
        return versions

    def _selection(self, kind: str) -> tuple[str, str]:
        return path_of(API_VERSIONS[kind], kind, self._namespace), RUN_LABEL if kind in RUNS_OWN_KINDS else ""

    def _check_size(self) -> None:
        if self._most_objects and self._cache.size > self._most_objects:
            raise Flooded(
                f"this namespace has over {self._most_objects:,} objects of runs, so none of its runs goes on; "
                "delete finished runs, or have the chart's ceilings.namespace.objects raised"
            )
