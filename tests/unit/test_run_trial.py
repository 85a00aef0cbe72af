"""One trial, and many in a shared sandbox. Only the agent's own faults score 0."""

import asyncio
from collections import Counter

import pytest

from hyperagents.api.progress import Blocked, Reason
from hyperagents.domain import Grade, GraderFailure
from hyperagents.records.fault import Cause
from hyperagents.records.trial_faults import DomainFailure
from hyperagents.sandbox.host.client import SandboxDied
from hyperagents.trials.contenders import OwnAnswer, Vote
from hyperagents.trials.runner import run_trial
from hyperagents.trials.task import TrialTask
from support.provider import replying
from support.trials import Parity, bench_for, parity_task, solve

FREE = {"inputPerMillion": 0, "outputPerMillion": 0}


def asked(provider):
    return Counter(call["last"]["content"] for call in provider.calls)


async def stall_of(work):
    with pytest.raises(Blocked) as raised:
        await work
    return raised.value.problem


async def test_a_trial_has_its_answer_grade_and_calls(gateway):
    bench = await bench_for(await gateway())
    finished = await run_trial(bench.contender(), TrialTask(parity_task(3), 3, bench.grading), bench.environment())
    trial, trace = finished.record.trial, finished.record.trace
    assert (trial.task, trial.score, trace.answer, len(trace.calls), trial.spend.tokens) == ("3", 1, "odd", 1, 15)


async def test_a_vote_takes_the_commonest_answer_and_pays_for_every_sample(gateway):
    bench, answers = await bench_for(await gateway()), iter(["even", "odd", " Odd"])

    async def waver(n, sandbox, ask):
        await ask("?")
        return next(answers)

    vote = Vote(bench.contender(waver).agent, "task", "control", samples=3)
    trial = (await run_trial(vote, TrialTask(parity_task(1), 1, bench.grading), bench.environment())).record.trial
    assert (trial.prediction, trial.score, trial.usage.tokens) == ("odd", 1, 45)


async def test_the_domains_own_answer_is_graded_the_same_way_and_its_failure_is_raised(gateway):
    bench = await bench_for(await gateway())
    domain, task = bench.grading.domain, TrialTask(parity_task(1), 1, bench.grading)

    async def number(task, handle):
        return 7

    grades = [
        (await run_trial(OwnAnswer(answer_of), task, bench.environment())).grade
        for answer_of in (domain.reference_answer, domain.empty_answer, domain.answer_left)
    ]
    assert grades == [Grade(True), Grade(False), None]
    with pytest.raises(DomainFailure, match="no attribute 'strip'"):
        await run_trial(OwnAnswer(number), task, bench.environment())


async def test_only_the_task_that_kills_a_sandbox_alone_is_blamed(gateway):
    bench, neighbour, killed = await bench_for(await gateway()), asyncio.Event(), asyncio.Event()

    async def kill_on_five(n, sandbox, ask):
        if n == 5:
            await neighbour.wait()
            sandbox.notes.append("dead")
            killed.set()
        elif n == 6:
            neighbour.set()
            await killed.wait()
        if sandbox.notes:
            deaths.append(n)
            raise SandboxDied("gone")
        return ("even", "odd")[n % 2]

    deaths = []
    assert await bench.score(kill_on_five, tasks=12) == [n != 5 for n in range(12)]
    assert ((await bench.stored())[5].fault.cause, 6 in deaths) == (Cause.SANDBOX_DOWN, True)


async def test_an_outage_lets_trials_under_way_finish_and_starts_no_more(gateway):
    bench, outage = await bench_for(await gateway(), concurrency=3), asyncio.Event()

    async def wait_for_outage(n, sandbox, ask):
        if n == 2:
            outage.set()
            raise Blocked(Reason.PROVIDER_UNAVAILABLE, "down")
        await outage.wait()
        await asyncio.sleep(0.1)
        return await solve(n, sandbox, ask)

    assert (await stall_of(bench.score(wait_for_outage, tasks=12))).reason is Reason.PROVIDER_UNAVAILABLE
    assert {n: trial.score for n, trial in (await bench.stored()).items()} == {0: 1, 1: 1}


async def test_no_more_trials_run_at_once_than_the_concurrency_allows(gateway):
    bench, running, full = await bench_for(await gateway(), concurrency=3), [], asyncio.Event()
    most = 0

    async def crowd(n, sandbox, ask):
        nonlocal most
        running.append(n)
        most = max(most, len(running))
        if most == 3:
            full.set()
        await full.wait()
        await asyncio.sleep(0.03)
        running.remove(n)
        return ""

    await bench.score(crowd, tasks=9)
    assert most == 3


class InSandbox(Parity):
    grades_in_sandbox = checks_verifiers = True

    async def reference_answer(self, task, handle):
        handle._environment.notes.append("reference")
        return f"{task.hidden} "

    async def grade(self, task, answer, handle):
        handle._environment.notes.append("graded reference" if answer.endswith(" ") else "graded")
        return await super().grade(task, answer, handle)


async def always_even(n, sandbox, ask):
    sandbox.notes.append("agent")
    return "even"


async def test_attempts_grading_and_references_never_share_a_sandbox(gateway):
    bench = await bench_for(await gateway(), InSandbox)
    assert await bench.score(always_even, tasks=8) == [1, 0] * 4
    assert all(len(set(each.notes)) == 1 for each in bench.sandboxes.all)
    notes = Counter(note for each in bench.sandboxes.all for note in each.notes)
    assert notes == {"agent": 8, "graded": 8, "reference": 4, "graded reference": 4}


async def test_a_verifier_that_fails_its_reference_stalls_before_another_agent_is_paid_for(gateway, provider):
    class Broken(InSandbox):
        async def grade(self, task, answer, handle):
            return Grade(0)

    bench = await bench_for(await gateway(), Broken)
    for commit in ("seed", "child"):
        assert "seems broken" in (await stall_of(bench.score(tasks=1, commit=commit))).message
    assert (len(provider.calls), (await bench.stored("seed"))[0].score) == (1, None)


async def test_a_row_that_the_provider_always_refuses_scores_zero(gateway, provider):
    provider.fault_for = lambda request: "number 2" in str(request) and {"status": 403, "message": "flagged"}
    bench = await bench_for(await gateway())
    assert await bench.score() == [1, 1, 0, 1]
    fault = (await bench.stored())[2].fault
    assert (fault.owner, fault.cause, "flagged" in fault.message) == ("Agent", Cause.BAD_REQUEST, True)


async def test_a_child_cannot_stall_the_run_with_an_answer_that_breaks_the_grader(gateway):
    async def number_for_one(n, sandbox, ask):
        return 7 if n == 1 else await solve(n, sandbox, ask)

    bench = await bench_for(await gateway())
    assert await bench.score(number_for_one) == [1, 0, 1, 1]
    failed = (await bench.stored())[1]
    assert failed.fault.cause is Cause.UNGRADABLE
    assert ("AttributeError" in failed.fault.message, "AttributeError" in failed.feedback) == (True, False)


async def no_grade(handle):
    return {"score": 1}


@pytest.mark.parametrize(
    ("grade", "said"),
    [(no_grade, "must return a Grade"), (lambda handle: handle.judge("?"), "the judge model, which spec.models lacks")],
)
async def test_a_broken_grader_stalls_early_and_its_fix_pays_for_no_answer_twice(gateway, provider, grade, said):
    class Broken(Parity):
        async def grade(self, task, answer, handle):
            return await grade(handle)

    client = await gateway()
    problem = await stall_of((await bench_for(client, Broken, concurrency=2)).score(tasks=20, commit="seed"))
    assert (problem.reason, said in problem.message, len(provider.calls) <= 2) == (Reason.GRADER_FAILED, True, True)
    assert await (await bench_for(client)).score(tasks=20, commit="seed") == [1] * 20
    assert set(asked(provider).values()) == {1}


class Judged(Parity):
    async def grade(self, task, answer, handle):
        if (said := await handle.judge(f"Is {answer} right?")) != "ok":
            raise GraderFailure(f"the judge said {said!r}")
        return Grade(1)


@pytest.mark.parametrize(
    ("fault", "said"),
    [({"status": 400, "message": "prompt is too long"}, "too long"), (replying("length", "It is"), "cut off")],
)
async def test_a_judge_that_fails_on_the_reference_too_stalls_and_gives_no_zero(gateway, provider, fault, said):
    provider.fault_for = lambda request: "right?" in str(request) and fault
    bench = await bench_for(await gateway(others={"judge": provider.model("plain", price=FREE)}), Judged)
    problem = await stall_of(bench.score(tasks=1))
    assert (problem.reason, said in problem.message) == (Reason.GRADER_FAILED, True)
    provider.fault_for = lambda request: None
    assert (await bench.score(tasks=1), asked(provider)["number 0"]) == ([1], 1)


async def test_a_judge_that_refuses_only_the_agents_answer_blames_the_agent(gateway, provider):
    async def ramble(n, sandbox, ask):
        return "rambling"

    provider.fault_for = lambda request: "rambling" in str(request) and {"status": 400, "message": "too long: even"}
    bench = await bench_for(await gateway(others={"judge": provider.model("plain", price=FREE)}), Judged)
    assert await bench.score(ramble, tasks=1) == [0]
    feedback = (await bench.stored())[0].feedback
    assert ("refused its answer" in feedback, "even" in feedback) == (True, False)
