"""Proves that this Pod's NetworkPolicy is in force, before any agent code enters it."""

import asyncio
import time
from urllib.parse import urlsplit

from hyperagents.api.progress import Blocked, Reason
from hyperagents.gateway.client import GatewayClient
from hyperagents.runtime.settings import CANARY_PORT

# Network plugins take a moment to reach a new Pod.
ENFORCEMENT_SECONDS = 20
SILENCE_SECONDS = 0.5
PROBES = 3  # so that one lost packet is not taken for a block


async def require_enforcement(gateway: GatewayClient) -> None:
    deadline, host = time.monotonic() + ENFORCEMENT_SECONDS, urlsplit(gateway.url).hostname
    while time.monotonic() < deadline:
        instance = await gateway.instance()
        reached = await asyncio.gather(*(_canary_answers(host) for _ in range(PROBES)))
        # The same gateway before and after means that its canary was listening in between.
        if not any(reached) and await gateway.instance() == instance:
            return
        await asyncio.sleep(0.1)
    raise Blocked(
        Reason.POLICY_NOT_ENFORCED,
        "a sandbox Pod can reach a port that its NetworkPolicy forbids, so no agent code was run. Use a network "
        "plugin that enforces policies, and keep other policies from opening the egress of these Pods. kind's own "
        "plugin enforces none before kind 0.24, or on a kernel without nftables queues, as on some WSL2; use Calico "
        "there, or for agents that you trust set the chart's networkPolicy.requireEnforcement=false",
    )


async def _canary_answers(host: str | None) -> bool:
    try:
        async with asyncio.timeout(SILENCE_SECONDS):
            _, writer = await asyncio.open_connection(host, CANARY_PORT)
    except OSError:
        return False
    writer.close()
    return True
