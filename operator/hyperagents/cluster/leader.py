"""Leader election with a Lease. It uses only this process's clock, so the nodes' clocks need not agree."""

import asyncio
import contextlib
import logging
import math
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime

from hyperagents.api.base import Json
from hyperagents.cluster.client import ApiError, Client, path_of

NAME, API_VERSION = "hyperagents-operator", "coordination.k8s.io/v1"
log = logging.getLogger(__name__)


class Lease:
    def __init__(self, client: Client, namespace: str, identity: str, seconds: float = 20) -> None:
        """A standby takes over `seconds` after the last renewal. The leader stops a quarter of that earlier."""
        self._client, self._namespace, self._identity, self._seconds = client, namespace, identity, seconds
        self._pause = seconds / 10
        self._seen: Json = {}
        self._changed_at = self._read_at = self._renewed_at = -math.inf
        self.is_ours = False

    @property
    def is_standing_by(self) -> bool:
        return not self.is_ours and _now() - self._read_at < self._seconds

    async def lead(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        """Runs `work` whenever this replica holds the Lease. When cancelled, stops the work and releases the Lease."""
        try:
            while True:
                await self._try_to_hold()
                if self._holder == self._identity and _now() < self._safe_until:
                    await self._work_while_held(work)
                await asyncio.sleep(self._pause)
        finally:
            if self._holder == self._identity:
                with contextlib.suppress(ApiError, TimeoutError):
                    async with asyncio.timeout(2 * self._pause):
                        await self._read()  # a renewal may have been cut short
                        if self._holder == self._identity:
                            await self._client.replace(self._seen | {"spec": {}})

    @property
    def _holder(self) -> str | None:
        return self._seen.get("spec", {}).get("holderIdentity")  # type: ignore[no-any-return]

    @property
    def _safe_until(self) -> float:
        return self._renewed_at + 0.75 * self._seconds

    async def _work_while_held(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        log.info("%s leads", self._identity)
        working, self.is_ours = asyncio.create_task(work()), True
        try:
            with contextlib.suppress(TimeoutError):
                while self._holder == self._identity:
                    async with asyncio.timeout_at(self._safe_until):
                        if (await asyncio.wait([working], timeout=self._pause))[0]:
                            return working.result()
                        await self._try_to_hold()
            log.warning("%s could not renew the Lease, and stands by", self._identity)
        finally:
            self.is_ours = False
            working.cancel()
            await asyncio.wait([working])

    async def _try_to_hold(self) -> None:
        began, moment = _now(), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        try:
            async with asyncio.timeout(self._seconds / 2):
                await self._read()
                if self._holder in (None, self._identity) or _now() - self._changed_at > self._seconds:
                    spec = {"holderIdentity": self._identity, "leaseDurationSeconds": math.ceil(self._seconds)}
                    self._seen = await self._client.replace(self._seen | {"spec": spec | {"renewTime": moment}})
                    self._renewed_at = began
        except (ApiError, TimeoutError) as error:
            log.warning("cannot hold the Lease: %r", error)

    async def _read(self) -> None:
        try:
            found = await self._client.get(path_of(API_VERSION, "Lease", self._namespace, NAME))
        except ApiError as error:
            if error.status != 404:
                raise
            metadata = {"name": NAME, "namespace": self._namespace}
            found = await self._client.create({"apiVersion": API_VERSION, "kind": "Lease", "metadata": metadata})
        if found != self._seen:
            self._seen, self._changed_at = found, _now()
        self._read_at = _now()


def _now() -> float:
    return asyncio.get_running_loop().time()
