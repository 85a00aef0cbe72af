"""Agent code's access to models: a key for each task or edit, which selects the model and carries the limits."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from hyperagents.api.base import Json
from hyperagents.api.limits import Limits
from hyperagents.api.progress import Blocked
from hyperagents.api.run import Spend
from hyperagents.api.spec import EMBEDDING
from hyperagents.domain import AgentFailure
from hyperagents.gateway.protocol import error_body
from hyperagents.sandbox.client import HttpReply
from hyperagents.worker.gateway_client import GatewayClient
from hyperagents.worker.transcript import Transcript


class Clock:
    """A time limit that stands still while a model is awaited, since a throttled model is not the agent's fault."""

    def __init__(self, timeout: asyncio.Timeout) -> None:
        self._timeout: asyncio.Timeout | None = timeout
        self._left, self._waits = 0.0, 0

    @contextmanager
    def paused(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        if not self._waits and self._timeout:
            self._left = (self._timeout.when() or 0) - loop.time()
            self._set(None)
        self._waits += 1
        try:
            yield
        finally:
            self._waits -= 1
            if not self._waits:
                self._set(loop.time() + self._left)

    def expire(self) -> None:
        self._set(0)
        self.stop()

    def stop(self) -> None:
        self._timeout = None

    def _set(self, when: float | None) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(when)


class Grant:
    def __init__(self, role: str, limits: Limits, clock: Clock, transcript: Transcript) -> None:
        self.key = f"sk-{secrets.token_hex(16)}"
        self.role, self.limits, self.clock, self.transcript = role, limits, clock, transcript
        self.calls, self.spend = 0, Spend()
        self.blocked: Blocked | None = None
        self.refused_at: str | None = None

    def limit_reached(self) -> str | None:
        if self.limits.calls and self.calls >= self.limits.calls:
            return f"its limit of {self.limits.calls} model calls"
        if self.limits.usd and self.spend.usd >= self.limits.usd:
            return f"its limit of ${self.limits.usd:g}"
        if self.limits.tokens and self.spend.tokens >= self.limits.tokens:
            return f"its limit of {self.limits.tokens:,} tokens"
        return None


class Relay:
    def __init__(self, gateway: GatewayClient, *, after_search: bool) -> None:
        self._gateway, self._after_search = gateway, after_search
        self._grants: dict[str, Grant] = {}

    @asynccontextmanager
    async def grant(self, role: str, limits: Limits, seconds: float, transcript: Transcript) -> AsyncIterator[Grant]:
        """Raises TimeoutError when the time is up, and Blocked as soon as a call fails by no fault of the agent."""
        grant = None
        try:
            async with asyncio.timeout(seconds) as timeout:
                grant = Grant(role, limits, Clock(timeout), transcript)
                self._grants[grant.key] = grant
                yield grant
        finally:
            if grant:
                grant.clock.stop()
                del self._grants[grant.key]
                if grant.blocked:
                    raise grant.blocked

    async def on_call(self, key: str, path: str, body: bytes) -> HttpReply:
        if not (grant := self._grants.get(key)):
            return HttpReply(401, error_body("this key is not good, or its task has ended", "invalid_api_key"))
        role = {"/chat/completions": grant.role, "/embeddings": EMBEDDING}.get(
            path.partition("?")[0].removeprefix("/v1")
        )
        if not role:
            return HttpReply(404, error_body("only /v1/chat/completions and /v1/embeddings are served", "unknown_url"))
        if limit := grant.limit_reached():
            grant.refused_at = limit
            return HttpReply(403, error_body(f"this work has reached {limit}", "limit_reached"))
        grant.calls += 1
        try:
            with grant.clock.paused():
                reply = await self._gateway.call(role, body, after_search=self._after_search)
        except Blocked as blocked:
            grant.blocked = blocked
            grant.clock.expire()
            return HttpReply(503, error_body("the model is not available; this work will be run again", "unavailable"))
        grant.spend += reply.cost
        if reply.status != 200:
            grant.transcript.note("refused call", reply.body.decode(errors="replace")[:2000])
            return HttpReply(reply.status, reply.body)
        if role == EMBEDDING:
            grant.transcript.note("embeddings", f"{reply.cost.tokens} tokens")
            return HttpReply(200, reply.body)
        request, completion = json.loads(body), json.loads(reply.body)
        grant.transcript.add_call(request["messages"], completion["choices"][0]["message"])
        if request.get("stream"):
            return HttpReply(200, _as_stream(completion, bool(request.get("stream_options"))), "text/event-stream")
        return HttpReply(200, reply.body)

    async def ask(self, role: str, prompt: str) -> str:
        """A call of the worker's own, such as to a judge."""
        body = json.dumps({"messages": [{"role": "user", "content": prompt}]}).encode()
        reply = await self._gateway.call(role, body, after_search=self._after_search)
        if reply.status != 200:
            # The gateway has shown that a plain request works, so it is the answer in this one that is refused.
            raise AgentFailure(f"the {role} model refused its answer: {json.loads(reply.body)['error']['code']}")
        return str(json.loads(reply.body)["choices"][0]["message"].get("content") or "")


def _as_stream(completion: Json, with_usage: bool) -> bytes:
    """The whole reply as server-sent events. It is metered before the agent sees any of it."""
    head = {name: completion.get(name) for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    chunks: list[Json] = []
    for choice in completion["choices"]:
        delta = {name: value for name, value in choice["message"].items() if value is not None}
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        chunks += [
            {"choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]},
            {"choices": [{"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}]},
        ]
    if with_usage:
        chunks.append({"choices": [], "usage": completion.get("usage")})
    return "".join(f"data: {line}\n\n" for line in (*(json.dumps(head | c) for c in chunks), "[DONE]")).encode()
