import asyncio

import pytest

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import Spend
from hyperagents.api.spec import Budget
from hyperagents.archive.store import Bucket
from hyperagents.gateway.ledger import Ledger

DOLLAR = Budget(usd=1, verdict_share=0)


async def call(ledger, worst, actual=None, after_search=False):
    try:
        async with ledger.reserve("task", Spend(usd=worst), after_search=after_search) as reservation:
            await asyncio.sleep(0.01)
            reservation.cost = Spend(usd=actual or worst)
    except Blocked as blocked:
        return blocked.problem.reason
    return "made"


async def test_overlapping_calls_cannot_pass_the_budget(tmp_path):
    ledger = await Ledger.open(Bucket(tmp_path), DOLLAR)
    outcomes = await asyncio.gather(*(call(ledger, 0.4) for _ in range(20)))
    assert sorted(outcomes) == [Reason.OUT_OF_BUDGET] * 18 + ["made"] * 2
    assert ledger.spent.usd == 0.8


async def test_a_call_held_up_only_by_reservations_waits(tmp_path):
    ledger = await Ledger.open(Bucket(tmp_path), DOLLAR)
    assert await asyncio.gather(*(call(ledger, 0.4, 0.01) for _ in range(20))) == ["made"] * 20
    assert ledger.spent.usd == 0.2


async def test_calls_open_when_a_gateway_dies_count_as_spent(tmp_path):
    dying = await Ledger.open(Bucket(tmp_path), DOLLAR)
    async with dying.reserve("task", Spend(usd=0.7), after_search=False):
        successor = await Ledger.open(Bucket(tmp_path), DOLLAR)
    assert 0.7 <= successor.spent.usd <= 0.71
    assert await call(successor, 0.4) == Reason.OUT_OF_BUDGET


async def test_an_orderly_stop_loses_nothing(tmp_path):
    first = await Ledger.open(Bucket(tmp_path), DOLLAR)
    await call(first, 0.7, 0.1)
    await first.flush()
    assert (await Ledger.open(Bucket(tmp_path), DOLLAR)).spent.usd == 0.1


async def test_the_search_leaves_the_verdict_its_share(tmp_path):
    ledger = await Ledger.open(Bucket(tmp_path), Budget(usd=1))
    assert await call(ledger, 0.95) == Reason.OUT_OF_BUDGET
    assert await call(ledger, 0.95, after_search=True) == "made"


async def test_no_call_is_made_until_its_lease_is_stored(tmp_path):
    ledger = await Ledger.open(Bucket(tmp_path), DOLLAR)
    (tmp_path / "ledger.json" / "in the way").mkdir(parents=True)
    assert await call(ledger, 0.1) == Reason.STORAGE_UNAVAILABLE
    assert ledger.spent == Spend()


async def test_a_token_budget_holds_too(tmp_path):
    ledger = await Ledger.open(Bucket(tmp_path), Budget(tokens=100))
    with pytest.raises(Blocked, match=r"91 tokens, and 90 is left for the search; raise spec.budget.tokens"):
        async with ledger.reserve("meta", Spend(tokens=91), after_search=False):
            pass
