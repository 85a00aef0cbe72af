"""The worker's client for the run's gateway, which is its only route to the archive and to models."""

import asyncio
import itertools
import json
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Self

import aiohttp

from hyperagents.api.container import Phase
from hyperagents.api.progress import Blocked, Problem, Reason
from hyperagents.api.rounds import Series
from hyperagents.archive import layout, trials
from hyperagents.archive.store import Damaged
from hyperagents.gateway import protocol
from hyperagents.gateway.protocol import AccountRequest, Outlook, Statement
from hyperagents.records.trial import TrialRecord
from hyperagents.sandbox.http import HttpReply, HttpRequest, OnPiece

# Long enough for a gateway or the bundled store to restart.
PATIENCE_SECONDS = 90


class Superseded(Blocked):
    def __init__(self) -> None:
        super().__init__(Reason.DISRUPTED, "another worker has taken over this Job")


class GatewayClient:
    """Every request is safe to send twice."""

    def __init__(self, url: str, token: str, job: str) -> None:
        self.url, self.job, self._worker = url, job, secrets.token_hex(6)
        self._call_numbers = itertools.count()
        self._open_keys: set[str] = set()
        self._session = aiohttp.ClientSession(
            url,
            headers={
                "Authorization": f"Bearer {token}",
                protocol.JOB_HEADER: job,
                protocol.WORKER_HEADER: self._worker,
            },
            connector=aiohttp.TCPConnector(limit=0),
            # A throttled model may take very long, but no reply at all for an hour means a lost connection.
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=1.5, sock_read=3600),
        )

    async def __aenter__(self) -> Self:
        """Takes the Job over from any earlier worker."""
        try:
            await self._request("POST", protocol.ATTEMPT)
        except BaseException:
            await self._session.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, key: str, most_bytes: int | None = None) -> bytes | None:
        reply = await self._request("GET", protocol.ARCHIVE, {"key": key, "bytes": str(most_bytes or 0)}, also=(404,))
        return None if reply.status == 404 else reply.body

    async def put(self, key: str, data: bytes) -> None:
        await self._request("PUT", protocol.ARCHIVE, {"key": key}, data)

    async def keys(self, prefix: str) -> list[str]:
        return list(json.loads((await self._request("GET", protocol.LISTING, {"key": prefix})).body))

    async def put_trial(self, series: Series, position: int, record: TrialRecord) -> TrialRecord:
        """Stores a trial and returns the record that counts: the earlier one, if the trial was already stored."""
        key = layout.trial(series, position, record.trial.grading)
        standing = (await self._request("PUT", protocol.TRIALS, {"key": key}, trials.encode(record))).body
        try:
            return trials.decode(standing) if standing else record
        except ValueError:
            raise Damaged(key) from None

    async def open_account(self, terms: AccountRequest) -> str:
        """Opens an account and returns its key."""
        self._open_keys.add(key := await self._open(terms))
        return key

    async def call(
        self, terms: AccountRequest, key: str, request: HttpRequest, on_piece: OnPiece | None = None
    ) -> HttpReply | None:
        """Sends an agent's request, and returns the part of the reply that was not passed to `on_piece`.

        Returns None if the rest of the reply is lost, or if the account has closed.
        """
        query, body = {"key": key, "id": f"{self._worker}-{next(self._call_numbers)}"}, protocol.pack_request(request)
        reply: HttpReply | None = None

        async def read(response: aiohttp.ClientResponse) -> bytes:
            nonlocal reply
            status, headers = json.loads(response.headers[protocol.REPLY_HEADER])
            if not on_piece or response.content_length is not None:
                reply = HttpReply(status, await response.read(), headers)
                return b""
            on_piece(HttpReply(status, b"", headers))
            async for piece in response.content.iter_any():
                query["received"] = str(int(query.get("received", 0)) + len(piece))
                on_piece(HttpReply(status, piece, headers))
            reply = HttpReply(status, b"", headers)
            return b""

        while key in self._open_keys:
            also = (protocol.UNKNOWN_KEY, protocol.LOST)
            result = await self._request(
                "POST", protocol.CALL, query, body, also, read, lambda: query.setdefault("received", "0")
            )
            if result.status != protocol.UNKNOWN_KEY:
                break
            if key in self._open_keys:  # we did not close the account, so the gateway must have restarted
                await self._open(terms.but(resumes=True))
        return reply

    async def close_account(self, terms: AccountRequest, key: str) -> Statement:
        self._open_keys.discard(key)
        while True:
            reply = await self._request("DELETE", protocol.ACCOUNTS, {"key": key}, also=(protocol.UNKNOWN_KEY,))
            if reply.status != protocol.UNKNOWN_KEY:
                return Statement.model_validate_json(reply.body)
            await self._open(terms.but(resumes=True))

    async def probe(
        self,
        role: str,
        *,
        preflight: bool = False,
        tools: bool = False,
        images: bool = False,
        extras: bool = False,
        after_search: bool = False,
    ) -> None:
        """Raises Blocked unless the model answers a plain request. `extras` adds the agent's models and services."""
        flags = {"preflight": preflight, "tools": tools, "extras": extras, "after-search": after_search}
        flags["images"] = images
        await self._request("POST", protocol.PROBE, {"role": role} | {name: "" for name, on in flags.items() if on})

    async def tunnel(self, domain: str, phase: Phase, host: str, port: int) -> aiohttp.ClientWebSocketResponse:
        """Opens a tunnel to a host. It raises aiohttp's errors, and does not retry."""
        query = {"domain": domain, "phase": phase, "host": host, "port": str(port)}
        return await self._session.ws_connect(protocol.TUNNEL, params=query)

    async def say(self, topic: str, text: str) -> None:
        """Tells the user, once for each topic."""
        await self._request("PUT", protocol.NOTICES, {"topic": topic}, text.encode(errors="replace"))

    async def withdraw(self, prefix: str) -> None:
        """Withdraws the notices whose topics start with `prefix`."""
        await self._request("DELETE", protocol.NOTICES, {"prefix": prefix})

    async def instance(self) -> bytes:
        """An id of the gateway's process, which changes when the gateway restarts."""
        return (await self._request("GET", protocol.HEALTH)).body

    async def check(self, role: str | None = None) -> None:
        """Makes the gateway load the current spec. Raises Blocked if a model, or `role`, lacks a key or a price."""
        await self._request("POST", protocol.CHECK, {"role": role} if role else {})

    async def outlook(self, terms: AccountRequest) -> Outlook:
        return Outlook.model_validate_json((await self._request("POST", protocol.OUTLOOK, body=terms.encode())).body)

    async def settle(self) -> None:
        await self._request("POST", protocol.SETTLE)

    async def _open(self, terms: AccountRequest) -> str:
        return (await self._request("POST", protocol.ACCOUNTS, body=terms.encode())).body.decode()

    async def _request(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None = None,
        body: bytes | None = None,
        also: tuple[int, ...] = (),
        read: Callable[[aiohttp.ClientResponse], Awaitable[bytes]] = aiohttp.ClientResponse.read,
        on_break: Callable[[], object] = lambda: None,
    ) -> HttpReply:
        """Sends a request, and retries while the gateway or its store is unavailable.

        `also` lists the statuses besides 200 that the caller handles. `read` reads a reply with status 200. `on_break`
        is called before a request that may have arrived is sent again.
        """
        first_failure, pause = None, 0.05
        while True:
            began = time.monotonic()
            try:
                async with self._session.request(method, path, params=query, data=body) as response:
                    content = await (read(response) if response.status == 200 else response.read())
                if response.status == 200 or response.status in also:
                    return HttpReply(response.status, content)
                if response.status == protocol.SUPERSEDED:
                    raise Superseded
                # In an upgrade, a gateway of the earlier release lacks this route until it is replaced.
                if response.status not in (protocol.BLOCKED, 404):
                    raise Blocked(Reason.INTERRUPTED, f"the gateway answered {method} {path} with {response.status}")
                problem = Problem.model_validate_json(content) if response.status != 404 else _unreachable("it is old")
            except (aiohttp.ClientError, TimeoutError) as error:
                problem = _unreachable(str(error))
                if not isinstance(error, aiohttp.ClientConnectorError):
                    on_break()
            # a long-lived request starts a new wait
            if not first_failure or time.monotonic() - began > PATIENCE_SECONDS:
                first_failure = time.monotonic()
            may_pass = problem.reason in (Reason.DISRUPTED, Reason.INTERRUPTED, Reason.STORAGE_UNAVAILABLE)
            if not may_pass or time.monotonic() - first_failure > PATIENCE_SECONDS:
                raise Blocked.by(problem)
            await asyncio.sleep(pause := min(2, pause * 2))


def _unreachable(why: str) -> Problem:
    return Problem(reason=Reason.DISRUPTED, message=f"the gateway does not answer: {why}")
