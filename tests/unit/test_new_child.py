"""An Evaluation that has an agent's editor make a new child of the seed, and scores that."""

from datetime import timedelta

import pytest
from pydantic import ValidationError

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.progress import Reason
from hyperagents.reconcile.attempts import MOST_FAILURES
from hyperagents.records.orders import EditResult, JobResult
from support.manifests import evaluation
from support.world import World

MADE = JobResult(edit=EditResult(commit="new"))


def of_editor(name, agent, **child):
    return evaluation(name, "trial", generation=agent, splits=["validation"], child={"number": 7} | child)


def made(work):
    return MADE if work.type == "edit" else None


@pytest.fixture
def world():
    finished = World(generations=3, search={"parentSelection": {"type": "Latest"}}, steering={"hints": ["Later."]})
    finished.play().started.clear()
    return finished


def orders(world, type):
    return [world.orders[job] for job in world.started if world.orders[job].work.type == type]


def test_both_editors_get_one_order_that_has_nothing_of_the_later_run(world):
    before = world.status, dict(world.generations)
    world.apply(of_editor("ours", 2))
    world.apply(of_editor("seeds", 0))
    world.play(made)
    ours, seeds = orders(world, "edit")
    assert (ours.work.editor, seeds.work.editor) == (["0", "1", "2"], ["0"])
    assert len({ours.work.id, seeds.work.id, ours.work.index}) == 3
    assert ours.but(work=ours.work.but(editor=["0"], outside_id=seeds.work.id)) == seeds
    work = ours.work
    assert (work.lineage, [each.index for each in work.agents], work.tried, list(work.shown)) == (["0"], [0], [], [0])
    assert not ours.spec.steering.hints
    scored = [(each.work.lineage, list(each.work.positions)) for each in orders(world, "evaluate")]
    assert scored == [(["0", "new"], ["validation"])] * 2
    assert (world.evaluations["ours"].status.phase, world.status, world.generations) == ("Succeeded", *before)


@pytest.mark.parametrize("outcome", ["NoChange", "Broken"])
def test_a_child_that_is_broken_or_unchanged_is_not_scored(world, outcome):
    world.apply(of_editor("ours", 2))
    world.play(lambda work: JobResult(edit=EditResult(outcome=outcome, message="why")))
    status = world.evaluations["ours"].status
    assert (status.is_over, status.child.outcome, status.message, len(world.started)) == (True, outcome, "why", 1)


@pytest.mark.parametrize(("reason", "outcome"), [(Reason.PROVIDER_UNAVAILABLE, None), (Reason.INTERRUPTED, "Unscored")])
def test_an_outage_is_waited_out_and_an_edit_that_keeps_dying_is_not_blamed(world, reason, outcome):
    world.apply(of_editor("ours", 2))
    for _ in range(MOST_FAILURES + 2):
        world.play(lambda work: world.problem(reason), rounds=1)
        world.now += timedelta(hours=1)
    status = world.play(made).evaluations["ours"].status
    assert (status.is_over, status.child.outcome) == (True, outcome)
    assert len({each.work.id for each in orders(world, "edit")}) == 1  # so its replies are paid for once


def test_a_further_domain_scores_the_same_child_without_an_edit(world):
    world.apply(of_editor("second", 2, madeBy="first"))
    assert "no Evaluation 'first' that made a child" in world.play().evaluations["second"].status.message
    world.apply(of_editor("first", 2))
    world.play(made)
    assert (len(orders(world, "edit")), [each.work.lineage[-1] for each in orders(world, "evaluate")]) == (
        1,
        ["new", "new"],
    )


def test_a_new_grader_grades_the_same_child_again(world):
    world.apply(of_editor("ours", 2))
    world.play(made)
    world.keep(world.run.but(status=world.status.but(prepared=world.status.prepared.but(revision=1))))
    status = world.play(made).evaluations["ours"].status
    assert (status.phase, status.revision, len(orders(world, "edit"))) == ("Succeeded", 1, 1)


def test_a_new_child_is_never_scored_on_test():
    with pytest.raises(ValidationError, match="scored on validation"):
        Evaluation.model_validate(evaluation("mine", "trial", child={"number": 1}))
