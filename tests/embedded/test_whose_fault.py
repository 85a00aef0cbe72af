"""Only the agent's own faults score 0, in whole runs. Anything else waits, or stalls until it is fixed."""

import os
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from support.command import git, until
from support.manifests import ASK_THE_MODEL, BUDGET, OFFLINE, SOLVE, TRAIN_ONLY, agent_files, config_map, documents
from support.provider import replying

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]
ASKING = agent_files(ASK_THE_MODEL + SOLVE)
GRADER = """
from hyperagents.domain import Dataset, Domain, Grade, Task
class Parity(Domain):
    grades_in_sandbox = {in_sandbox}
    def load(self, data, seed):
        tasks = [Task(str(n), {{"text": f"number {{n:03}}"}}, ("even", "odd")[n % 2]) for n in range(6)]
        return Dataset({{"train": tasks[:4], "test": tasks[4:]}})
    async def grade(self, task, answer, handle):
        {first}
        return Grade(answer == task.hidden, metrics={{"length": len(answer)}})
"""


def asking(provider, agent=ASKING, task=None, **spec):
    models = {"meta": OFFLINE, "task": provider.model("plain", **task or {})}
    return documents(agent=agent, **{"budget": BUDGET, "models": models} | spec)


def with_grader(run, first="pass", in_sandbox=False):
    run[0]["spec"]["domains"] = [{"name": "parity", "code": {"configMap": {"name": "grader"}}, "stages": [{}]}]
    return [*run, config_map("grader", {"parity.py": GRADER.format(first=first, in_sandbox=in_sandbox)})]


def test_a_spending_cap_in_mid_run_stores_nothing_and_the_run_goes_on_once_it_is_lifted(workplace, provider):
    cap = {"status": 400, "message": "You have reached your specified API usage limits"}
    provider.fault_for = lambda _: len(provider.calls) >= 10 and cap
    stalled = workplace.run(asking(provider), code=3)
    assert (stalled.stall, stalled.outcomes, "usage limits" in workplace.output) == (
        "ModelRefused",
        ["Scored", None],
        True,
    )
    assert {trial["score"] for trial in workplace.trials()} == {1}
    provider.fault_for = lambda _: None
    objects = workplace.run(asking(provider))
    assert (objects.scores, objects.status["verdict"]["difference"], len(provider.calls)) == ([1, 1], 0, 24)
    assert sum(trial["tokens"] for trial in workplace.trials()) == sum(
        c["usage"]["total_tokens"] for c in provider.calls
    )


def test_a_child_that_the_budget_has_no_room_for_has_no_outcome_until_it_is_raised(workplace, provider):
    provider.usage = (100, 10)
    task = {"price": {"inputPerMillion": 100, "outputPerMillion": 100}, "maxOutputTokens": 1000}
    assert workplace.run(asking(provider, task=task, budget={"usd": 0.32, "verdictShare": 0.3})).outcomes == [
        "Scored",
        None,
    ]
    assert "of 4 tasks are scored" in workplace.command("scores", "out", 1)
    assert workplace.run(asking(provider, task=task, budget={"usd": 5})).scores == [1, 1]


def family_of(pid):
    children = [int(c) for task in Path(f"/proc/{pid}/task").iterdir() for c in (task / "children").read_text().split()]
    return [pid, *(each for child in children for each in family_of(child))]


def test_tasks_in_flight_outlast_a_frozen_machine(workplace, provider):
    agent = agent_files(f"{ASK_THE_MODEL}\nfor _ in range(20): time.sleep(0.1)\n{SOLVE}")
    workplace.write(asking(provider, agent, table=TRAIN_ONLY, generations=0, domain={"taskTimeoutSeconds": 5}))
    with workplace.start("run", "run.yaml", "--out", "out") as process:
        until(lambda: len(provider.calls) == 4, "the tasks to be in flight", pause=0.02)
        family = family_of(process.pid)
        for number, seconds in ((signal.SIGSTOP, 7), (signal.SIGCONT, 0)):
            for pid in family:
                os.kill(pid, number)
            time.sleep(seconds)
        assert process.wait() == 0
    assert (workplace.get().scores, len(provider.calls)) == ([1], 4)


def test_an_agent_whose_own_timeout_fires_in_an_outage_runs_again(workplace, provider):
    provider.faults = [{"status": 429, "headers": {"Retry-After": "4"}}]
    task = f"import socket; socket.setdefaulttimeout(2)\ntry: exec({ASK_THE_MODEL!r})\nexcept OSError: return '?', []\n"
    assert workplace.run(asking(provider, agent_files(task + SOLVE), table=TRAIN_ONLY, generations=0)).scores == [1]


@pytest.mark.parametrize("in_sandbox", [False, True])
def test_a_grader_that_raises_stalls_the_seed_and_its_fix_grades_the_stored_answers(workplace, provider, in_sandbox):
    broken = with_grader(asking(provider), 'if task.id == "2": raise KeyError("my bug")', in_sandbox)
    assert workplace.run(broken, code=3).stall == "GraderFailed"
    assert all(said in workplace.output for said in ("fails on task '2'", "KeyError: 'my bug'", "parity.py"))
    objects = workplace.run(with_grader(asking(provider), in_sandbox=in_sandbox))
    assert (objects.scores, "grader of parity changed" in workplace.output) == ([1, 1], True)
    # Four train tasks for each of two agents, and the seed's two test tasks.
    assert sorted(Counter(call["last"]["content"] for call in provider.calls).values()) == [1, 1, 2, 2, 2, 2]
    assert {trial["metric_length"] for trial in workplace.trials()} == {3, 4}


def test_a_changed_grader_of_a_finished_run_changes_scores_and_verdict_at_no_cost(workplace, provider):
    agent = agent_files(f'{ASK_THE_MODEL}\nif not list(Path().glob("note-*")): return "even", []\n{SOLVE}')
    assert workplace.run(with_grader(asking(provider, agent))).scores == [0.5, 1]
    calls = len(provider.calls)
    objects = workplace.run(with_grader(asking(provider, agent), 'return Grade(answer == "even")'))
    assert (objects.scores, objects.status["verdict"]["generation"], len(provider.calls)) == ([1, 0.5], 0, calls)
    assert sum(trial["tokens"] for trial in workplace.trials()) == sum(
        c["usage"]["total_tokens"] for c in provider.calls
    )
    assert "is whole" in workplace.command("verify", "out")


@pytest.mark.parametrize(
    ("first", "reason", "said"),
    [
        ('await handle.run(["my-checker"], 10)', "SandboxUnfit", "runs 'my-checker', which is missing"),
        ('await handle.put({"c": ""}); await handle.run(["./c"], 10)', "GraderFailed", "Permission denied: './c'"),
        ("return Grade(-1)", "GraderFailed", "must be a number from 0 to 1, and is -1"),
    ],
)
def test_a_domain_that_cannot_grade_is_named_by_a_run_and_by_domain_check(workplace, first, reason, said):
    objects = workplace.run(with_grader(documents(agent=agent_files(SOLVE)), first, in_sandbox=True), code=3)
    assert (objects.stall, said in workplace.output, objects.outcomes) == (reason, True, [None])
    checked = workplace.command("domain", "check", "run.yaml", code=1)
    assert (said if reason == "GraderFailed" else "no program 'my-checker'") in checked


def test_a_domain_whose_hidden_part_is_no_answer_cannot_be_stalled_by_a_child_and_its_fix_is_taken_up(workplace):
    agent = agent_files(f'if list(Path().glob("note-*")): return [inputs["text"][-1] in "13"], []\n{SOLVE}')

    def run(attempt):
        *others, grader = with_grader(documents(agent=agent), 'return Grade(answer.strip() == task.hidden["label"])')
        source = grader["data"]["parity.py"].replace('("even", "odd")[n % 2])', '{"label": ("even", "odd")[n % 2]})')
        source += f"    async def attempt(self, task, handle): said = await handle.ask(task.inputs); {attempt}\n"
        return workplace.run([*others, config_map("grader", {"parity.py": source})]).scores

    assert run("return said.lower()") == [1, 0]
    assert run('return said if isinstance(said, str) else ("even", "odd")[said[0]]') == [1, 1]


def test_a_judge_that_cannot_be_read_is_asked_again_and_never_gives_a_silent_zero(workplace, provider):
    models = {"meta": OFFLINE, "task": OFFLINE, "judge": provider.model("judge")}
    table, domain = "text,label,split\nGreet,Hello,train\n", {"options": {"scorer": "judge"}}
    agent, reply = agent_files('return "Hello", []'), replying("stop", "Hard to say, really.")
    run = documents(agent=agent, table=table, generations=0, domain=domain, budget=BUDGET, models=models)
    provider.lasting_fault = reply
    assert workplace.run(run, code=3).stall == "GraderFailed"
    provider.faults, provider.lasting_fault = [reply], None
    assert workplace.run(run).scores == [1]


def test_an_outage_in_mid_edit_costs_it_neither_turns_nor_limits_and_nor_does_a_kill(workplace, provider):
    meta = f'for n in range(99): inputs = {{"text": str(n)}}; exec({ASK_THE_MODEL!r}); open("turns", "a").write("x")'
    models, search = {"meta": provider.model("plain"), "task": OFFLINE}, {"metaAgent": {"limits": {"calls": 8}}}
    run = documents(agent=agent_files(meta=meta), table=TRAIN_ONLY, budget=BUDGET, models=models, search=search)
    provider.faults = [{}] * 3 + [{"status": 529, "headers": {"Retry-After": "0.2"}}] * 12 + [{}] * 2
    provider.fault_for = lambda request: "Say OK" not in str(request) and {"status": 529}
    workplace.write(run)
    with workplace.start("run", "run.yaml", "--out", "out") as process:
        until(lambda: len(provider.requests) > 17, "five turns")
        process.kill()
    provider.fault_for = lambda _: None
    assert workplace.run(run).outcomes == ["Scored"] * 2
    assert git(workplace.export(), "show", "gen-1:turns") == "x" * 8
    assert [call["last"]["content"] for call in provider.calls] == list("01234567")
