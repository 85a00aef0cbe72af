"""One replica of the operator between kopf's startup and cleanup. It leads or stands by, and says if it is ready."""

import asyncio
import logging

from aiohttp import web
from prometheus_client import REGISTRY

from hyperagents.cluster import metrics
from hyperagents.cluster.client import Client
from hyperagents.cluster.controller import Controller
from hyperagents.cluster.leader import Lease
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.cluster.watches import Watches

READINESS_PORT = 8081  # kopf's own endpoint serves one path, which is for liveness
log = logging.getLogger(__name__)


class Replica:
    def __init__(self, client: Client, settings: OperatorSettings, identity: str) -> None:
        self.watches = Watches()
        self.controller = Controller(client, settings, self.watches)
        self.lease = Lease(client, settings.namespaces[0], identity)
        self.has_failed = asyncio.Event()

    async def start(self) -> None:
        app = web.Application()
        app.add_routes([web.get("/readyz", self._answer_readiness)])
        await (runner := web.AppRunner(app, access_log=None)).setup()
        await web.TCPSite(runner, port=READINESS_PORT).start()
        REGISTRY.register(metrics.Operator(self.controller, self.lease))
        REGISTRY.register(metrics.Runs(self.controller))
        self._working = asyncio.create_task(self._work())

    async def stop(self) -> None:
        """Stops every pass, and then releases the Lease."""
        self._working.cancel()
        await asyncio.wait([self._working])

    async def _work(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.watches.keep_kopf_informed())
                tasks.create_task(self.lease.lead(self.controller.serve))
        except Exception:
            log.exception("this replica has failed, and its process ends")
            self.has_failed.set()

    async def _answer_readiness(self, _: web.Request) -> web.Response:
        return web.Response(status=200 if self.lease.is_standing_by or self.controller.is_working else 503)
