"""The gateway's HTTP interface. Only workers hold its token."""

import asyncio
import contextlib
import hmac
import json
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from weakref import WeakValueDictionary

from aiohttp import web

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.store import Store, required
from hyperagents.archive.tree import BadTree, check_path
from hyperagents.gateway import protocol
from hyperagents.gateway.accounts.allowance import limits_in_force
from hyperagents.gateway.accounts.fence import Attempt, Fence
from hyperagents.gateway.accounts.open_accounts import Accounts
from hyperagents.gateway.accounts.roster import Roster
from hyperagents.gateway.caller import Caller
from hyperagents.gateway.credentials import ReadSecret
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.notices import NoticeBoard
from hyperagents.gateway.outbox import ReplyLost
from hyperagents.gateway.providers import pricing
from hyperagents.gateway.providers.models import Credentials
from hyperagents.gateway.services.tunnel import serve_tunnel

MOST_BODY_BYTES = 2**30
UPKEEP_SECONDS = 2
log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, store: Store, ledger: Ledger, notices: NoticeBoard, token: str, roster: Roster) -> None:
        self._store, self._ledger, self._notices, self._token, self._roster = store, ledger, notices, token, roster
        self._accounts, self._fence = Accounts(token, roster, ledger, store), Fence(store)
        self._instance = secrets.token_hex(8)
        self._reloading = asyncio.Lock()
        self._spec: RunSpec
        self._writing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=MOST_BODY_BYTES)
        app.router.add_get(protocol.HEALTH, self._health)
        app.router.add_post(protocol.ATTEMPT, self._begin)
        app.router.add_post(protocol.CHECK, self._check)
        app.router.add_post(protocol.PROBE, self._probe)
        app.router.add_post(protocol.ACCOUNTS, self._open_account)
        app.router.add_delete(protocol.ACCOUNTS, self._close_account)
        app.router.add_post(protocol.CALL, self._call)
        app.router.add_get(protocol.TUNNEL, self._tunnel)
        app.router.add_put(protocol.NOTICES, self._say)
        app.router.add_delete(protocol.NOTICES, self._withdraw)
        app.router.add_post(protocol.SETTLE, self._settle)
        app.router.add_post(protocol.OUTLOOK, self._outlook)
        app.router.add_get(protocol.LISTING, self._list)
        app.router.add_get(protocol.ARCHIVE, self._get)
        app.router.add_put(protocol.ARCHIVE, self._put)
        app.router.add_put(protocol.TRIALS, self._put_trial)
        return app

    async def reload(self) -> None:
        async with self._reloading:
            run = await _read_run(self._store)
            self._spec, self._ledger.budget = run.spec, run.spec.budget
            self._roster.take_up(run)

    async def flush(self) -> None:
        await self._ledger.flush()
        await self._notices.flush()

    async def keep_up(self) -> None:
        """Regularly stores the spend and notices, and reloads the spec, so that a new budget applies during a Job."""
        while True:
            await asyncio.sleep(UPKEEP_SECONDS)
            try:
                await self.flush()
                await self.reload()
            except Blocked as blocked:
                log.warning("%s", blocked)

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if request.path == protocol.HEALTH:
            return await handler(request)
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, f"Bearer {self._token}".encode()):
            raise web.HTTPUnauthorized
        try:
            await request.read()  # first, or a slow upload could outlast the check below
            if request.path != protocol.ATTEMPT and not await self._fence.admits(_attempt(request)):
                return web.Response(status=protocol.SUPERSEDED)
            return await handler(request)
        except Blocked as blocked:
            return web.Response(status=protocol.BLOCKED, body=blocked.problem.encode())

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response(text=self._instance)

    async def _begin(self, request: web.Request) -> web.Response:
        if not await self._fence.begin(attempt := _attempt(request)):
            return web.Response(status=protocol.SUPERSEDED)
        await self._accounts.close_all(attempt.work)
        return web.Response()

    async def _check(self, request: web.Request) -> web.Response:
        await self.reload()
        for provider in (
            *self._roster.providers.values(),
            *map(self._roster.provider, request.query.getall("role", [])),
        ):
            await provider.check()
            provider.access()
        for door in self._roster.services.values():
            door.headers()
        return web.Response()

    async def _probe(self, request: web.Request) -> web.Response:
        """Probes models.

        A preflight accepts any earlier success, and leaves an exhausted budget for real calls to report.
        """
        query, roster = request.query, self._roster
        is_preflight, after_search = "preflight" in query, "after-search" in query
        for door in roster.services.values() if "extras" in query else ():
            await door.require_up(Caller("", "", "probe", after_search), time.monotonic())
        try:
            for role in dict.fromkeys([query["role"], *(roster.listed if "extras" in query else ())]):
                await roster.provider(role).require_answers(
                    tools="tools" in query, after_search=after_search, asked_at=0 if is_preflight else time.monotonic()
                )
            if "images" in query:
                await roster.provider(query["role"]).require_vision(after_search=after_search)
        except Blocked as blocked:
            if not (is_preflight and blocked.problem.reason is Reason.OUT_OF_BUDGET):
                raise
        return web.Response()

    async def _open_account(self, request: web.Request) -> web.Response:
        terms = protocol.AccountRequest.model_validate_json(await request.read())
        return web.Response(text=await self._accounts.open(terms, _attempt(request)))

    async def _close_account(self, request: web.Request) -> web.Response:
        statement = await self._accounts.close(request.query["key"], _attempt(request))
        return web.Response(body=statement.encode()) if statement else web.Response(status=protocol.UNKNOWN_KEY)

    async def _call(self, request: web.Request) -> web.StreamResponse:
        query = request.query
        if not (account := self._accounts.find(query["key"], _attempt(request))):
            return web.Response(status=protocol.UNKNOWN_KEY)
        received = int(query["received"]) if "received" in query else None
        asked = protocol.unpack_request(await request.read())
        transport = request.transport  # the account keeps this, so that it need not keep the request and its body
        outbox = account.call(query["id"], asked, received, lambda: bool(transport and not transport.is_closing()))
        try:
            await outbox.begun()
        except ReplyLost:
            return web.Response(status=protocol.LOST)
        headers = {protocol.REPLY_HEADER: json.dumps([outbox.status, outbox.headers])}
        if outbox.is_complete:
            return web.Response(body=bytes(outbox.body[received:]), headers=headers)
        response = web.StreamResponse(headers=headers)
        try:
            await response.prepare(request)
            async for piece in outbox.read(received or 0):
                await response.write(piece)
        except (Blocked, ConnectionError):
            if request.transport:  # the worker asks again, and is told that the rest is lost
                request.transport.abort()
        return response

    async def _tunnel(self, request: web.Request) -> web.StreamResponse:
        return await serve_tunnel(request, self._spec)

    async def _say(self, request: web.Request) -> web.Response:
        self._notices.say(request.query["topic"], (await request.read()).decode())
        await self._notices.flush()
        return web.Response()

    async def _withdraw(self, request: web.Request) -> web.Response:
        self._notices.withdraw(request.query["prefix"])
        return web.Response()

    async def _settle(self, _: web.Request) -> web.Response:
        await self.flush()
        return web.Response()

    async def _outlook(self, request: web.Request) -> web.Response:
        await self.reload()
        terms, providers = protocol.AccountRequest.model_validate_json(await request.read()), self._roster.providers
        for provider in providers.values():
            await provider.check()
        budget, spent = self._ledger.budget, self._ledger.spent
        share = 1 if terms.after_search else 1 - budget.verdict_share
        outlook = protocol.Outlook(
            window=await self._roster.provider(terms.role).window(),
            prices={role: price for role, each in providers.items() if (price := pricing.price(each.model))},
            limits=limits_in_force(terms, budget),
            usd_left=budget.usd and max(0, budget.usd * share - spent.usd),
            tokens_left=budget.tokens and max(0, int(budget.tokens * share) - spent.tokens),
        )
        return web.Response(body=outlook.encode())

    async def _list(self, request: web.Request) -> web.Response:
        return web.json_response(await self._store.keys(_archive_key(request)))

    async def _get(self, request: web.Request) -> web.Response:
        data = await self._store.get(_archive_key(request), int(request.query.get("bytes", 0)) or None)
        return web.Response(status=404) if data is None else web.Response(body=data)

    async def _put(self, request: web.Request) -> web.Response:
        await self._store.put(_archive_key(request, *layout.WORKER_WRITABLE), await request.read())
        return web.Response()

    async def _put_trial(self, request: web.Request) -> web.Response:
        """Stores a trial, unless one is already stored at that key. In that case, replies with the stored one."""
        key = _archive_key(request, f"{layout.TRIALS}/")
        async with self._writing.setdefault(key, asyncio.Lock()):
            if (standing := await self._store.get(key)) is None:
                await self._store.put(key, await request.read())
        return web.Response(body=standing or b"")


def _attempt(request: web.Request) -> Attempt:
    try:
        return Attempt.of(request.headers[protocol.JOB_HEADER], request.headers[protocol.WORKER_HEADER])
    except (KeyError, ValueError):
        raise web.HTTPUnauthorized from None  # a worker of an earlier release; its Job is tried again


def _archive_key(request: web.Request, *folders: str) -> str:
    try:
        check_path(key := request.query.get("key", ""))
    except BadTree:
        raise web.HTTPForbidden from None
    if folders and not key.startswith(folders):
        raise web.HTTPForbidden
    return key


async def _read_run(store: Store) -> EvolutionRun:
    return await required(store, layout.RUN, EvolutionRun.model_validate_json)


@contextlib.asynccontextmanager
async def serving(
    store: Store,
    token: str,
    credentials: Credentials,
    host: str | None,
    port: int,
    grace_seconds: float,
    read_secret: ReadSecret = lambda _: {},
) -> AsyncIterator[int]:
    """Yields the port. On leaving, open calls get `grace_seconds` to settle at their true cost."""
    run = await _read_run(store)
    ledger = await Ledger.open(store, run.spec.budget, run.status.spend)
    notices = await NoticeBoard.open(store)
    roster = Roster(credentials, read_secret, ledger, notices)
    gateway = Gateway(store, ledger, notices, token, roster)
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
        await roster.close()
        await gateway.flush()
