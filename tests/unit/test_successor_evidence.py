"""Fresh test tasks have their own look, and a line of runs does not become convincing by chance."""

from dataclasses import replace

import successors

from hyperagents.records.trial import Trial
from hyperagents.verdict.comparison import Match
from hyperagents.verdict.doubts import Case, cautions, objections


def case(gains, fresh):
    before, after = ([[Trial(task="", purpose="verdict", score=float(g == s)) for g in gains]] for s in (-1, 1))
    return Case(1, [Match("data", 1, before, after, fresh)], looks=21, inherited_looks=20)


def test_fresh_tasks_can_convince_when_the_others_are_worn_out():
    gains = [1] * 8 + [0] * 92
    assert objections(fresh := case(gains, 20)) == []
    assert any(each.startswith("the evidence against the seed is the 20 fresh test") for each in cautions(fresh))
    assert "may be luck at look 21" in objections(case(gains, 0))[0]
    assert objections(case(gains[::-1], 20))
    assert objections(replace(fresh, looks=40))


def test_fresh_tasks_cannot_hide_a_loss_on_the_others():
    assert objections(case([1] * 15 + [0] * 70 + [-1] * 15, 20))


async def test_a_line_is_seldom_convincing_by_chance_and_still_finds_a_gain():
    same, growing = await successors.line_of(100, 0, None, 10), await successors.line_of(15, 15, 30, 5)
    counted, forgotten = (
        successors.false_shares(same, 250, 0, is_binary=True, counts_looks=c)[0] for c in (True, False)
    )
    assert counted <= 0.05
    assert counted < forgotten
    assert successors.false_shares(growing, 100, 0, is_binary=False)[1] <= 0.05
    assert successors.power(growing, 5, 50, 0, is_binary=True) > 0.1
