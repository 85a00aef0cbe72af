"""Pareto, screening, Chain and Climb, through the real driver."""

from collections import Counter

import pytest
import skill_searches
import skills
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.api.base import BadInput
from hyperagents.api.errors import parse
from hyperagents.api.progress import Reason
from hyperagents.api.run import EvolutionRun
from hyperagents.api.search import Search
from hyperagents.records.orders import EditOrder, EvaluateOrder, JobResult
from hyperagents.search.pareto import tasks_won
from hyperagents.search.presets import PRESETS
from hyperagents.search.screening import aimed_at
from support.manifests import run_document
from support.world import World

CHAIN = {"parentSelection": {"type": "Chain"}, "screening": {"tasks": 3}}
CLIMB = {"parentSelection": {"type": "Climb"}, "screening": {"tasks": 3, "failures": 0}}


def parents(world):
    return [agent.spec.parent for _, agent in sorted(world.generations.items())]


def works(world, kind):
    return [world.orders[job].work for job in world.started if isinstance(world.orders[job].work, kind)]


def test_an_agent_wins_only_the_tasks_that_no_better_agent_does_as_well():
    assert tasks_won({5: [1, 1, 0, 0, 0.2], 3: [1, 0, 1, 0, 0.5], 4: [1, 0, 1, 0]}) == {5: 2, 3: 2}


def test_pareto_keeps_a_weak_specialist_in_play_and_drops_an_agent_that_adds_nothing():
    world = World(generations=30, parallelism=1, search={"parentSelection": {"type": "Pareto"}})
    solved = {0: range(10), 1: range(14, 20)}
    world.solves = lambda index, split, position: position in solved.get(index, range(8))
    assert Counter(parents(world.play(rounds=1000))[2:]).keys() == {0, 1}


@given(st.integers(1, 10_000), st.integers(1, 100), st.integers(0, 12), st.integers(1, 500))
def test_an_edit_aims_at_tasks_of_the_split_and_doubling_loses_none(child, tasks, doublings, size):
    aim, doubled = aimed_at(child, tasks, doublings, size), aimed_at(child, tasks, doublings + 1, size)
    assert set() < set(aim) <= set(doubled) <= set(range(size))


def test_a_child_that_does_no_better_on_its_aim_meets_no_other_task():
    world = World(generations=2, parallelism=1, search={"screening": {"tasks": 4}})
    solved = {0: {0, 5}, 1: {1, *range(4, 20)}, 2: {4, 5}}
    world.solves = lambda index, split, position: position in solved[index]
    world.play()
    assert (world.outcomes, parents(world)) == (["Scored", "NoGain", "Scored"], [None, 0, 0])
    assert world.generations[1].status.message.endswith(
        "4 tasks that its edit aimed at it scores 0.25, and its parent 0.25"
    )
    assert [work.positions for work in works(world, EvaluateOrder) if work.agent == 1] == [{"train": (0, 4)}]
    first, second = works(world, EditOrder)
    assert (first.aim, second.aim) == ({"parity": (0, 4)}, {"parity": (4, 8)})
    assert [(each.index, each.outcome, each.screen.child) for each in second.tried] == [(1, "NoGain", 0.25)]


@pytest.mark.parametrize(("first_failure", "aim", "outcome"), [(7, (0, 12), "Scored"), (99, (0, 20), "Scored")])
def test_the_aim_widens_until_the_parent_fails_a_task(first_failure, aim, outcome):
    world = World(search={"screening": {}})
    world.solves = lambda index, split, position: bool(index) or position < first_failure
    (edit,) = works(world.play(), EditOrder)
    assert (edit.aim["parity"], world.outcomes[1]) == (aim, outcome)


def improving(world):
    """Each child gets right the tasks that it aimed at, and two more of validation and test than the one before."""
    world.solves = lambda index, split, position: position < (3 * index if split == "train" else 4 + 2 * index)
    return world


def test_a_chain_is_scored_at_its_third_link_and_at_its_last():
    world = improving(World(generations=5, parallelism=1, search=CHAIN)).play()
    assert parents(world) == [None, 0, 1, 2, 3, 4]
    met = [agent.status.domains["parity"]["validation"].scored for _, agent in sorted(world.generations.items())]
    assert met == [20, 5, 5, 20, 5, 20]
    assert (world.status.best.generation, world.status.best.score, world.status.verdict.generation) == (5, 0.7, 5)


def test_a_chain_that_ends_worse_is_left_and_a_link_that_breaks_the_agent_is_not_built_on():
    world = World(generations=6, parallelism=1, search=CHAIN)
    on_validation = {0: 14, 3: 10, 4: 0}
    world.solves = lambda i, split, position: position < (3 * i if split == "train" else on_validation.get(i, 16))
    assert parents(world.play()) == [None, 0, 1, 2, 0, 0, 5]
    assert world.generations[4].status.message == "its first few tasks put it far behind its parent"
    assert world.status.best.generation == 6


def test_the_first_link_on_a_seed_that_failed_its_gate_is_scored_at_once():
    world = World(generations=3, parallelism=1, search=CHAIN, domain={"stages": [{"tasks": 10, "scoreAbove": 0}, {}]})
    world.solves = lambda index, split, position: position < 3 * index
    assert (world.play().outcomes[0], world.status.best.generation, world.status.best.score) == (
        "StoppedEarly",
        3,
        0.45,
    )

    assert [each.status.stages for _, each in sorted(world.generations.items())] == [2, 3, 1, 3]
    assert world.generations[2].status.message.startswith("it took the 3 tasks that it aimed at from 0 to 1")


def test_a_run_ends_although_the_last_stage_of_a_chain_fails():
    world = improving(World(generations=1, search=CHAIN, domain={"stages": [{"tasks": 10}, {}]}))

    def fail_last_stage(work):
        is_last = isinstance(work, EvaluateOrder) and work.agent and work.positions.get("validation") == (10, 20)
        return JobResult(broken="it does not start") if is_last else None

    link = world.play(fail_last_stage, rounds=20).generations[1].status
    assert (world.status.phase, link.phase, link.outcome) == ("Succeeded", "Done", "StoppedEarly")
    assert (link.message, link.score_basis) == ("it does not start", "estimated from 10 of 20 tasks")


def test_the_best_agent_is_never_a_link_that_only_inherited_its_score():
    world = improving(World(generations=9, parallelism=3, search=CHAIN))
    for _ in range(150):
        best = world.play(rounds=1).status.best
        assert not best or world.generations[best.generation].status.domains["parity"]["validation"].scored == 20
    assert (world.status.phase, world.status.best.generation > 0) == ("Succeeded", True)


def climbing(solved_in_ten, **spec):
    """Each child gets right the tasks that it aimed at, and on validation as many of every ten as is given."""
    world = World({"train": 100, "validation": 100, "test": 20}, **{"parallelism": 1, "search": CLIMB} | spec)
    world.solves = lambda i, split, n: n < 3 * i if split == "train" else n % 10 < solved_in_ten(i, n)
    return world


def scored_on(world, split):
    return [agent.status.domains["parity"][split].scored for _, agent in sorted(world.generations.items())]


def test_climb_edits_the_best_and_stops_scoring_a_child_that_is_clearly_behind():
    world = climbing(lambda index, _: [6, 2, 8, 6, 8, 2][index], generations=5).play()
    assert (parents(world), world.status.best.generation) == ([None, 0, 0, 2, 2, 4], 2)
    assert (scored_on(world, "validation"), scored_on(world, "train")) == ([100, 10, 100, 20, 100, 10], [10] * 6)
    behind = world.generations[3].status
    assert (behind.message, behind.score_basis) == ("it is clearly behind agent 2", "estimated from 20 of 100 tasks")
    assert set(world.outcomes) == {"Scored"}, "an outcome, which editors see, tells nothing of validation"


def test_a_child_that_is_clearly_ahead_is_the_best_although_the_budget_ends_its_scoring():
    world = climbing(lambda index, _: [4, 8][index], generations=1, budget={"tokens": 10**6})

    def spent(work):
        is_last = isinstance(work, EvaluateOrder) and work.agent and work.positions.get("validation") == (40, 100)
        return world.problem(Reason.OUT_OF_BUDGET) if is_last else None

    best = world.play(spent).generations[1].status
    assert (world.status.phase, world.status.verdict.generation) == ("Succeeded", 1)
    assert (best.score, best.score_basis) == (0.8, "estimated from 40 of 100 tasks")


@pytest.mark.parametrize("parallelism", [1, 3])
def test_a_child_that_begins_well_by_luck_loses_the_lead_on_further_tasks(parallelism):
    world = climbing(lambda i, n: 10 if i and n < 10 else 3 if i else 6, generations=3, parallelism=parallelism)
    bests = [world.play(rounds=1).status.best for _ in range(80)]
    assert {best.generation for best in bests if best} > {0}
    assert (world.status.phase, world.status.best.generation) == ("Succeeded", 0)


@pytest.mark.parametrize("preset", ["prompt", "examples", "code"])
def test_the_simulation_chooses_as_the_driver_does(preset):
    made_up = skills.World(skills.LANDSCAPES["separate"], 3)
    simulated, edit, made = skill_searches.Ours(made_up, Search.model_validate(PRESETS[preset]), 0), made_up.edit, {}
    made_up.edit = lambda *arguments: made.setdefault(simulated.steps, edit(*arguments))
    while simulated.steps < 20:
        simulated.step()
    gate = {"stages": [{"tasks": skill_searches.GATE_TASKS, "scoreAbove": 0}, {}]}
    sizes = {"train": skills.TASKS, "validation": skills.TASKS, "test": 0}
    world = World(sizes, generations=20, parallelism=1, search=PRESETS[preset], domain=gate)
    world.solves = lambda i, split, n: made_up.trial(made.get(i, made_up.seed), n + skills.TASKS * (split != "train"))
    scored = {n: each.spec.parent for n, each in world.play(rounds=1000).generations.items() if each.status.stages}
    assert scored == {n: each.parent for n, each in simulated.agents.items()}
    assert len(set(scored.values())) > 3


@pytest.mark.parametrize(
    ("spec", "fix"),
    [
        ({"search": {"parentSelection": {"type": "Chain"}}}, "set screening"),
        ({"search": {"parentSelection": {"type": "Climb"}}}, "set screening"),
        ({"search": CHAIN | {"racing": {}}}, "leave out racing"),
        ({"search": {"screening": {}, "ensemble": {}}}, "remove one of them"),
        ({"search": {"metaAgent": {"type": "DGM", "method": "Examples"}}}, "remove method"),
        ({"search": {"metaAgent": {"method": "Reflection"}}, "agent": {"metaCommand": ["sh"]}}, "remove one of them"),
    ],
)
def test_settings_that_cannot_go_together_are_refused(spec, fix):
    with pytest.raises(BadInput, match=fix):
        parse(EvolutionRun, run_document(**spec))
