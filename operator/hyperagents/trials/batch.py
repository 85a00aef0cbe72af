"""Works through tasks in a shared environment, so that one task's crash or an outage costs the others nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from hyperagents.api.progress import Blocked
from hyperagents.records.trial_faults import DomainFailure
from hyperagents.sandbox.host.client import SandboxDied, SandboxError

E = TypeVar("E")
# Lanes that start together stay in step, and then all want the CPU at once and all wait for the model at once.
STAGGER_SECONDS = 0.02


async def work_through(
    positions: Sequence[int],
    concurrency: int,
    set_up: Callable[[], Awaitable[E]],
    do: Callable[[E, int], Awaitable[None]],
    blame: Callable[[int, Exception], Awaitable[None]],
) -> None:
    """A task on which the environment or the domain fails is done again alone, and is blamed only if it fails again."""
    pending = list(reversed(positions))
    while pending:
        suspects = await _until_trouble(await set_up(), pending, concurrency, do)
        for position, error in suspects.items():
            if concurrency > 1 or (isinstance(error, DomainFailure) and not error.if_the_answers):
                retried = await _until_trouble(await set_up(), [position], 1, do)
                if not retried:
                    continue
                error = retried[position]
            await blame(position, error)


async def _until_trouble(
    environment: E, pending: list[int], concurrency: int, do: Callable[[E, int], Awaitable[None]]
) -> dict[int, Exception]:
    suspects: dict[int, Exception] = {}
    blocked: list[Blocked] = []

    def has_work() -> bool:
        return bool(pending and not suspects and not blocked)

    async def lane() -> None:
        while has_work():
            position = pending.pop()
            try:
                await do(environment, position)
            except (SandboxDied, SandboxError, DomainFailure) as error:
                suspects[position] = error
            except Blocked as error:
                blocked.append(error)  # the other lanes finish their tasks, which are already paid for

    async with asyncio.TaskGroup() as lanes:
        for _ in range(min(concurrency, len(pending))):
            if has_work():
                lanes.create_task(lane())
                await asyncio.sleep(STAGGER_SECONDS)
    if blocked:
        raise blocked[0]
    return suspects
