"""What kopf watches, and how, so that trouble in one namespace reaches no other."""

import asyncio
import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import kopf

# `kopf.operator` takes both as arguments, but kopf does not export them. The operator's image pins kopf's version.
from kopf._cogs.structs.references import Insights
from kopf._core.reactor.inventory import ResourceMemories, ResourceMemory

from hyperagents.api.base import RUN_LABEL
from hyperagents.cluster.client import PAGE, REQUEST_SECONDS

WATCH_SECONDS = 240


def configure(settings: kopf.OperatorSettings) -> None:
    settings.scanning.disabled = True  # so that a Role in each namespace is enough
    settings.networking.error_backoffs = _EndlessBackoffs()
    settings.networking.request_timeout = REQUEST_SECONDS
    settings.watching.server_timeout = WATCH_SECONDS
    settings.watching.client_timeout = WATCH_SECONDS + REQUEST_SECONDS
    settings.watching.chunk_size = PAGE
    settings.watching.label_selectors["batch", "v1", "jobs"] = RUN_LABEL
    settings.watching.label_selectors["", "v1", "pods"] = RUN_LABEL
    settings.queueing.idle_timeout = 0.1  # each waiting worker holds a whole object
    settings.persistence.diffbase_storage = _NoDiffBase()


class Watches:
    """The namespaces that kopf watches. The set changes while kopf runs, so adding one restarts no other watch."""

    def __init__(self) -> None:
        self._insights, self._changed = Insights(), asyncio.Event()

    def kopf_arguments(self) -> dict[str, Any]:
        # The pattern matches no namespace. With no pattern, kopf would watch the whole cluster.
        return {"namespaces": ["!*"], "insights": self._insights, "memories": _NoMemories()}

    @contextlib.contextmanager
    def watching(self, namespace: str) -> Iterator[None]:
        names: set[Any] = self._insights.namespaces
        names.add(namespace)
        self._changed.set()
        try:
            yield
        finally:
            names.discard(namespace)
            self._changed.set()

    async def keep_kopf_informed(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            async with self._insights.revised:
                self._insights.revised.notify_all()


class _EndlessBackoffs:
    """When a request runs out of backoffs, kopf exits and ends every watch. So a forbidden watch retries for ever."""

    def __iter__(self) -> Iterator[float]:
        return itertools.chain((1, 2, 5), itertools.repeat(10))


class _NoDiffBase(kopf.DiffBaseStorage):
    """No handler needs a diff. kopf's own storage would copy each object, and parse an annotation that users set."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


class _NoMemories(ResourceMemories):
    """Keeps no objects. kopf forgets an object only when it sees the deletion, so it would keep the objects of a
    namespace that is no longer watched.
    """

    async def recall(self, raw_body: kopf.RawBody, **given: Any) -> ResourceMemory:
        given["ephemeral"] = True
        return await super().recall(raw_body, **given)
