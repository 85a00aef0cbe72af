"""Carries agent code's requests to the gateway and the replies back, as bytes, and keeps the agent's time."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field

from hyperagents.api.call import Call
from hyperagents.api.progress import Blocked
from hyperagents.gateway.protocol import AT_LIMIT, BAD_KEY, Permit, Reply, Statement, error_reply
from hyperagents.runtime.clock import Clock, time_limit
from hyperagents.sandbox.client import HttpReply
from hyperagents.worker.gateway_client import GatewayClient

CHAT = "/v1/chat/completions"


@dataclass
class Session:
    """One run of agent code with a key of its own."""

    permit: Permit
    seconds: float
    key: str = ""
    statement: Statement = field(default_factory=Statement)
    """Known once it has ended."""
    printed: str = ""
    clock: Clock | None = None
    blocked: Blocked | None = None
    at_limit: bool = False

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
        session.key = await self.gateway.open_account(session.permit)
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
        session.statement = await self.gateway.close_account(session.permit, session.key)
        if blocked:
            raise blocked

    async def on_call(self, key: str, path: str, body: bytes) -> HttpReply:
        reply = await self._forward(key, path, body)
        return HttpReply(reply.status, reply.body, reply.content_type)

    async def _forward(self, key: str, path: str, body: bytes) -> Reply:
        if not (session := self._sessions.get(key)) or not session.clock:
            return BAD_KEY
        try:
            # A slow model is not the agent's fault. Asking again and again after a limit is.
            with nullcontext() if session.at_limit else session.clock.paused():
                reply = await self.gateway.call(session.permit, key, path, body)
        except Blocked as blocked:
            session.blocked = session.blocked or blocked
            session.clock.expire()
            return error_reply(503, "the model is not available; this work will be run again", "unavailable")
        session.at_limit |= reply.status == AT_LIMIT
        return reply

    async def ask(self, permit: Permit, prompt: str) -> list[Call]:
        """A call of the worker's own, such as to a judge. The last of its tries has the reply, or the fault."""
        key = await self.gateway.open_account(permit)
        await self.gateway.call(permit, key, CHAT, chat_body(prompt))
        return (await self.gateway.close_account(permit, key)).calls


def chat_body(prompt: str) -> bytes:
    return json.dumps({"messages": [{"role": "user", "content": prompt}]}, ensure_ascii=False).encode(errors="replace")
