"""Leads a container's connections to the gateway's proxy, and keeps count of them for the trial's record."""

import asyncio
import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import aiohttp

from hyperagents.api.container import (
    OWN_LOOPBACK,
    AllowHosts,
    Connection,
    Outcome,
    Phase,
    is_listed,
    is_named,
    ports_of,
)
from hyperagents.api.progress import Blocked, Reason
from hyperagents.gateway.client import GatewayClient
from hyperagents.sandbox.host.client import Sandbox
from hyperagents.sandbox.host.tunnels import FORBIDDEN, Tunnel

BAD_GATEWAY = 502
MOST_ENTRIES = 200
PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
NO_PROXY = dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(OWN_LOOPBACK))


@dataclass
class Mirrors:
    gateway: GatewayClient
    domain: str
    allowed: AllowHosts
    tasks_own: Mapping[Phase, Sequence[str]]
    """As in `TaskContainers.hosts`."""
    _seen: dict[tuple[Phase, str, int, Outcome], Connection] = field(default_factory=dict, init=False)

    def open(self, sandbox: Sandbox, phase: Phase) -> None:
        """Connections of the phase before are closed."""
        sandbox.tunnels.lead_to(partial(self._carry, phase))
        for name in PROXY_VARIABLES:
            sandbox.added_variables.pop(name, None)
        if self._entries(phase):
            sandbox.added_variables |= dict.fromkeys(PROXY_VARIABLES, sandbox.gateway_url) | NO_PROXY

    def take(self) -> list[Connection]:
        """Returns the connections made since the last call."""
        seen, self._seen = list(self._seen.values()), {}
        return seen

    async def require_up(self) -> None:
        """Checks, without any agent, that each host that the manifest names in full accepts a connection."""
        phases: tuple[Phase, ...] = ("agent", "verify")
        for entry, phase in {name: each for each in phases for name in self._entries(each)}.items():
            if not entry.startswith("*.") and not await self._any_answers((phase, *each) for each in ports_of(entry)):
                message = f"the gateway cannot reach {entry}, which the domain {self.domain} has in allowHosts.{phase}"
                raise Blocked(Reason.PROVIDER_UNAVAILABLE, f"{message}; if the name is wrong, fix or remove it")

    async def has_recovered(self, connections: Iterable[Connection]) -> bool:
        """Whether a host that could not be reached then answers now."""
        return await self._any_answers((c.phase, c.host, c.port) for c in connections if c.outcome == "Unreachable")

    def _entries(self, phase: Phase) -> list[str]:
        return self.allowed.of(phase) if self.tasks_own.get(phase, True) else []

    async def _any_answers(self, places: Iterable[tuple[Phase, str, int]]) -> bool:
        async def answers(phase: Phase, host: str, port: int) -> bool:
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with await self.gateway.tunnel(self.domain, phase, host, port):
                    return True
            return False

        tries = [asyncio.create_task(answers(*place)) for place in places]
        try:
            for finished in asyncio.as_completed(tries):
                if await finished:
                    return True
        finally:
            for each in tries:
                each.cancel()
        return False

    async def _carry(self, phase: Phase, tunnel: Tunnel) -> None:
        host, port, own = tunnel.host.lower(), tunnel.port, self.tasks_own.get(phase)
        # The gateway decides too. This spares it the requests that it would refuse.
        if not is_listed(host, port, self.allowed.of(phase)) or (own is not None and not is_named(host, own)):
            self._note(phase, tunnel, "Refused")
            tunnel.refuse(FORBIDDEN, f"{host}:{port} is not allowed here; see the domain's allowHosts.{phase}")
            return
        try:
            line = await self.gateway.tunnel(self.domain, phase, host, port)
        except (aiohttp.ClientError, TimeoutError) as error:
            is_refused = isinstance(error, aiohttp.WSServerHandshakeError) and error.status == FORBIDDEN
            self._note(phase, tunnel, "Refused" if is_refused else "Unreachable")
            tunnel.refuse(FORBIDDEN if is_refused else BAD_GATEWAY, f"the gateway makes no connection to {host}:{port}")
            return

        async def upload() -> None:
            with contextlib.suppress(aiohttp.ClientError, ConnectionError):
                while data := await tunnel.read():
                    self._note(phase, tunnel, "Connected", count=0, sent=len(data))
                    await line.send_bytes(data)
                await line.send_bytes(b"")

        self._note(phase, tunnel, "Connected")
        tunnel.accept()
        uploading = asyncio.create_task(upload())
        try:
            async with line:
                while (message := await line.receive()).type is aiohttp.WSMsgType.BINARY and message.data:
                    self._note(phase, tunnel, "Connected", count=0, received=len(message.data))
                    await tunnel.write(message.data)
                if message.type is not aiohttp.WSMsgType.BINARY:  # it is the gateway that went away
                    self._note(phase, tunnel, "Unreachable")
        finally:
            uploading.cancel()

    def _note(
        self, phase: Phase, tunnel: Tunnel, outcome: Outcome, *, count: int = 1, sent: int = 0, received: int = 0
    ) -> None:
        host = "".join(filter(str.isprintable, tunnel.host.lower()))
        # An agent that asks for ever new hosts must not push those that it reached out of the record.
        is_full = sum(each[3] == outcome for each in self._seen) >= MOST_ENTRIES
        if (key := (phase, host, tunnel.port, outcome)) not in self._seen and is_full:
            key = phase, "others", 0, outcome
        known = self._seen.get(key) or Connection(phase=phase, host=key[1], port=key[2], outcome=outcome)
        self._seen[key] = known.but(
            count=known.count + count, sent=known.sent + sent, received=known.received + received
        )
