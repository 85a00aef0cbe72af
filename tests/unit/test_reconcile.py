from datetime import timedelta

import pytest

from hyperagents.api.progress import Reason
from hyperagents.reconcile.state import JobState, Wait
from hyperagents.records.orders import EditResult, JobResult
from support.manifests import evaluation
from support.world import World

GATED = {"stages": [{"tasks": 10, "scoreAbove": 0.1}, {}]}


def scores_agent(work, index):
    return work.type == "evaluate" and work.lineage[-1] == str(index)


def test_a_run_ends_with_a_verdict_and_nothing_running():
    world = World(generations=5, parallelism=2).play()
    verdict = world.status.verdict
    assert world.outcomes == ["Scored"] * 6
    assert (verdict.result, verdict.generation, verdict.seed_score, verdict.best_score) == ("Improved", 5, 0.2, 0.7)
    assert verdict.test_looks == 1
    assert world.status.condition("Complete").status == "True"
    assert not world.jobs
    writes = world.writes
    world.step()
    assert (world.writes, world.gateway) == (writes, False)


def test_children_overlap_up_to_parallelism_with_no_barrier():
    world = World(generations=9, parallelism=3).play(rounds=2)
    assert len(world.running) == 3
    world.end(world.running[0], JobResult(edit=EditResult(outcome="NoChange")))
    world.reconcile()
    assert world.outcomes == ["Scored", "NoChange", None, None, None]


def test_draws_depend_on_the_seed_alone():
    def parents(seed):
        return [g.spec.parent for g in World(generations=12, randomSeed=seed).play().generations.values()]

    assert parents(1) == parents(1) != parents(2)


def test_a_gate_stops_an_agent_and_its_unseen_tasks_count_as_zero():
    world = World(domain=GATED)
    world.quality = {0: 0.5, 1: 0.1}.get
    child = world.play().generations[1].status
    assert (child.outcome, child.rank, child.score) == ("StoppedEarly", 0.05, 0.1)
    assert child.score_basis == "estimated from 10 of 20 tasks"
    assert "0.1 on 10 train tasks is not above 0.1" in child.message
    assert "trial-1-parity-stage2" not in world.evaluations
    assert world.evaluations["trial-0-parity-stage2"].spec.tasks.offset == 10
    assert world.status.verdict.result == "Inconclusive"


def test_a_gate_with_no_task_behind_it_stops_nobody():
    world = World({"train": 5, "validation": 0, "test": 0}, domain=GATED)
    world.quality = lambda _: 0
    assert world.play().outcomes == ["Scored", "Scored"]
    assert (world.status.verdict.result, world.status.verdict.test_looks) == ("NotTested", 0)


def test_large_evaluations_are_sharded_and_summed():
    world = World(generations=0, domain={"tasksPerJob": 15}).play()
    test = world.evaluations["trial-0-parity-test"].status
    assert len(test.shards) == 3
    assert (test.splits["test"].scored, test.splits["test"].total) == (40, 40)
    assert test.splits["test"].score == pytest.approx(0.2)


@pytest.mark.parametrize("outcome", ["NoChange", "Broken"])
def test_a_failed_edit_is_neither_scored_nor_a_parent(outcome):
    failed = JobResult(edit=EditResult(outcome=outcome, message="why"))
    world = World(generations=3).play(lambda work: failed if work.type == "edit" else None)
    assert world.outcomes == ["Scored"] + [outcome] * 3
    assert {each.spec.generation for each in world.evaluations.values()} == {0}
    assert {generation.spec.parent for generation in world.generations.values()} == {None, 0}


@pytest.mark.parametrize("reason", [Reason.PROVIDER_UNAVAILABLE, Reason.STORAGE_UNAVAILABLE, Reason.DISRUPTED])
def test_an_outage_uses_up_no_attempt_however_long_it_lasts(reason):
    world = World(generations=2)
    world.play(lambda work: world.problem(reason) if scores_agent(work, 1) else None, rounds=60)
    assert (world.outcomes, world.status.phase) == (
        ["Scored", None],
        "Running" if reason is Reason.DISRUPTED else "Stalled",
    )
    assert world.play().outcomes == ["Scored"] * 3


def test_a_child_whose_workers_keep_dying_ends_as_unscored_and_never_as_zero():
    world = World(generations=2)
    world.play(lambda work: world.problem(Reason.INTERRUPTED) if scores_agent(work, 1) else None)
    assert world.outcomes == ["Scored", "Unscored", "Scored"]
    assert world.generations[1].status.score is None


def test_a_worker_that_dies_without_a_result_is_tried_again():
    world = World().play(rounds=2)
    (job,) = world.running
    world.jobs[job] = JobState(ended="evicted")
    world.reconcile()
    assert world.status.condition("Waiting").message == "evicted"
    assert world.play().outcomes == ["Scored", "Scored"]


@pytest.mark.parametrize("reason", [Reason.KEY_MISSING, Reason.POLICY_NOT_ENFORCED, Reason.PROVIDER_UNAVAILABLE])
def test_the_seed_is_never_given_up_and_a_stall_mends_itself(reason):
    world = World()
    world.play(lambda work: world.problem(reason) if scores_agent(work, 0) else None, rounds=60)
    assert (world.status.phase, world.status.condition("Stalled").reason) == ("Stalled", reason)
    assert world.play().status.phase == "Succeeded"


def test_a_stall_waits_before_it_tries_again_unless_the_run_is_edited():
    world = World().play(rounds=1, choose=lambda _: World().problem(Reason.INVALID_DATA), pause=1)
    assert (world.status.phase, world.running) == ("Stalled", [])
    world.edit(parallelism=2)
    assert (world.status.phase, len(world.running)) == ("Pending", 1)


def test_a_result_for_an_earlier_spec_is_not_taken():
    world = World()
    world.reconcile()
    world.end(world.running[0])
    world.edit(randomSeed=5)
    assert world.status.prepared is None
    assert len(set(world.started)) == 2


def test_a_seed_that_does_not_import_fails_the_run_until_its_image_is_changed():
    world = World().play(lambda work: JobResult(broken="no module") if scores_agent(work, 0) else None)
    assert (world.status.phase, world.outcomes, world.jobs, world.gateway) == ("Failed", ["Broken"], {}, False)
    world.edit(sandbox={"image": "another"})
    assert (world.play().status.phase, world.outcomes) == ("Succeeded", ["Scored"] * 2)


def test_a_child_that_does_not_import_in_its_domains_sandbox_is_broken():
    world = World(generations=2).play(lambda work: JobResult(broken="no module") if scores_agent(work, 1) else None)
    assert (world.outcomes, world.generations[1].status.message) == (["Scored", "Broken", "Scored"], "no module")


def with_new_grader(world):
    before = world.status.prepared
    domains = [domain.but(grading=domain.grading + 1) for domain in before.domains]
    return JobResult(prepared=before.but(revision=before.revision + 1, domains=domains))


@pytest.mark.parametrize("search", [{}, {"racing": {}}, {"parentSelection": {"type": "Clade"}}, {"ensemble": {}}])
def test_a_changed_grader_gives_every_agent_its_new_score_a_few_jobs_at_a_time(search):
    world = World(generations=5, search=search, domain=GATED).play()
    edits, most_jobs = sum("edit" in job for job in world.started), 0
    world.quality = lambda index: 0.9 if index == 2 else 0.3
    world.edit(domains=[world.run.spec.domains[0].wire() | {"code": {"path": "fixed.py"}}])
    world.end(world.running[0], with_new_grader(world))

    def watch(_):
        nonlocal most_jobs
        most_jobs = max(most_jobs, len(world.running))

    verdict = world.play(watch).status.verdict
    assert [agent.status.score for agent in world.generations.values()] == pytest.approx([0.3, 0.3, 0.9, 0.3, 0.3, 0.3])
    assert (verdict.generation, verdict.seed_score, verdict.best_score, verdict.test_looks) == (2, 0.3, 0.9, 2)
    assert (sum("edit" in job for job in world.started), most_jobs <= 4) == (edits, True)
    assert "grader of parity changed" in world.status.notices[0]


def test_a_run_that_its_grader_stalls_reads_the_sources_again_and_stays_stalled_meanwhile():
    world = World()
    world.play(lambda work: world.problem(Reason.GRADER_FAILED) if scores_agent(work, 0) else None, rounds=2, pause=1)
    phases = set()
    while not any("prepare" in job for job in world.running):
        world.now += timedelta(seconds=20)
        world.reconcile()
        for job in (job for job in world.running if "prepare" not in job):
            world.end(job, world.problem(Reason.GRADER_FAILED))
        phases.add(world.status.phase)
    assert phases == {"Stalled"}
    world.end(next(job for job in world.running if "prepare" in job), with_new_grader(world))
    assert world.play().status.phase == "Succeeded"


def test_an_edit_waits_until_its_parent_is_graded_again():
    world = World().play(
        lambda work: World().problem(Reason.KEY_MISSING) if work.type == "edit" else None, rounds=3, pause=1
    )
    world.edit(domains=[world.run.spec.domains[0].wire() | {"code": {"path": "fixed.py"}}])
    world.end(world.running[0], with_new_grader(world))
    world.reconcile()
    assert [world.orders[job].work.type for job in world.running] == ["evaluate"]
    assert world.play().outcomes == ["Scored"] * 2


def test_missing_test_trials_stall_a_raised_run_and_are_named():
    world = World(generations=1).play()
    world.files = {key: data for key, data in world.files.items() if "/test/1" not in key}
    world.edit(generations=2)
    assert (world.status.condition("Stalled").reason, world.running) == ("ArchiveDamaged", [])
    assert "11 of the 40 test results of parity" in world.status.message


def test_suspending_stops_all_work_and_resuming_loses_no_child():
    world = World(generations=4, parallelism=2).play(rounds=4)
    assert world.running
    world.edit(suspend=True)
    assert (world.status.phase, world.jobs, world.gateway) == ("Suspended", {}, False)
    world.edit(suspend=False)
    assert world.play().outcomes == ["Scored"] * 5


def test_raising_generations_goes_on_and_counts_another_look():
    world = World(generations=1).play()
    world.edit(generations=3)
    assert (world.status.phase, world.status.condition("Complete").status) == ("Running", "False")
    assert (world.play().status.verdict.generation, world.status.verdict.test_looks) == (3, 2)
    assert sum("0-parity-test" in job for job in world.started) == 1


def test_a_spent_budget_ends_the_search_and_a_raise_finishes_the_held_child():
    world = World(generations=4, budget={"tokens": 100})
    world.play(lambda work: world.problem(Reason.OUT_OF_BUDGET) if scores_agent(work, 2) else None)
    assert (world.status.condition("Complete").reason, world.outcomes) == ("BudgetSpent", ["Scored", "Scored", None])
    started = len(world.started)
    world.edit(parallelism=2)
    assert (len(world.started), world.status.phase) == (started, "Succeeded")
    world.edit(budget={"tokens": 1000})
    assert world.play().outcomes == ["Scored"] * 5


def test_no_budget_for_the_verdict_stalls_the_run():
    world = World(budget={"tokens": 100})
    broke = world.problem(Reason.OUT_OF_BUDGET)
    world.play(lambda work: broke if work.type == "evaluate" and work.purpose == "verdict" else None, rounds=20)
    assert (world.status.condition("Stalled").reason, world.gateway) == ("OutOfBudget", False)
    world.edit(budget={"tokens": 1000})
    assert world.play().status.verdict.test_looks == 1


def test_a_pod_that_cannot_start_shows_as_a_condition_and_costs_no_attempt():
    world = World().play(rounds=2)
    world.jobs[world.running[0]] = JobState(waiting=Wait("Unschedulable", "no GPU"), run_generation=1)
    world.now += timedelta(days=3)
    world.reconcile()
    assert (world.status.condition("Waiting").reason, world.status.message) == ("Unschedulable", "no GPU")
    world.edit(sandbox={"nodeSelector": {"pool": "cpu"}})
    assert world.orders[world.running[0]].spec.sandbox.node_selector == {"pool": "cpu"}
    assert world.generations[1].status.edit.attempt == 0


def test_a_users_evaluation_scores_afresh_and_its_look_outlives_it():
    world = World().play()
    world.apply(evaluation("again", "trial", tasks={"offset": 30}))
    world.play()
    assert world.evaluations["again"].status.splits["test"].scored == 10
    assert world.orders[world.started[-1]].work.round == world.evaluations.pop("again").metadata.uid
    world.reconcile()
    assert world.status.verdict.test_looks == 2


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"domain": "parit"}, "did you mean 'parity'"),
        ({"generation": 7}, "agent 7"),
        ({"tasks": {"offset": 40}}, "has 40"),
    ],
)
def test_an_impossible_evaluation_says_why(spec, said):
    world = World().play()
    world.apply(evaluation("odd", "trial", splits=["test"], **spec))
    world.reconcile()
    assert said in world.evaluations["odd"].status.message
    assert (world.jobs, world.status.verdict.test_looks) == ({}, 1)


RACING = {"racing": {}}
LARGE = {"train": 100, "validation": 100, "test": 40}


def tasks_met(world):
    return [agent.status.domains["parity"]["validation"].scored for agent in world.generations.values()]


def test_racing_stops_a_child_that_is_behind_and_does_not_score_it_towards_zero():
    def play(**search):
        world = World(LARGE, generations=4, search=search)
        world.quality = [0.8, 0.8, 0.8, 0.3, 0.9].__getitem__
        return world.play()

    world = play(**RACING)
    assert (tasks_met(world), tasks_met(play())) == ([100, 100, 100, 10, 100], [100] * 5)
    assert (world.outcomes[3], world.generations[3].status.rank) == ("StoppedEarly", pytest.approx(0.3, abs=0.01))
    assert (world.status.best.generation, world.status.verdict.result) == (4, "Inconclusive")


def test_racing_does_not_stop_a_child_for_losing_to_pasted_tasks():
    world = World(LARGE, generations=3, search=RACING)
    world.quality = [0.5, 1, 1, 0.5].__getitem__
    world.pastes = lambda index: index in (1, 2)
    assert world.play().outcomes == ["Scored"] * 4


def test_clade_spends_its_tasks_on_the_promising_and_goes_on_from_them():
    world = World(
        LARGE, generations=40, parallelism=3, search={"parentSelection": {"type": "Clade", "expansion": 0.55}}
    )
    world.quality = lambda index: 0.9 if index == 2 else 0.1
    met = tasks_met(world.play(rounds=2000))
    assert (world.status.phase, len(met), met[2], sorted(met)[20]) == ("Succeeded", 41, 100, pytest.approx(15, abs=5))
    assert 40 ** (1 / 0.55) <= sum(met) <= 40 ** (1 / 0.55) + 60
    assert (world.status.best.generation, world.status.best.score) == (2, 0.9)


def test_a_twin_is_told_whose_results_to_reuse():
    world = World(generations=2).play(
        lambda work: JobResult(edit=EditResult(commit=str(work.index), tree="same")) if work.type == "edit" else None
    )
    assert {o.work.lineage[-1]: o.work.twin for o in world.orders.values() if o.work.type == "evaluate"} == {
        "0": None,
        "1": None,
        "2": "1",
    }


def test_a_meta_agent_is_told_of_train_alone_and_of_few_agents_in_full():
    world = World(generations=30).play()
    work = [order.work for order in world.orders.values() if order.work.type == "edit"][-1]
    assert (len(work.agents), work.iterations_left) == (30, 0)
    assert len(work.shown) <= 8
    assert work.parent in work.shown
    assert "validation" not in work.model_dump_json()
