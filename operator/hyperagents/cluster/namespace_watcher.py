"""Keeps one namespace's cache current, from kopf's events and from a periodic list that finds what a watch missed."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable

from hyperagents.api.base import RUN_LABEL, Json
from hyperagents.cluster.cache import API_VERSIONS, RUNS_OWN_KINDS, Cache
from hyperagents.cluster.client import ApiError, Client, path_of
from hyperagents.cluster.namespaces import provide
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.cluster.store_folders import folder_of
from hyperagents.cluster.watches import Watches

RESYNC_SECONDS = 40
# How often runs get a pass without an event. No event marks new spend, the end of a pause, or a slow start.
TICK_SECONDS = 3
log = logging.getLogger(__name__)


class Flooded(Exception):
    """The namespace has more objects than the operator will hold in memory for it."""


class NamespaceWatcher:
    def __init__(self, client: Client, cache: Cache, settings: OperatorSettings, namespace: str) -> None:
        self._client, self._cache, self._settings, self._namespace = client, cache, settings, namespace
        self._most_objects = settings.ceilings.of(namespace).objects
        self._listed_at = -math.inf
        self.listed = asyncio.Event()
        self.folder = ""
        """The namespace's folder in the store, once it is listed."""

    @property
    def is_current(self) -> bool:
        return time.monotonic() - self._listed_at < 3 * RESYNC_SECONDS

    def take_event(self, kind: str, body: Json, *, deleted: bool) -> None:
        if self.listed.is_set() and not self._is_flooded:
            self._cache.take_event(kind, body, deleted=deleted)

    async def follow(self, watches: Watches, after_listing: Callable[[], Awaitable[None]]) -> None:
        """Keeps the cache current. Ends only with Flooded, or with ApiError if the operator loses access."""
        await self._list()  # list before kopf does, since kopf would read every object of a flooded namespace
        with watches.watching(self._namespace):
            while True:
                await after_listing()
                await self._wait_until_a_list_is_due()
                await self._list()

    async def _wait_until_a_list_is_due(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._refuse_a_flood()
            if self._cache.watch_is_silent or time.monotonic() - self._listed_at > RESYNC_SECONDS:
                return

    async def _list(self) -> None:
        while True:
            try:
                await self._provide()
                for kind in API_VERSIONS:
                    await self._list_kind(kind)
                break
            except ApiError as error:
                if error.status in (403, 404):
                    raise
                log.warning("%s is listed again: %s", self._namespace, error)
                await asyncio.sleep(TICK_SECONDS)
        self._listed_at = time.monotonic()
        self.listed.set()

    async def _provide(self) -> None:
        folder = await folder_of(self._client, self._settings, self._namespace)
        if self.folder not in ("", folder):
            raise ApiError(404, "it was deleted, and another namespace has its name")
        self.folder = folder
        await provide(self._client, self._settings, self._namespace, folder)

    async def _list_kind(self, kind: str) -> None:
        path, selector = path_of(API_VERSIONS[kind], kind, self._namespace), RUN_LABEL if kind in RUNS_OWN_KINDS else ""
        present, listed_at = set[str](), 0
        async for bodies, version in self._client.pages(path, selector):
            listed_at = version
            for body in bodies:
                present.add(body["metadata"]["uid"])
                if self.listed.is_set():
                    self._cache.put(kind, body)
                else:  # no watch has begun, so none can have missed this
                    self._cache.take_event(kind, body, deleted=False)
            self._refuse_a_flood()
        self._cache.keep_only(self._namespace, kind, present, listed_at)

    @property
    def _is_flooded(self) -> bool:
        return bool(self._most_objects and self._cache.size > self._most_objects)

    def _refuse_a_flood(self) -> None:
        if self._is_flooded:
            raise Flooded(
                f"this namespace has over {self._most_objects:,} objects of runs, so none of its runs goes on; "
                "delete finished runs, or have the chart's ceilings.namespace.objects raised"
            )
