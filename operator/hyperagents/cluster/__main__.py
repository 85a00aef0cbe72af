"""The operator's process. kopf supplies the watches, liveness and shutdown; its handlers only feed the cache."""

import asyncio
import json
import logging
import os
import time
from typing import Any

from hyperagents.runtime.startup import importing

with importing():
    import kopf
    from prometheus_client import REGISTRY, start_http_server

    from hyperagents.api.base import RUN_LABEL
    from hyperagents.api.errors import parse
    from hyperagents.cluster import metrics
    from hyperagents.cluster.cache import API_VERSIONS, OUR_KINDS
    from hyperagents.cluster.client import PAGE, Client
    from hyperagents.cluster.controller import RESYNC_SECONDS, Controller
    from hyperagents.cluster.settings import OperatorSettings
    from hyperagents.runtime.settings import METRICS_PORT, SETTINGS_VARIABLE

LIVENESS = "http://0.0.0.0:8080/healthz"


def register(controller: Controller, settings: kopf.OperatorSettings) -> None:
    def watch(kind: str, group: str, version: str) -> None:
        @kopf.on.event(group, version, f"{kind.lower()}s", id=kind)
        async def feed(event: kopf.RawEvent, **_: Any) -> None:
            controller.cache.take_event(kind, dict(event["object"]), deleted=event["type"] == "DELETED")

        if kind not in OUR_KINDS:
            settings.watching.label_selectors[group, version, f"{kind.lower()}s"] = RUN_LABEL

    for kind, api_version in API_VERSIONS.items():
        group, _, version = api_version.rpartition("/")
        watch(kind, group, version)

    @kopf.on.probe()
    async def seconds_since_resync(**_: Any) -> int:
        if (age := int(time.monotonic() - controller.last_resync)) > 10 * RESYNC_SECONDS:
            raise kopf.PermanentError(f"no resync for {age} s")
        return age


async def main() -> None:
    ours = parse(OperatorSettings, json.loads(os.environ[SETTINGS_VARIABLE]))
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # so that a Role is enough
    settings.posting.enabled = False
    settings.watching.server_timeout, settings.watching.client_timeout = 240, 270
    settings.watching.chunk_size = PAGE
    settings.queueing.idle_timeout = 0.1  # until then kopf keeps a task and the whole body for each object
    settings.networking.request_timeout = 30
    async with Client() as client, asyncio.TaskGroup() as tasks:
        controller = Controller(client, ours)
        register(controller, settings)
        REGISTRY.register(metrics.Runs(controller.cache))
        start_http_server(METRICS_PORT)
        resync = tasks.create_task(controller.resync_for_ever())
        await kopf.operator(settings=settings, standalone=True, namespaces=ours.namespaces, liveness_endpoint=LIVENESS)
        resync.cancel()


kopf.configure(log_format=kopf.LogFormat.JSON)
for chatty in ("kopf.objects", "kopf.activities", "aiohttp.access"):  # they report each watch event and probe
    logging.getLogger(chatty).setLevel(logging.WARNING)
asyncio.run(main())
