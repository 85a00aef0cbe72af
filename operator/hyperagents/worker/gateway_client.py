"""A worker's only line out: the run's gateway, for the archive and for models."""

import asyncio
import json
import time
from dataclasses import dataclass
from typing import Self

import aiohttp

from hyperagents.api.progress import Blocked, Problem, Reason
from hyperagents.api.run import Spend
from hyperagents.api.spec import Price
from hyperagents.gateway import protocol

# Long enough for a gateway or the bundled store to restart.
PATIENCE_SECONDS = 90


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    cost: Spend


class GatewayClient:
    def __init__(self, url: str, token: str) -> None:
        self.url, self.spend = url, Spend()
        self.prices: dict[str, Price] = {}
        """The highest rates by role, once `check` has been called."""
        self._session = aiohttp.ClientSession(
            url,
            headers={"Authorization": f"Bearer {token}"},
            connector=aiohttp.TCPConnector(limit=0),
            # A throttled model may take very long, but no reply at all for an hour means a lost connection.
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=1.5, sock_read=3600),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, key: str) -> bytes | None:
        reply = await self._request("GET", protocol.ARCHIVE, {"key": key})
        return None if reply.status == 404 else reply.body

    async def put(self, key: str, data: bytes) -> None:
        await self._request("PUT", protocol.ARCHIVE, {"key": key}, data)

    async def keys(self, prefix: str) -> list[str]:
        return list(json.loads((await self._request("GET", protocol.KEYS, {"key": prefix})).body))

    async def call(self, role: str, body: bytes, *, after_search: bool) -> Reply:
        query = {protocol.AFTER_SEARCH: ""} if after_search else {}
        return await self._request("POST", protocol.MODEL.format(role=role), query, body)

    async def instance(self) -> bytes:
        """Differs after the gateway restarts."""
        return (await self._request("GET", protocol.HEALTH)).body

    async def check(self) -> None:
        """Makes the gateway take up the current spec. Raises Blocked for a missing key or price."""
        prices = json.loads((await self._request("POST", protocol.CHECK)).body)
        self.prices = {role: Price.model_validate(price) for role, price in prices.items()}

    async def settle(self) -> None:
        await self._request("POST", protocol.SETTLE)

    async def _request(
        self, method: str, path: str, query: dict[str, str] | None = None, body: bytes | None = None
    ) -> Reply:
        first_failure, pause = None, 0.05
        while True:
            try:
                async with self._session.request(method, path, params=query, data=body) as response:
                    content = await response.read()
                if response.status in (200, 400, 404):
                    cost = Spend.model_validate_json(response.headers.get(protocol.COST_HEADER, "{}"))
                    self.spend += cost
                    return Reply(response.status, content, cost)
                if response.status != protocol.BLOCKED:
                    raise Blocked(Reason.INTERRUPTED, f"the gateway answered {method} {path} with {response.status}")
                problem = Problem.model_validate_json(content)
            except (aiohttp.ClientError, TimeoutError) as error:
                problem = Problem(reason=Reason.INTERRUPTED, message=f"the gateway does not answer: {error}")
            first_failure = first_failure or time.monotonic()
            may_pass = problem.reason in (Reason.INTERRUPTED, Reason.STORAGE_UNAVAILABLE)
            if not may_pass or time.monotonic() - first_failure > PATIENCE_SECONDS:
                raise Blocked(problem.reason, problem.message, problem.budget)
            await asyncio.sleep(pause := min(2, pause * 2))
