"""Judging one editor against another: how often that is wrong, and what counts."""

import editor_verdict as simulation
import pytest

from hyperagents.cli.eval import USUAL_CHILDREN
from hyperagents.records.trial import Context, Trial
from hyperagents.verdict.editors import Contest, judge


@pytest.mark.parametrize("name", simulation.EQUAL)
def test_between_equal_editors_a_difference_is_claimed_in_at_most_one_case_in_twenty(name):
    cases = [(3, 50), (10, 200), (USUAL_CHILDREN, 10), (USUAL_CHILDREN, 50), (50, 50)]
    for case in cases:
        # A short sample cannot tell 4% from 6%, so one that comes near the limit is run at full length.
        if sum(simulation.claims(*simulation.EQUAL[name], *case, runs=200)) > 0.03:
            assert sum(simulation.claims(*simulation.EQUAL[name], *case, simulation.RUNS)) <= 0.05


def test_few_tasks_that_may_miss_one_editors_fix_lead_to_no_false_claims():
    assert sum(simulation.claims(*simulation.TUNING["one fix, varied fixes"], 50, 10, runs=500)) <= 0.05


def test_the_usual_number_of_children_finds_a_lead_of_a_tenth_on_fifty_tasks():
    ahead, behind = simulation.usual(0.12), simulation.usual(0.02)
    assert simulation.claims(ahead, behind, USUAL_CHILDREN, 50, runs=200)[0] >= 0.8
    assert simulation.claims(behind, ahead, USUAL_CHILDREN, 50, runs=200)[1] >= 0.8


def solving(count, tasks=20, copies=1):
    """Trials in which the first tasks are solved, each asked `copies` times."""
    return [
        Trial(task=f"{n}.{copy}", purpose="evaluation", score=n < count, valid=True, context=Context(links=[str(n)]))
        for n in range(tasks)
        for copy in range(copies)
    ]


def judged(ours, seeds, children=25):
    return judge(Contest({"d": 1}, {"d": seeds}, [{"d": ours}] * children, [{"d": seeds}] * children))


def test_many_children_that_all_fix_the_same_two_tasks_prove_nothing_and_copies_of_those_add_nothing():
    found = judged(solving(12), solving(10), children=100)
    assert (found.result, found.difference) == ("Inconclusive", pytest.approx(0.1))
    assert judged(solving(12, copies=10), solving(10, copies=10), children=100) == found
    assert judged(solving(120, tasks=200), solving(100, tasks=200), children=100).result == "Improved"


def test_editors_that_change_nothing_are_not_shown_to_be_equal():
    found = judged(solving(10), solving(10), children=3)
    assert (found.result, found.difference, found.low < -0.1, found.high > 0.1) == ("Inconclusive", 0, True, True)


def test_one_distinct_task_shows_nothing():
    found = judged(solving(1, tasks=1, copies=5), solving(0, tasks=1, copies=5))
    assert (found.result, found.low, found.high) == ("Inconclusive", -1, 1)


def test_domains_count_by_their_weights():
    seed, child = {"a": solving(10), "b": solving(10)}, {"a": solving(0), "b": solving(12)}
    found = judge(Contest({"a": 3, "b": 1}, seed, [child] * 25, [seed] * 25))
    assert (found.result, found.difference, found.seed_score) == ("Regressed", pytest.approx(-0.35), 0.5)
