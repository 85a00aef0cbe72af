"""The real driver under events that come late, twice or out of order, and beside drivers that are stale or die."""

import contextlib
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from hyperagents.api.progress import Reason
from hyperagents.archive import layout
from hyperagents.reconcile.driver import Driver
from hyperagents.reconcile.state import JobState
from hyperagents.records.orders import EditResult, JobResult
from support.world import Died, World

CHILDREN, PARALLELISM = 4, 2
SEARCHES = [
    {},
    {"parentSelection": {"type": "Agent"}},
    {"parentSelection": {"type": "Clade", "expansion": 0.3}},
    {"racing": {}},
    {"ensemble": {}},
    {"parentSelection": {"type": "Pareto"}},
    {"screening": {"tasks": 10}},
    {"parentSelection": {"type": "Chain"}, "screening": {"tasks": 10}},
    {"parentSelection": {"type": "Climb"}, "screening": {"tasks": 10}},
]
OUTAGES = [Reason.PROVIDER_UNAVAILABLE, Reason.STORAGE_UNAVAILABLE, Reason.KEY_MISSING]
some = st.integers(0, 1000)


class AnyOrder(RuleBasedStateMachine):
    @initialize(search=st.sampled_from(SEARCHES))
    def begin(self, search):
        self.world = World(generations=CHILDREN, parallelism=PARALLELISM, search=search)
        self.views, self.commits, self.outcomes = [self.world.snapshot()], {}, {}
        self.other_driver = Driver(self.world)

    @rule(passes=st.integers(1, 6))
    def reconcile(self, passes):
        for _ in range(passes):
            self.views.append(self.world.snapshot())
            self.world.step()

    @rule(age=st.integers(1, 8), is_another=st.booleans())
    def reconcile_an_old_view(self, age, is_another):
        self.world.step(self.views[-age:][0], self.other_driver if is_another else None)

    @rule(writes=st.integers(0, 5))
    def die_in_mid_pass(self, writes):
        world = self.world
        world.writes_to_live = writes
        with contextlib.suppress(Died):
            world.step()
        world.driver, world.writes_to_live = Driver(world), None

    @precondition(lambda self: self.world.running)
    @rule(which=some, how=st.sampled_from(["well"] * 5 + ["no change", "killed", "preempted", "deleted", *OUTAGES]))
    def end_a_job(self, which, how):
        world = self.world
        job = world.running[which % len(world.running)]
        if how == "deleted":
            del world.jobs[job]
        elif (
            how in ("killed", "preempted") or layout.result(job) in world.files
        ):  # a worker that finds its result does no work
            world.jobs[job] = JobState(ended=how, disrupted=how == "preempted")
        elif how == "no change" and world.orders[job].work.type == "edit":
            world.end(job, JobResult(edit=EditResult(outcome="NoChange")))
        else:
            world.end(job, world.problem(how) if how in OUTAGES else None)
        self.reconcile(4)

    @rule()
    def wait(self):
        self.world.now += timedelta(seconds=301)

    @rule()
    def suspend_and_resume(self):
        self.world.edit(suspend=True)
        self.world.edit(suspend=False)

    @invariant()
    def nothing_is_made_twice_or_taken_back(self):
        agents = self.world.generations
        assert set(agents) <= set(range(CHILDREN + 1))
        assert sum(not agent.status.outcome for agent in agents.values()) <= PARALLELISM
        for index, agent in agents.items():
            if agent.status.commit or index in self.commits:
                assert self.commits.setdefault(index, agent.status.commit) == agent.status.commit
            if agent.status.outcome or index in self.outcomes:
                assert self.outcomes.setdefault(index, bool(agent.status.rank)) == bool(agent.status.rank)
            assert agent.status.score in (None, round(self.world.quality(index), 6))

    def teardown(self):
        if world := getattr(self, "world", None):
            world.play()
            self.nothing_is_made_twice_or_taken_back()
            assert (world.status.phase, world.status.finished, world.jobs) == ("Succeeded", CHILDREN, {})
            assert (world.status.verdict.test_looks, world.gateway) == (1, False)


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=40, stateful_step_count=80)
