import asyncio

import pytest

from hyperagents.api.progress import Blocked, Reason
from hyperagents.sandbox.client import SandboxDied
from hyperagents.worker.batch import work_through


async def test_only_the_task_that_kills_a_sandbox_alone_is_blamed():
    done, blamed = [], []

    async def set_up():
        return {"dead": False}

    async def do(sandbox, position):
        sandbox["dead"] |= position == 5
        await asyncio.sleep(0)
        if sandbox["dead"]:
            raise SandboxDied
        done.append(position)

    async def blame(position, _):
        blamed.append(position)

    await work_through(range(12), 4, set_up, do, blame)
    assert (sorted(done), blamed) == ([0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11], [5])


async def test_an_outage_lets_tasks_in_flight_finish_and_starts_no_more():
    done = []

    async def do(_, position):
        await asyncio.sleep(0.01 * bool(position))
        if position == 0:
            raise Blocked(Reason.PROVIDER_UNAVAILABLE, "down")
        done.append(position)

    with pytest.raises(Blocked):
        await work_through(range(12), 3, lambda: asyncio.sleep(0), do, None)
    assert sorted(done) == [1, 2]
