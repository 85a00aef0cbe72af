"""Agent code's access to models: a key for each task or edit, which selects the model and carries the limits."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from hyperagents.api.base import Json
from hyperagents.api.limits import Limits
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import Spend
from hyperagents.api.spec import EMBEDDING, RunSpec
from hyperagents.domain import AgentFailure
from hyperagents.gateway.pricing import cost_at
from hyperagents.gateway.protocol import error_body
from hyperagents.gateway.request import Rejected, parse_chat, parse_embedding
from hyperagents.sandbox.client import HttpReply
from hyperagents.worker.allowance import EDIT_SHARE, TASK_SHARE, Allowance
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
    def __init__(self, role: str, allowance: Allowance, clock: Clock, transcript: Transcript) -> None:
        self.key = f"sk-{secrets.token_hex(16)}"
        self.role, self.allowance, self.clock, self.transcript = role, allowance, clock, transcript
        self.blocked: Blocked | None = None
        self.refused_at: str | None = None

    def refuse(self, limit: str) -> HttpReply:
        self.refused_at = limit
        return HttpReply(403, error_body(f"this work has reached {limit}", "limit_reached"))


class Relay:
    def __init__(self, gateway: GatewayClient, spec: RunSpec, *, after_search: bool, indispensable: bool) -> None:
        self._gateway, self._spec, self._after_search, self._indispensable = gateway, spec, after_search, indispensable
        self._grants: dict[str, Grant] = {}

    @asynccontextmanager
    async def grant(self, role: str, limits: Limits, seconds: float, transcript: Transcript) -> AsyncIterator[Grant]:
        """Raises TimeoutError when the time is up, and Blocked as soon as a call fails by no fault of the agent."""
        grant, share = None, EDIT_SHARE if role == "meta" else TASK_SHARE
        try:
            async with asyncio.timeout(seconds) as timeout:
                grant = Grant(role, Allowance(limits, self._spec.budget, share), Clock(timeout), transcript)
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
        worst = self._worst_cost(role, body)
        try:
            with grant.clock.paused():
                async with grant.allowance.call(worst) as limit:
                    if limit or key not in self._grants:
                        return grant.refuse(limit or "its end")
                    reply = await self._gateway.call(role, body, after_search=self._after_search)
                    grant.allowance.spend += reply.cost
        except Blocked as blocked:
            # Else one huge request would end the search. For the seed or the verdict, the budget is too small.
            is_greed = blocked.problem.reason is Reason.OUT_OF_BUDGET and not self._indispensable
            if is_greed and (limit := grant.allowance.passed_by(worst)):
                return grant.refuse(f"{limit} in one request")
            grant.blocked = blocked
            grant.clock.expire()
            return HttpReply(503, error_body("the model is not available; this work will be run again", "unavailable"))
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

    def _worst_cost(self, role: str, body: bytes) -> Spend:
        try:
            request = parse_embedding(body) if role == EMBEDDING else parse_chat(body, self._spec.models[role])
        except Rejected:
            return Spend()  # the gateway will say why
        return cost_at(self._gateway.prices.get(role), request.most_input_tokens, request.most_output_tokens)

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
