"""A person's acts, through the real driver."""

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.records import JobResult
from hyperagents.api.run import PreparedAgent
from hyperagents.engine.driver import check_unchanged
from support.world import World

CHAIN = {"parentSelection": {"type": "Best"}}
EDIT = {"name": "mine", "parent": 1, "source": {"configMap": {"name": "edited"}}}


def parents(world):
    return [agent.spec.parent for _, agent in sorted(world.generations.items())]


def edits(world):
    return {order.work.index: order for order in world.orders.values() if order.work.type == "edit"}


@pytest.mark.parametrize("type", ["Best", "Clade", "Agent"])
def test_a_quarantined_lineage_is_neither_parent_nor_best_nor_shown(type):
    world = World(generations=3, search={"parentSelection": {"type": type}}).play()
    line = {1} | {index for index, parent in enumerate(parents(world)) if parent == 1}
    line |= {index for index, parent in enumerate(parents(world)) if parent in line}
    world.quality = lambda index: 0.1
    world.edit(generations=6, steering={"quarantine": [1]})
    world.play()
    assert (world.status.phase, len(world.generations)) == ("Succeeded", 7)
    assert line.isdisjoint([world.status.best.generation, *parents(world)[4:]])
    assert line.isdisjoint(agent.index for agent in edits(world)[6].work.agents)
    assert "a person quarantined" in world.status.verdict.cautions[0]


def test_another_best_by_quarantine_is_another_look_and_a_release_undoes_it():
    world = World(generations=2, search=CHAIN).play()
    world.edit(steering={"quarantine": [2, 9]})
    assert (world.play().status.verdict.generation, world.status.verdict.test_looks) == (1, 2)
    assert "there is no agent 9" in world.status.notices[0]
    world.edit(steering={})
    assert world.play().status.verdict.generation == 2
    done = [(act.kind, act.agent) for act in world.status.steered]
    assert done == [("Quarantine", 2), ("Quarantine", 9), ("Release", 2), ("Release", 9)]


def test_a_hint_reaches_later_edits_and_the_verdict_says_whose():
    world = World(generations=1, search=CHAIN).play()
    given = world.now
    world.edit(generations=2, steering={"hints": ["Look at refunds."]})
    world.play()
    assert [order.spec.steering.hints for order in edits(world).values()] == [[], ["Look at refunds."]]
    assert [(act.at, act.text) for act in world.status.steered] == [(given, "Look at refunds.")]
    assert world.status.verdict.cautions[0].endswith("in the making of agent 2")


def test_an_added_edit_is_a_child_beyond_generations_and_is_made_once():
    world = World(generations=1, search=CHAIN).play()
    world.edit(steering={"add": [EDIT]})
    archived = [PreparedAgent(name="mine", request="r", commit="given", tree="t")]
    prepared = JobResult(prepared=world.status.prepared.but(additions=archived))
    world.play(lambda work: prepared if work.type == "prepare" else None)
    world.edit(generations=2)
    world.play()
    assert (parents(world), [order.work.given for order in edits(world).values()]) == (
        [None, 0, 1, 2],
        [None, "given", None],
    )
    assert "by hand, in agent 2 (mine)" in world.status.verdict.cautions[0]


def test_patience_ends_the_search_and_may_be_raised():
    world = World(generations=10, search=CHAIN | {"patience": 2})
    world.quality = lambda index: 0.5 if index == 1 else 0.2
    assert (world.play().status.finished, world.status.condition("Complete").reason) == (3, "PatienceEnded")
    before, jobs = world.run, len(world.started)
    world.edit(search=CHAIN | {"patience": 4})
    check_unchanged(before, world.run)
    assert world.play().status.finished == 5
    assert not any("prepare" in job for job in world.started[jobs:])
    world.edit(search={"patience": 4})
    with pytest.raises(BadInput, match="but for patience"):
        check_unchanged(before, world.run)


def test_showing_test_tasks_is_a_look():
    world = World(generations=1).play()
    world.edit(steering={"looks": 1})
    assert (world.status.phase, world.status.verdict.test_looks) == ("Succeeded", 2)
    world.edit(generations=2)
    assert "this is look 3" in world.play().status.verdict.cautions[-1]
