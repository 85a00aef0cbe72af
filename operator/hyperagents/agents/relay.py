"""Carries agent code's requests to the gateway and the replies back, as bytes, and keeps the agent's time."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field

from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.protocol import AT_LIMIT_HEADER, TOOLS, AccountRequest, Statement, key_for_tools, service_at
from hyperagents.records.call import Call
from hyperagents.runtime.clock import Clock, time_limit
from hyperagents.sandbox.http import HttpReply, HttpRequest, OnPiece

KEY_HEADERS = ("authorization", "x-api-key", "api-key")
# In a form that the clients of every protocol can read.
BAD_KEY = {
    "type": "authentication_error",
    "code": "invalid_api_key",
    "message": "this key is wrong, or its task has ended",
}


@dataclass
class Session:
    """One run of agent code with a key of its own."""

    terms: AccountRequest
    seconds: float
    key: str = ""
    relay: "Relay | None" = None
    """The relay that holds this session. An agent in the worker calls the model through it."""
    statement: Statement = field(default_factory=Statement)
    """Known once it has ended."""
    printed: str = ""
    clock: Clock | None = None
    blocked: Blocked | None = None
    at_limit: bool = False
    routes: dict[str, Callable[[HttpRequest], Awaitable[HttpReply]]] = field(default_factory=dict)
    """By path, the requests that the worker answers itself."""

    @property
    def waited(self) -> bool:
        return self.statement.waited or bool(self.clock and self.clock.was_frozen)


class Relay:
    def __init__(self, gateway: GatewayClient) -> None:
        self.gateway = gateway
        self._sessions: dict[str, Session] = {}

    @asynccontextmanager
    async def holding(self, session: Session) -> AsyncIterator[None]:
        """Raises TimeoutError when the time is up, and Blocked as soon as a call fails by no fault of the agent's."""
        session.key, session.relay = await self.gateway.open_account(session.terms), self
        self._sessions[session.key] = session
        try:
            async with time_limit(session.seconds) as session.clock:
                yield
        except Exception:  # but not a cancellation, since a worker that is stopped must not wait for calls
            await self._close(session)
            raise
        await self._close(session)

    async def _close(self, session: Session) -> None:
        del self._sessions[session.key]
        blocked = session.blocked  # closing ends the calls that still wait, which blocks nothing
        session.statement = await self.gateway.close_account(session.terms, session.key)
        if blocked:
            raise blocked

    async def on_call(self, request: HttpRequest, on_piece: OnPiece | None) -> HttpReply | None:
        service, tools_key = service_at(request.path), key_for_tools(request.path)
        in_path = service.key if service else tools_key
        keys = (
            [in_path]
            if in_path is not None
            else [request.headers.get(name, "").rpartition(" ")[2] for name in KEY_HEADERS]
        )
        session = next((self._sessions[key] for key in keys if key in self._sessions), None)
        if not session or not session.clock:
            return HttpReply(401, json.dumps({"type": "error", "error": BAD_KEY}).encode())
        route = session.routes.get(TOOLS if tools_key else request.path)
        if tools_key and not route:
            return HttpReply(404, json.dumps({"error": "this task has no tools and no user"}).encode())
        with ExitStack() as waiting:
            # A slow model is not the agent's fault. Asking again and again after a limit is.
            if not (session.at_limit or route):
                waiting.enter_context(session.clock.paused())

            def pass_on(piece: HttpReply) -> None:
                if service:  # its stream may stay open for as long as the agent runs
                    waiting.close()
                if on_piece:
                    on_piece(piece)

            try:
                if route:
                    return await route(request)
                reply = await self.gateway.call(session.terms, session.key, request, on_piece and pass_on)
            except Blocked as blocked:
                session.blocked = session.blocked or blocked
                session.clock.expire()
                return None
        session.at_limit |= bool(reply and AT_LIMIT_HEADER in reply.headers)
        return reply

    async def ask(self, terms: AccountRequest, prompt: str | list[Json]) -> list[Call]:
        """A call of the worker's own, such as to a judge. The last of its tries has the reply, or the fault."""
        key = await self.gateway.open_account(terms)
        await self.gateway.call(terms, key, chat_request(key, [{"role": "user", "content": prompt}]))
        return (await self.gateway.close_account(terms, key)).calls


def chat_request(key: str, messages: Sequence[Json], tools: Sequence[Json] = ()) -> HttpRequest:
    fields = {"messages": messages, "tools": tools} if tools else {"messages": messages}
    body = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
    return HttpRequest("POST", "/v1/chat/completions", {"authorization": f"Bearer {key}"}, body)
