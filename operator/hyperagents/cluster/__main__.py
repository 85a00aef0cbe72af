"""The operator's process: its probes, its metrics, and the controller for as long as this replica leads."""

import asyncio
import contextlib
import json
import os
import signal

from hyperagents.runtime.startup import importing

with importing():
    from aiohttp import web
    from prometheus_client import REGISTRY, start_http_server

    from hyperagents.api.errors import parse
    from hyperagents.cluster import metrics
    from hyperagents.cluster.client import Client
    from hyperagents.cluster.controller import Controller
    from hyperagents.cluster.leader import Lease
    from hyperagents.cluster.settings import OperatorSettings
    from hyperagents.runtime.logs import log_as_json
    from hyperagents.runtime.settings import METRICS_PORT, SETTINGS_VARIABLE

PROBE_PORT = 8080


async def serve_probes(controller: Controller, lease: Lease) -> None:
    async def is_alive(_: web.Request) -> web.Response:
        return web.Response()

    async def is_ready(_: web.Request) -> web.Response:
        return web.Response(status=200 if lease.is_standing_by or controller.is_working else 503)

    app = web.Application()
    app.add_routes([web.get("/healthz", is_alive), web.get("/readyz", is_ready)])
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, port=PROBE_PORT).start()


async def main() -> None:
    settings = parse(OperatorSettings, json.loads(os.environ[SETTINGS_VARIABLE]))
    async with Client() as client:
        controller, lease = Controller(client, settings), Lease(client, settings.namespaces[0], os.environ["POD_NAME"])
        REGISTRY.register(metrics.Operator(controller, lease))
        REGISTRY.register(metrics.Runs(controller))
        start_http_server(METRICS_PORT)
        await serve_probes(controller, lease)
        leading = asyncio.create_task(lease.lead(controller.serve))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, leading.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await leading
    os._exit(0)  # a request to the store may still hold a thread


log_as_json()
asyncio.run(main())
