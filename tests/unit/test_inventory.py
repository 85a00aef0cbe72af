"""A pass looks only at what is open or has changed, and decides as if it had looked at everything."""

import random
import sys
from collections import Counter
from dataclasses import replace
from itertools import count, islice

import pytest

from hyperagents.api.evaluation import EvaluationSpec, EvaluationStatus
from hyperagents.api.generation import Generation, GenerationSpec, GenerationStatus
from hyperagents.api.progress import Reason
from hyperagents.api.run import EvolutionRun
from hyperagents.reconcile import driver, names
from hyperagents.reconcile.plan import plan
from hyperagents.reconcile.queries import needed_trials
from hyperagents.reconcile.state import Create, StartJob
from hyperagents.reconcile.work import needed_results
from hyperagents.records.orders import EditResult, JobResult
from hyperagents.search.inventory import Inventory, key_of
from hyperagents.search.quarantine import quarantined
from support.cached_world import CachedWorld, grown
from support.manifests import run_document

RUN = EvolutionRun.model_validate(run_document())
SEARCHES = {
    "paper": {},
    "selectors": {"parentSelection": {"type": "Agent"}},
    "clade": {"parentSelection": {"type": "Clade", "expansion": 0.3}},
    "racing": {"racing": {}, "taskCost": {"perThousandTokens": 0.1}},
    "ensemble": {"ensemble": {}},
    "pareto": {"parentSelection": {"type": "Pareto"}},
    "chain": {"parentSelection": {"type": "Chain"}, "screening": {"tasks": 10}, "editorSelection": "Gain"},
    "climb": {"parentSelection": {"type": "Climb"}, "screening": {"tasks": 10}},
}


def score_above(agent, least):
    return agent.status.score if agent.status.score > least else None


def score_of(agent):
    return agent.status.score or None


def its_agent(evaluation):
    return [evaluation.spec.generation]


def is_of_a_good_agent(evaluation, agents):
    return evaluation.status.is_over and any(agent.status.score > 0.4 for agent in agents)


def scores_of(agents):
    return [agent.status.score for agent in agents.values()]


def any_object(draw):
    index = draw.randrange(12)
    if draw.random() < 0.5:
        status = EvaluationStatus(phase=draw.choice(["Running", "Succeeded"]))
        spec = EvaluationSpec(run=RUN.name, generation=index, domain="parity", splits=["train"])
        return names.new_evaluation(RUN, draw.choice("ab"), spec).but(status=status)
    spec = GenerationSpec(run=RUN.name, index=index, parent=draw.randrange(index) if index else None)
    return names.new_generation(RUN, spec).but(status=GenerationStatus(score=draw.choice([0, 0.3, 0.6, 0.9])))


@pytest.mark.parametrize("seed", range(5))
def test_every_query_gives_what_a_scan_gives(seed):
    draw, inventory, objects, least, named = random.Random(seed), Inventory(), {}, 0, [1]
    for _ in range(300):
        before = inventory.agents | inventory.evaluations
        for item in (any_object(draw) for _ in range(draw.randrange(4))):
            if draw.random() < 0.2:
                objects.pop(key_of(item), None)
                inventory.remove(item)
            else:
                objects[key_of(item)] = item
                inventory.put(item)
        assert inventory.agents | inventory.evaluations == before
        inventory.catch_up()
        if draw.random() < 0.05:
            least, named = draw.choice([0, 0.5]), draw.sample(range(1, 12), 2)
        if draw.random() < 0.3:  # changes pile up while nobody asks
            continue

        agents = {key: each for key, each in objects.items() if isinstance(each, Generation)}
        good = {index for index, agent in agents.items() if agent.status.score > 0.4}
        over = [each for key, each in objects.items() if key not in agents and each.status.is_over]
        ranked = sorted((each for each in agents.values() if each.status.score > least), key=score_of)
        ruled_out = set()
        for index in sorted(agents):
            if index in named or agents[index].spec.parent in ruled_out:
                ruled_out.add(index)
        assert inventory.agents_by(score_above, least) == ranked
        assert inventory.count_agents(score_of) == dict(Counter(filter(None, scores_of(agents))))
        assert inventory.evaluations_where(is_of_a_good_agent, related=its_agent) == [
            each for each in over if each.spec.generation in good
        ]
        assert inventory.cached_until_agents_change(scores_of, inventory.agents) == scores_of(agents)
        assert list(islice(inventory.unused_indexes(), 3)) == list(islice((n for n in count() if n not in agents), 3))
        assert quarantined(inventory, named) == ruled_out


def decisions(observed):
    actions = [(each.name, each.make_order()) if isinstance(each, StartJob) else each for each in plan(observed)]
    return actions, needed_results(observed), needed_trials(observed)


def end_a_job(world, draw):
    job, luck = draw.choice(world.running), draw.random()
    order = world.orders[job]
    if order.work.type == "prepare" and order.prepared:  # it finds a new grader
        domains = [domain.but(grading=domain.grading + 1) for domain in order.prepared.domains]
        world.end(job, JobResult(prepared=order.prepared.but(revision=order.prepared.revision + 1, domains=domains)))
    elif order.work.type == "edit" and luck < 0.2:
        world.end(job, JobResult(edit=EditResult(outcome=draw.choice(["NoChange", "Broken"]))))
    elif order.work.type == "edit":
        files, commit = draw.randrange(8), str(order.work.index)
        edit = EditResult(commit=commit, tree=str(files), task_files=str(files // 3), editor=str(files % 3))
        world.end(job, JobResult(edit=edit))
    else:
        world.end(job, world.problem(Reason.PROVIDER_UNAVAILABLE) if luck < 0.05 else None)


def upset(world, draw, how):
    if how == "delete an agent":
        world.delete(draw.choice(list(world.generations.values())))
    elif how == "delete an Evaluation" and world.evaluations:
        world.delete(draw.choice(list(world.evaluations.values())))
    elif how == "quarantine":
        world.edit(steering={"quarantine": draw.sample(range(1, 8), draw.randrange(3))})
    elif how == "revise":
        world.edit(domains=[world.run.spec.domains[0].wire() | {"code": {"path": f"{draw.random()}.py"}}])
    elif how == "look":
        spec = {"run": "trial", "generation": 0, "domain": "parity", "splits": ["test"]}
        world.apply({"metadata": {"name": f"look-{draw.randrange(10**9)}"}, "spec": spec})
    elif how == "restart":
        world.restart()


def end_jobs(world, number):
    for _ in range(number):
        world.reconcile()
        world.end(world.running[0])


def play_with_upsets(world, draw):
    qualities = [draw.randrange(2, 10) / 10 for _ in range(11)]
    world.quality, world.tokens = qualities.__getitem__, lambda index: 100 * (1 + index % 3)
    upsets = ["delete an agent", "delete an Evaluation", "quarantine"] * 2 + ["revise", "look", "restart"]
    end_jobs(world, 6)
    for how in draw.sample(upsets, len(upsets)):
        upset(world, draw, how)
        for _ in range(draw.randrange(3, 10)):
            if world.running:
                end_a_job(world, draw)
            world.step()
        world.reconcile()
    world.play()


@pytest.mark.parametrize(("seed", "search"), list(enumerate(SEARCHES)))
def test_a_pass_decides_as_it_would_on_an_inventory_made_afresh(seed, search, monkeypatch):
    world = CachedWorld(generations=10, parallelism=3, maxJobs=2, search=SEARCHES[search] | {"patience": 8})
    passes = []

    def checked(observed):
        afresh = replace(observed, inventory=Inventory([*world.generations.values(), *world.evaluations.values()]))
        assert observed.inventory == afresh.inventory
        assert decisions(observed) == decisions(afresh)
        passes.append(observed)
        return plan(observed)

    monkeypatch.setattr(driver, "plan", checked)
    play_with_upsets(world, random.Random(seed))
    assert (world.status.phase, world.status.prepared.revision) == ("Succeeded", 1)
    assert len(passes) > 10


def lines_run_by(work):
    lines, tracer = count(), sys.gettrace()

    def trace(frame, event, _):
        next(lines)
        return trace

    sys.settrace(lambda frame, *_: trace if "hyperagents" in frame.f_code.co_filename else None)
    try:
        work()
    finally:
        sys.settrace(tracer)
    return next(lines)


def chooses(action, observed):
    """Choosing a parent or an agent to score further may read every agent, and so may the order for an edit."""
    if isinstance(action, StartJob):
        return "-edit-" in action.name or "-select-" in action.name
    if isinstance(action, Create) and isinstance(action.object, Generation):
        return True
    return isinstance(action, Create) and observed.generations[action.object.spec.on_behalf_of].status.phase == "Done"


def work_of_passes(agents, search, monkeypatch):
    """In lines of our code, while a few Jobs start and end."""
    world = grown(agents, search=search | {"patience": 100_000}, steering={"quarantine": [2]})  # half of all agents
    end_jobs(world, 6)  # each query has now been asked once
    one_pass, choices, work = world.step, [], []

    def noted(observed):
        actions = plan(observed)
        choices[:] = [each for each in actions if chooses(each, observed)]
        return actions

    def counted():
        lines = lines_run_by(one_pass)
        if not choices:
            work.append(lines)

    world.step = counted
    with monkeypatch.context() as patch:
        patch.setattr(driver, "plan", noted)
        end_jobs(world, 5)
    return work


@pytest.mark.parametrize("search", SEARCHES)
def test_a_pass_that_chooses_no_agent_does_no_more_work_in_a_larger_run(search, monkeypatch):
    few, many = 80, 400
    search = SEARCHES[search]
    small, large = (work_of_passes(agents, search, monkeypatch) for agents in (few, many))
    assert len(small) > 10
    # Any scan costs at least one line for each further agent.
    assert max(b - a for a, b in zip(small, large, strict=True)) < (many - few) / 2


def test_a_run_sees_nothing_of_an_earlier_one_with_its_name_and_survives_a_copied_agent():
    world = CachedWorld(generations=1).play()
    child = world.generations[1]
    copy = child.but(metadata=child.metadata.but(name="copy", uid="copy"))
    for is_deleted in (False, True):
        world.cache.take_event("Generation", copy.wire(), deleted=is_deleted)
        inventory = world.cache.inventory_of(world.run)
    assert inventory.agents == world.generations
    assert world.cache.inventory_of(world.run.but(metadata=world.run.metadata.but(uid="later"))) == Inventory()


def test_the_cache_knows_when_an_agent_last_got_its_outcome():
    world, key = CachedWorld(generations=2), ("default", "trial")
    assert world.cache.last_outcome_at(key) is None
    newest = max(agent.status.finished_at for agent in world.play().generations.values())
    world.keep(world.generations[0])
    assert world.cache.last_outcome_at(key) == newest > world.generations[0].status.finished_at
