"""A person's acts, through the real driver."""

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.evaluation import Quoted
from hyperagents.api.run import PreparedAgent
from hyperagents.reconcile.driver import check_unchanged
from hyperagents.records.orders import EditResult, JobResult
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
    assert (world.play().status.verdict.generation, world.status.verdict.test_looks) == (2, 2)
    done = [(act.kind, act.agent) for act in world.status.steered]
    assert done == [("Quarantine", 2), ("Quarantine", 9), ("Release", 2), ("Release", 9)]


def test_a_verdict_that_falls_back_to_the_seed_is_no_further_look():
    world = World(generations=2, search=CHAIN).play()
    world.edit(steering={"quarantine": [1]})
    assert (world.play().status.verdict.generation, world.status.verdict.test_looks) == (0, 1)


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


def test_the_same_test_tasks_are_revealed_once():
    world = World(generations=1).play()
    for looks in (1, 2, 0, 1):
        world.edit(steering={"looks": looks})
    assert (world.status.looks.count, [act.kind for act in world.status.steered]) == (2, ["Look"])


@pytest.mark.parametrize("counted", [None, ["verdict-3"]], ids=["now", "as 0.2.0 named it"])
@pytest.mark.parametrize("child", ["NoChange", "worse"])
def test_a_verdict_on_the_same_best_agent_is_no_further_look(child, counted):
    world = World(generations=3, search=CHAIN).play()
    if counted:
        world.keep(world.run.but(status=world.status.but(looks=world.status.looks.but(counted=counted))))
    world.quality, unchanged = lambda index: 0.1, JobResult(edit=EditResult(outcome="NoChange"))
    world.edit(generations=4)
    verdict = world.play(lambda work: unchanged if (work.type, child) == ("edit", "NoChange") else None).status.verdict
    assert (verdict.generation, verdict.children, verdict.test_looks, verdict.convincing) == (3, 4, 1, True)


def test_a_verdict_is_outdated_while_another_agent_is_tested():
    world = World(generations=3, search=CHAIN).play()
    world.edit(steering={"quarantine": [3]})
    assert (world.status.best.generation, world.status.verdict.convincing) == (2, False)
    assert "agent 3, which is quarantined" in world.status.verdict.outdated
    assert (world.play().status.verdict.generation, world.status.verdict.outdated) == (2, None)


@pytest.mark.parametrize("act", [{"hints": ["Look at refunds."]}, {"add": [EDIT]}], ids=["hint", "edit"])
@pytest.mark.parametrize("is_late", [True, False])
def test_the_verdict_says_when_an_act_came_after_the_test_split_was_revealed(act, is_late):
    world = World(generations=1, search=CHAIN).play()
    archived = [PreparedAgent(name="mine", request="r", commit="given", tree="t")]
    prepared = JobResult(prepared=world.status.prepared.but(additions=archived))
    world.edit(steering={"looks": 1} if is_late else act)
    world.edit(steering=act | {"looks": 1}, generations=1 + ("hints" in act))
    verdict = world.play(lambda work: prepared if work.type == "prepare" else None).status.verdict
    assert verdict.generation == 2
    assert any("into agent 2 after the test split was revealed" in each for each in verdict.cautions) == is_late


@pytest.mark.parametrize(
    ("quoted", "hints", "objection"),
    [
        (Quoted(in_agent=1), ["Be brief."], "the text of a test task is in agent 3, so the gain may be memory"),
        (Quoted(in_hints=2), ["Be brief."], "the text of 2 test tasks is in a hint, so the gain may be memory"),
        (Quoted(in_agent=1), [], None),
    ],
)
def test_a_test_task_that_a_person_passed_on_is_never_convincing(quoted, hints, objection):
    world = World(generations=3, search=CHAIN, steering={"hints": hints}, domain={"tasksPerJob": 40})

    def finding(work):
        if work.type == "evaluate" and work.purpose == "verdict" and work.agent:
            assert (work.hints or []) == hints
            return JobResult(shard=world.good_result(world.orders[world.running[0]]).shard.but(quoted=quoted))
        return None

    verdict = world.play(finding).status.verdict
    assert (verdict.result, verdict.convincing) == ("Improved", not objection)
    assert verdict.objections == ([objection] if objection else [])
    assert any("by chance or through a leak" in each for each in verdict.cautions) == (not objection)
