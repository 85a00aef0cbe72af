import asyncio

import pytest

from hyperagents.api.progress import Blocked, Reason
from hyperagents.sandbox.host.client import SandboxDied
from hyperagents.trials.batch import STAGGER_SECONDS, work_through


async def test_only_the_task_that_kills_a_sandbox_alone_is_blamed():
    done, blamed = [], []

    async def set_up():
        return {"dead": False}

    async def do(sandbox, position):
        sandbox["dead"] |= position == 5
        await asyncio.sleep(4 * STAGGER_SECONDS)  # so that its neighbours are in flight
        if sandbox["dead"]:
            raise SandboxDied
        done.append(position)

    async def blame(position, _):
        blamed.append(position)

    await work_through(range(12), 4, set_up, do, blame)
    assert (sorted(done), blamed) == ([0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11], [5])


async def test_an_outage_lets_tasks_in_flight_finish_and_starts_no_more():
    done, outage = [], asyncio.Event()

    async def do(_, position):
        if position == 2:
            outage.set()
            raise Blocked(Reason.PROVIDER_UNAVAILABLE, "down")
        await outage.wait()
        done.append(position)

    with pytest.raises(Blocked):
        await work_through(range(12), 3, lambda: asyncio.sleep(0), do, None)
    assert sorted(done) == [0, 1]
