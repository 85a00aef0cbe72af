"""The gateway's HTTP interface. Only workers hold its token."""

import asyncio
import contextlib
import hmac
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable

from aiohttp import web

from hyperagents.api.progress import Blocked
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Store, require
from hyperagents.archive.tree import BadTree, check_path
from hyperagents.gateway import pricing, protocol
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.metrics import RoleMetrics
from hyperagents.gateway.provider import Caller, Credentials, Provider
from hyperagents.gateway.request import Rejected

MOST_BODY_BYTES = 2**30
UPKEEP_SECONDS = 2
log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, store: Store, ledger: Ledger, token: str, credentials: Credentials) -> None:
        self._store, self._ledger, self._token, self._credentials = store, ledger, token, credentials
        self._providers: dict[str, Provider] = {}
        self._instance = secrets.token_hex(8)
        self._reloading = asyncio.Lock()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=MOST_BODY_BYTES)
        app.router.add_get(protocol.HEALTH, self._health)
        app.router.add_post(protocol.CHECK, self._check)
        app.router.add_post(protocol.SETTLE, self._settle)
        app.router.add_post(protocol.MODEL, self._call)
        app.router.add_get(protocol.KEYS, self._keys)
        app.router.add_get(protocol.ARCHIVE, self._get)
        app.router.add_put(protocol.ARCHIVE, self._put)
        return app

    async def reload(self) -> None:
        async with self._reloading:
            run = await _read_run(self._store)
            self._ledger.budget = run.spec.budget
            for role, model in run.spec.models.items():
                if role not in self._providers or self._providers[role].model != model:
                    metrics = RoleMetrics(run, role, self._ledger)
                    self._providers[role] = Provider(role, model, self._credentials, self._ledger, metrics)

    async def keep_up(self) -> None:
        """Shows spend as it happens, and takes up a changed budget in mid-Job."""
        while True:
            await asyncio.sleep(UPKEEP_SECONDS)
            try:
                await self._ledger.flush()
                await self.reload()
            except Blocked as blocked:
                log.warning("%s", blocked)

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if request.path != protocol.HEALTH and not hmac.compare_digest(given, f"Bearer {self._token}".encode()):
            raise web.HTTPUnauthorized
        try:
            return await handler(request)
        except Blocked as blocked:
            return web.Response(status=protocol.BLOCKED, body=blocked.problem.encode())
        except Rejected as error:
            return web.Response(status=400, body=protocol.error_body(str(error), error.code))

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response(text=self._instance)

    async def _check(self, _: web.Request) -> web.Response:
        await self.reload()
        for provider in list(self._providers.values()):
            await provider.check()
        prices = {role: pricing.price(provider.model, highest=True) for role, provider in self._providers.items()}
        return web.json_response({role: price.wire() for role, price in prices.items() if price})

    async def _settle(self, _: web.Request) -> web.Response:
        await self._ledger.flush()
        return web.Response()

    async def _call(self, request: web.Request) -> web.Response:
        if not (provider := self._providers.get(role := request.match_info["role"])):
            raise Rejected(f"the run has no model {role!r}; add spec.models.{role}")
        caller = Caller(protocol.AFTER_SEARCH in request.query, lambda: request.transport is None)
        reply, cost = await provider.call(await request.read(), caller)
        return web.json_response(reply, headers={protocol.COST_HEADER: cost.model_dump_json()})

    async def _keys(self, request: web.Request) -> web.Response:
        return web.json_response(await self._store.keys(_key(request)))

    async def _get(self, request: web.Request) -> web.Response:
        data = await self._store.get(_key(request))
        return web.Response(status=404) if data is None else web.Response(body=data)

    async def _put(self, request: web.Request) -> web.Response:
        if not (key := _key(request)).startswith(layout.WORKER_WRITABLE):
            raise web.HTTPForbidden
        await self._store.put(key, await request.read())
        return web.Response()


def _key(request: web.Request) -> str:
    try:
        check_path(key := request.query.get("key", ""))
    except BadTree:
        raise web.HTTPForbidden from None
    return key


async def _read_run(store: Store) -> EvolutionRun:
    return EvolutionRun.model_validate_json(await require(store, layout.RUN))


@contextlib.asynccontextmanager
async def serving(
    store: Store, token: str, credentials: Credentials, host: str | None, port: int, grace_seconds: float
) -> AsyncIterator[int]:
    """Yields the port. On leaving, open calls get `grace_seconds` to settle at their true cost."""
    ledger = await Ledger.open(store, (await _read_run(store)).spec.budget)
    gateway = Gateway(store, ledger, token, credentials)
    await gateway.reload()
    runner = web.AppRunner(gateway.application(), access_log=None, shutdown_timeout=grace_seconds)
    await runner.setup()
    await web.TCPSite(runner, host, port, backlog=1024).start()
    upkeep = asyncio.create_task(gateway.keep_up())
    try:
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
        upkeep.cancel()
        await ledger.flush()
