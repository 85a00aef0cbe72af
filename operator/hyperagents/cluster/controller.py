"""Serves each namespace by itself, as namespaces come and go."""

import asyncio
import logging
import time

from hyperagents.api.base import Json
from hyperagents.cluster.client import ApiError, Client
from hyperagents.cluster.namespace_watcher import Flooded
from hyperagents.cluster.namespaces import served_namespaces, stop_work
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.cluster.tenant import Tenant
from hyperagents.cluster.watches import Watches

LOOK_SECONDS = 5
# A flooded namespace is checked less often, since each check reads all its objects again.
FLOODED_SECONDS = 60
STUCK_SECONDS = 120
log = logging.getLogger(__name__)


class Controller:
    def __init__(self, client: Client, settings: OperatorSettings, watches: Watches) -> None:
        self._client, self._settings, self._watches = client, settings, watches
        self.tenants: dict[str, Tenant] = {}

    @property
    def is_working(self) -> bool:
        """False if no namespace can be listed, or if passes have been tried for a long time and none has succeeded."""
        tenants, long_ago = list(self.tenants.values()), time.monotonic() - STUCK_SECONDS
        has_tried = any(since < long_ago for tenant in tenants for since in list(tenant.trying_since.values()))
        has_succeeded = any(tenant.last_success > long_ago for tenant in tenants)
        return any(tenant.is_served for tenant in tenants) and (has_succeeded or not has_tried)

    def take_event(self, kind: str, body: Json, *, deleted: bool) -> None:
        if tenant := self.tenants.get(body["metadata"]["namespace"]):
            tenant.watcher.take_event(kind, body, deleted=deleted)

    async def serve(self) -> None:
        tasks: dict[str, asyncio.Task[None]] = {}
        wanted = set(self._settings.namespaces)
        try:
            while True:
                tasks |= {name: asyncio.create_task(self._serve(name)) for name in wanted - tasks.keys()}
                try:
                    wanted = await served_namespaces(self._client, self._settings)
                except ApiError as error:
                    log.warning("cannot list the namespaces: %s", error)
                for name in tasks.keys() - wanted:
                    await self._leave(name, tasks.pop(name))
                await asyncio.sleep(0 if wanted - tasks.keys() else LOOK_SECONDS)
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)
            self.tenants.clear()

    async def _serve(self, namespace: str) -> None:
        said, pause = "", 0
        while True:
            tenant = self.tenants[namespace] = Tenant(self._client, self._settings, namespace)
            await asyncio.sleep(pause)
            try:
                await tenant.serve(self._watches)
            except Exception as error:
                if str(error) != said or tenant.is_served:
                    is_foreseen = isinstance(error, ApiError | Flooded)
                    log.warning("%s is not served for now: %s", namespace, error, exc_info=not is_foreseen)
                said, pause = str(error), FLOODED_SECONDS if isinstance(error, Flooded) else LOOK_SECONDS

    async def _leave(self, namespace: str, serving: asyncio.Task[None]) -> None:
        serving.cancel()
        await asyncio.wait([serving])
        self.tenants.pop(namespace, None)
        try:
            await stop_work(self._client, namespace)
        except ApiError as error:
            log.warning("%s has left, and its Jobs and gateways cannot be stopped: %s", namespace, error)
