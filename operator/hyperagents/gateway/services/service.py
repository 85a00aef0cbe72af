"""A user's own service: passes agents' requests on, records them, and tells an outage from a bad request."""

import asyncio
import time
import urllib.request
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass
from typing import TypeVar

import aiohttp
from yarl import URL

from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.service import Service
from hyperagents.gateway.caller import Caller
from hyperagents.gateway.credentials import ReadSecret
from hyperagents.gateway.notices import NOTICEABLE_SECONDS, NoticeBoard
from hyperagents.gateway.services import rules as rules
from hyperagents.gateway.wire import WIRES
from hyperagents.gateway.wire.request import Rejected
from hyperagents.records import call_faults
from hyperagents.records.call import Call, ServiceCall
from hyperagents.runtime.clock import time_limit, wait_at_most
from hyperagents.sandbox.http import HttpReply, HttpRequest

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
UNAUTHORIZED, BROKEN, THROTTLED, DOWN = 401, 500, 429, (502, 503, 504)
# How many times a failing request is sent while the service is healthy.
MOST_TRIES = 3
RECORDED_CHARACTERS = 4000
T = TypeVar("T")


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Stops aiohttp from resending a request by itself. On these two errors it would resend even a PUT or a DELETE."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
        raise aiohttp.ClientConnectionError(f"the connection broke: {error}") from None


class ServiceClient:
    """Keeps no cookies, since all agents share it."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    async def request(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> aiohttp.ClientResponse:
        self._session = self._session or aiohttp.ClientSession(
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[_only_once],
            # A reused connection may close just as a request is sent, and not every request is safe to send again.
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            skip_auto_headers=["Content-Type"],
        )
        address = URL(url, encoded=True)
        proxy = (
            None if urllib.request.proxy_bypass(address.host or "") else urllib.request.getproxies().get(address.scheme)
        )
        return await self._session.request(
            method, address, headers=headers, data=body or None, allow_redirects=False, proxy=proxy
        )

    async def close(self) -> None:
        if self._session:
            await self._session.close()


@dataclass(frozen=True)
class _Outcome:
    reply: HttpReply | None = None
    trouble: str | None = None
    """Set if the reply is missing, or may not be the service's own answer to this request."""
    never_sent: bool = False

    @property
    def status(self) -> int | None:
        return self.reply.status if self.reply else None


class ServiceDoor:
    def __init__(
        self, spec: Service, field: str, read_secret: ReadSecret, client: ServiceClient, notices: NoticeBoard
    ) -> None:
        self.spec, self._field, self._read_secret = spec, field, read_secret
        self._client, self._notices = client, notices
        self._turns, self._next_turn, self._in_line = asyncio.Lock(), 0.0, 0
        self._probing, self._last_probe = asyncio.Lock(), (-1.0, _Outcome())

    def headers(self) -> dict[str, str]:
        return rules.own_headers(self.spec, self._field, self._read_secret)

    async def pass_on(self, request: HttpRequest, caller: Caller) -> HttpReply:
        """Raises Rejected for a request that is not allowed, and Blocked if the service stays down or refuses us."""
        url, began, tries = rules.address_for(self.spec, request), time.monotonic(), 0
        while True:
            outcome, tries = await self._try(url, request, caller), tries + 1
            if outcome.reply and not outcome.trouble:
                break
            was_down = await self.require_up(caller, began)
            if outcome.status in (UNAUTHORIZED, BROKEN) and not was_down:
                break  # the service is healthy, so this is its real answer to this request
            caller.had_outage = True
            may_repeat = (request.method in SAFE_METHODS or outcome.never_sent) and not caller.outbox.status
            is_patient = not call_faults.is_out_of_patience(tries, time.monotonic() - began, is_patient=caller.has_paid)
            if outcome.status == THROTTLED and may_repeat and is_patient:
                await self._pause(str(outcome.trouble), tries, began, caller)
            elif may_repeat and tries < MOST_TRIES:
                await wait_at_most(call_faults.pause_after(tries), caller.closed)
            else:
                return self._give_up(outcome, request, caller)
        assert outcome.reply
        caller.is_answered = True
        return outcome.reply

    async def require_up(self, caller: Caller, began: float) -> bool:
        """Waits until a probe finds the service healthy. Returns whether the service was down at first."""
        tries = 0
        while (probe := await self._probe()).trouble:
            if probe.status == UNAUTHORIZED:
                raise Blocked(Reason.SERVICE_REFUSED, f"{self._field} answers 401; check the headers in headersFrom")
            caller.had_outage, tries = True, tries + 1
            caller.require_present()
            if call_faults.is_out_of_patience(tries, time.monotonic() - began, is_patient=caller.has_paid):
                self._notices.waiting.pop(self._field, None)
                said = f"{self._is_away}: {probe.trouble}. Start it, or check {self._field}"
                raise Blocked(Reason.PROVIDER_UNAVAILABLE, said)
            await self._pause(probe.trouble, tries, began, caller)
        self._notices.waiting.pop(self._field, None)
        return bool(tries)

    @property
    def _is_away(self) -> str:
        return f"the service {self.spec.name} at {self.spec.url} is not available"

    async def _pause(self, trouble: str, tries: int, began: float, caller: Caller) -> None:
        if time.monotonic() - began > NOTICEABLE_SECONDS:
            said = f"{self._is_away}, and calls wait for it: {trouble}"
            self._notices.waiting.setdefault(self._field, shorten(said))
        await wait_at_most(call_faults.pause_after(tries), caller.closed)

    def _give_up(self, outcome: _Outcome, request: HttpRequest, caller: Caller) -> HttpReply:
        if request.method not in SAFE_METHODS:
            self._notices.say(
                f"service/{self.spec.name}",
                f"a {request.method} to the service {self.spec.name} failed ({outcome.trouble}) and was not repeated. "
                "Its trial or edit starts anew, so the service may see its requests more than once",
            )
        return outcome.reply or WIRES["Chat"].error_reply(502, f"the service failed: {outcome.trouble}", "unavailable")

    async def _probe(self) -> _Outcome:
        """Requests that fail together share one probe, as long as it began after they failed."""
        asked_at = time.monotonic()
        async with self._probing:
            if self._last_probe[0] < asked_at:
                began, path = time.monotonic(), self.spec.health_path
                url = self.spec.url.rstrip("/") + path if path else self.spec.url
                outcome = await self._send(url, HttpRequest("GET" if path else "HEAD", ""), None)
                if path and outcome.reply and outcome.reply.status >= 400:
                    outcome = _Outcome(outcome.reply, f"its healthPath answers {outcome.status}")
                self._last_probe = began, outcome
            return self._last_probe[1]

    async def _take_turn(self, caller: Caller) -> None:
        """Waits for the rate limit. A request counts against the limit only when it is about to be sent."""
        gap = 1 / self.spec.calls_per_second
        caller.was_queued |= self._next_turn + self._in_line * gap > time.monotonic() + 1
        self._in_line += 1
        try:
            async with self._turns:
                turn = max(self._next_turn, time.monotonic())
                await asyncio.sleep(turn - time.monotonic())
                caller.require_present()
                self._next_turn = turn + gap
        finally:
            self._in_line -= 1

    async def _try(self, url: str, request: HttpRequest, caller: Caller) -> _Outcome:
        await _until_closed(self._take_turn(caller), caller)
        caller.require_present()
        began = time.monotonic()
        # A stream may stay open for as long as its trial lasts.
        outcome = await _until_closed(self._send(url, request, caller), caller) or _Outcome(_so_far(caller))
        asked = ServiceCall(
            name=self.spec.name,
            method=request.method,
            path=shorten(request.path),
            request=_as_text(request.body),
            status=outcome.status or None,
            reply=_as_text(outcome.reply.body if outcome.reply else b""),
        )
        seconds = round(time.monotonic() - began, 3)
        caller.tries.append(Call(id=caller.id, role="", service=asked, error=outcome.trouble, seconds=seconds))
        if not outcome.status and caller.closed.is_set():
            caller.require_present()
        return outcome

    async def _send(self, url: str, request: HttpRequest, caller: Caller | None) -> _Outcome:
        own = self.headers()
        try:
            async with time_limit(self.spec.timeout_seconds) as clock:
                headers = rules.kept(request.headers, rules.REQUEST_HEADERS) | own
                async with await self._client.request(request.method, url, headers, request.body) as response:
                    head = HttpReply(response.status, b"", rules.kept(response.headers, rules.REPLY_HEADERS))
                    if not caller:
                        body = b""
                    elif response.status == 200 and response.content_type == "text/event-stream":
                        clock.stop()
                        body = await self._follow(response, head, own, caller)
                    else:
                        body = rules.masked(await self._read(response), own)
        except TimeoutError as error:
            never_sent = isinstance(error, aiohttp.ConnectionTimeoutError)
            return _Outcome(
                trouble="it takes no connection" if never_sent else "it gave no reply in time", never_sent=never_sent
            )
        except aiohttp.ClientError as error:
            said = rules.masked(f"{type(error).__name__}: {error}".encode(errors="replace"), own).decode()
            reply = _so_far(caller) if caller and caller.outbox.status else None
            return _Outcome(reply, shorten(said, 300), never_sent=isinstance(error, aiohttp.ClientConnectorError))
        is_doubtful = head.status in (UNAUTHORIZED, BROKEN, THROTTLED, *DOWN)
        return _Outcome(
            HttpReply(head.status, body, head.headers), f"it answers {head.status}" if is_doubtful else None
        )

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        body = bytearray()
        async for piece in response.content.iter_any():
            body += piece
            if len(body) > rules.MOST_BYTES:
                limit = f"the limit of {rules.MOST_BYTES >> 20} MiB"
                raise Rejected(f"the reply of the service {self.spec.name} is over {limit}; ask for less", "too_large")
        return bytes(body)

    async def _follow(
        self, response: aiohttp.ClientResponse, head: HttpReply, own: Mapping[str, str], caller: Caller
    ) -> bytes:
        """Whole lines are passed on, so that no secret is split between two pieces."""
        caller.outbox.add(head)
        caller.is_answered, rest = response.method in SAFE_METHODS, b""
        async for piece in response.content.iter_any():
            lines, newline, rest = (rest + piece).rpartition(b"\n")
            if len(caller.outbox.body) + len(lines) + len(rest) > rules.MOST_BYTES:
                return bytes(caller.outbox.body)
            caller.outbox.add(HttpReply(head.status, rules.masked(lines + newline, own), head.headers))
        return bytes(caller.outbox.body) + rules.masked(rest, own)


async def _until_closed(work: Coroutine[None, None, T], caller: Caller) -> T | None:
    """The result of `work`, or None if the account closes first."""
    working, closing = asyncio.create_task(work), asyncio.create_task(caller.closed.wait())
    await asyncio.wait([working, closing], return_when=asyncio.FIRST_COMPLETED)
    closing.cancel()
    return None if working.cancel() else working.result()


def _so_far(caller: Caller) -> HttpReply:
    return HttpReply(caller.outbox.status, bytes(caller.outbox.body), caller.outbox.headers)


def _as_text(body: bytes) -> str:
    return shorten(body[: 4 * RECORDED_CHARACTERS + 4].decode(errors="replace"), RECORDED_CHARACTERS)
