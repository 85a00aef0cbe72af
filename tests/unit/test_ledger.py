import asyncio
import secrets

import pytest

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spec import Budget
from hyperagents.api.spend import Spend
from hyperagents.archive.store import Bucket, Damaged
from hyperagents.gateway.ledger import Ledger
from hyperagents.records.call import Call
from hyperagents.records.ledger import Reservation

DOLLAR = Budget(usd=1, verdict_share=0)


async def opened(folder, budget=DOLLAR, at_least=0):
    return await Ledger.open(Bucket(folder), budget, Spend(tokens=at_least))


def reservation(worst):
    return Reservation(call=f"calls/a/{secrets.token_hex(8)}.json", role="task", worst=Spend(usd=worst, tokens=100))


async def call(ledger, worst, actual=None, after_search=False):
    try:
        await ledger.reserve(reserved := reservation(worst), after_search=after_search)
    except Blocked as blocked:
        return blocked.problem.reason
    await asyncio.sleep(0.01)
    await ledger.settle(reserved, Call(id="1", role="task", spend=Spend(usd=actual or worst, tokens=10)))
    return "made"


async def test_overlapping_calls_cannot_exceed_the_budget(tmp_path):
    ledger = await opened(tmp_path)
    outcomes = await asyncio.gather(*(call(ledger, 0.4) for _ in range(20)))
    assert sorted(outcomes) == [Reason.OUT_OF_BUDGET] * 18 + ["made"] * 2
    assert ledger.spent.usd == 0.8


async def test_a_call_held_up_only_by_reservations_waits(tmp_path):
    ledger = await opened(tmp_path)
    assert await asyncio.gather(*(call(ledger, 0.4, 0.01) for _ in range(20))) == ["made"] * 20
    assert ledger.spent.usd == 0.2


@pytest.mark.parametrize("flushed", [False, True])
async def test_a_gateway_that_dies_loses_the_calls_then_open_and_no_more(tmp_path, flushed):
    dying = await opened(tmp_path)
    await call(dying, 0.9, 0.1)
    await dying.reserve(reservation(0.7), after_search=False)
    if flushed:
        await dying.flush()
    for _ in range(3):  # and no later start counts them again
        successor = await opened(tmp_path)
        assert (successor.balance.by_role["task"].usd, successor.balance.lost.usd) == (0.1, 0.7)
    assert await call(successor, 0.4) == Reason.OUT_OF_BUDGET


@pytest.mark.parametrize("restored", [None, "an old copy"])
async def test_a_lost_balance_is_made_again_from_the_journal(tmp_path, restored):
    (tmp_path / "ledger.json").write_text('{"byRole": {"meta": {"tokens": 5}}, "lease": {"tokens": 7}}')  # format 1
    ledger = await opened(tmp_path)
    old = (tmp_path / "ledger.json").read_bytes()
    await asyncio.gather(*(call(ledger, 0.01) for _ in range(5)))
    await ledger.reserve(reservation(0.1), after_search=False)
    whole = (await opened(tmp_path)).balance
    (tmp_path / "ledger.json").write_bytes(old) if restored else (tmp_path / "ledger.json").unlink()
    assert ((await opened(tmp_path)).balance, whole.spent.tokens) == (whole, 5 + 7 + 50 + 100)


async def test_a_balance_that_cannot_be_made_again_is_refused(tmp_path):
    with pytest.raises(Damaged, match=r"ledger.json is missing .* only 0 of the 270 tokens"):
        await opened(tmp_path, at_least=270)
    assert list(tmp_path.iterdir()) == []


async def test_the_search_leaves_the_verdict_its_share(tmp_path):
    ledger = await opened(tmp_path, Budget(usd=1))
    assert await call(ledger, 0.95) == Reason.OUT_OF_BUDGET
    assert await call(ledger, 0.95, after_search=True) == "made"


async def test_no_call_is_made_until_its_reservation_is_stored(tmp_path):
    ledger = await opened(tmp_path)
    (in_the_way := tmp_path / "ledger" / "1.json" / "in the way").mkdir(parents=True)
    assert await call(ledger, 0.6) == Reason.STORAGE_UNAVAILABLE
    in_the_way.rmdir()
    in_the_way.parent.rmdir()
    assert (await call(ledger, 0.6), ledger.spent.usd) == ("made", 0.6)


async def test_a_token_budget_holds_too(tmp_path):
    ledger = await opened(tmp_path, Budget(tokens=110))
    with pytest.raises(Blocked, match=r"100 tokens, and 99 is left for the search; raise spec.budget.tokens"):
        await ledger.reserve(reservation(0), after_search=False)
