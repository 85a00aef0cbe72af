"""A run's deadline, and the conditions that other programs go by."""

from dataclasses import replace
from datetime import timedelta

import pytest

from hyperagents.api.base import Metadata
from hyperagents.api.progress import Reason
from hyperagents.reconcile.conditions import ended_at
from hyperagents.reconcile.state import GatewayState, Wait
from hyperagents.records.orders import JobResult
from support.world import World


def holding(world):
    return {each.type for each in world.status.conditions if each.status == "True"}


def play_until(world, is_reached):
    for _ in range(100):
        world.reconcile()
        if is_reached():
            return
        world.end(world.running[0])
    raise AssertionError("it is never reached")


@pytest.mark.parametrize("search", [{}, {"racing": {}}, {"screening": {}}, {"parentSelection": {"type": "Agent"}}])
def test_a_deadline_stops_the_children_in_flight_and_still_ends_in_a_verdict(search):
    world = World(generations=9, parallelism=2, deadlineSeconds=3600, search=search)
    play_until(world, lambda: world.status.finished >= 2 and world.running)
    stopped, finished = set(world.running), world.status.finished
    world.now += timedelta(hours=1)
    world.reconcile()
    assert not stopped & set(world.running)
    world.play()
    verdict = world.status.verdict
    assert (world.status.condition("Complete").reason, verdict.children, verdict.test_looks) == (
        "DeadlineReached",
        finished,
        1,
    )
    assert (verdict.generation > 0, world.gateway, world.jobs) == (True, False, {})
    world.edit(deadlineSeconds=10**6)
    assert (world.play().status.finished, world.status.condition("Complete").reason) == (9, "GenerationsDone")


def test_the_seed_is_scored_and_tested_however_late_it_is():
    world = World(generations=9, deadlineSeconds=1)
    world.reconcile()
    world.now += timedelta(days=1)
    assert (world.play().outcomes, world.status.verdict.generation) == (["Scored"], 0)


def test_a_run_that_ended_in_time_keeps_its_ending():
    world = World(generations=9, deadlineSeconds=3600, search={"patience": 1})
    world.quality = lambda index: 0.5
    before = world.play().status
    world.now += timedelta(days=1)
    world.reconcile()
    assert (world.status, before.condition("Complete").reason) == (before, "PatienceEnded")


def test_ready_holds_while_a_run_goes_on_and_after_success():
    world = World()
    world.reconcile()
    assert holding(world) == set()
    play_until(world, lambda: world.status.best)
    assert (holding(world), ended_at(world.status)) == ({"Ready"}, None)
    world.edit(suspend=True)
    assert (holding(world), world.status.condition("Ready").reason) == (set(), "Suspended")
    world.edit(suspend=False)
    assert (holding(world.play()), ended_at(world.status) is None) == ({"Ready", "Complete"}, False)


def test_a_failed_run_is_also_stalled_since_flux_goes_by_that():
    world = World().play(lambda work: JobResult(broken="no import") if work.type == "evaluate" else None)
    assert (holding(world), world.status.condition("Ready").message) == ({"Failed", "Stalled"}, "no import")
    assert ended_at(world.status)


def test_a_stalled_run_that_waits_for_its_turn_says_both_and_comes_to_rest():
    world = World()
    world.reconcile()
    world.end(world.running[0], world.problem(Reason.KEY_MISSING))
    world.reconcile()
    seen = []
    for _ in range(2):
        world.now += timedelta(minutes=1)
        world.step(replace(world.snapshot(), gateway=GatewayState(waiting=Wait("NotAdmitted", "in line"))))
        seen.append(world.status)
    assert (holding(world), world.status.message, seen[0]) == ({"Stalled", "Waiting"}, "mend it", seen[1])


@pytest.mark.parametrize(
    ("marks", "keeper"),
    [
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "runs"}}, "Flux"),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "runs:x"}}, "Argo CD"),
        ({"annotations": {"meta.helm.sh/release-name": "runs"}}, "Helm"),
        ({"labels": {"team": "a"}, "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}}, None),
    ],
)
def test_a_run_that_a_tool_would_make_again_says_that_it_outlives_its_time_to_live(marks, keeper):
    world = World(generations=0, ttlSecondsAfterFinished=0)
    world.run = world.run.but(metadata=Metadata.model_validate(world.run.metadata.wire() | marks))
    notices = world.play().status.notices
    assert [f"since {keeper} would make it again" in notice for notice in notices] == ([True] if keeper else [])
    assert "last-applied" not in str(world.run.wire())
