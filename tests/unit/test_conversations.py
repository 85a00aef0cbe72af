"""Trials with tools and a simulated user. A failure of either is never the agent's."""

import asyncio
import json
import threading
from dataclasses import replace

import pytest

from hyperagents.api.limits import Limits
from hyperagents.api.progress import Blocked, Reason
from hyperagents.domain import Task, Tool, Toolbox, Trajectory, User
from hyperagents.records.fault import Cause
from hyperagents.records.trial import Trace
from hyperagents.trials.contenders import OwnAnswer, Vote
from hyperagents.trials.conversation import conversation, record
from hyperagents.trials.runner import run_trial
from hyperagents.trials.task import TrialTask
from support.conversations import SCENARIO, Counter, Shop, Till, calls, direct, is_users, prompted, tried
from support.gateway import PRICE, balance
from support.provider import replying
from support.trials import bench_for

REFUND = calls("refund", {"order": "A1"})
AGENT, USER = ["Which order?", REFUND, "Done."], ["I want a refund.", "A1", "Thanks. [END]"]
ANYTHING = {"type": "object"}


def said(trajectory):
    return [(message["role"], message["content"]) for message in trajectory.messages]


def shop_with(tools, base=Shop, **members):
    return type("Changed", (base,), {"tools": lambda self, task: tools(), **members})


def customer(**fields):
    return type("Changed", (Shop,), {"user": lambda self, task, tools: User(SCENARIO, **fields)})


async def test_a_prompt_talks_to_the_user_and_calls_tools(gateway, provider):
    direct(provider, AGENT, USER)
    bench = await bench_for(client := await gateway(), Counter)
    bench.grading = replace(bench.grading, prepared=bench.grading.prepared.but(task_limits=Limits(calls=3, usd=9)))
    found = await tried(bench)
    trial, trajectory = found.trial, Trace.model_validate_json(found.trace.encode()).trajectory
    assert (trial.score, found.trace.answer, trajectory.ended_by, trajectory.cut) == (1, "Done.", "user", None)
    assert said(trajectory) == [
        ("user", "I want a refund."),
        ("assistant", "Which order?"),
        ("user", "A1"),
        ("assistant", None),
        ("tool", "refunded"),
        ("assistant", "Done."),
        ("user", "Thanks. [END]"),
    ]
    assert [(c.name, c.arguments, c.result) for c in trajectory.tool_calls] == [("refund", {"order": "A1"}, "refunded")]

    agents = [request for request in provider.requests if not is_users(request)]
    assert agents[0]["messages"] == [{"role": "system", "content": "Serve the customer."}, trajectory.messages[0]]
    assert [tool["function"]["name"] for tool in agents[0]["tools"]] == ["price", "refund"]
    assert "SECRET" not in json.dumps([agents, trajectory.wire()])
    assert "refunded" not in json.dumps([request["messages"][1:] for request in provider.requests if is_users(request)])
    assert [call.by for call in found.trace.calls] == ["agent"] * 3 + ["user"] * 3
    assert (trial.usage.tokens, trial.spend.tokens, (await balance(client)).users.tokens) == (45, 90, 45)


async def test_the_user_has_a_model_a_greeting_tools_and_a_limit_of_its_own(gateway, provider):
    direct(provider, ["Restart it."], ["It is broken.", calls("restart", {}), "Still broken."])
    domain = customer(greeting="Hello.", turns=2, tools=[Tool("restart", "", ANYTHING, lambda _: "restarted")])
    client = await gateway(others={"user": provider.model("actor", price=PRICE, maxOutputTokens=100)})
    trajectory = (await tried(await bench_for(client, domain), plan="gold")).trace.trajectory
    assert [text for _, text in said(trajectory)] == [
        "Hello.",
        "It is broken.",
        "Restart it.",
        "Still broken.",
        "Restart it.",
    ]
    assert (trajectory.ended_by, [(c.name, c.by) for c in trajectory.tool_calls]) == ("limit", [("restart", "user")])
    assert {(request["model"], is_users(request)) for request in provider.requests} == {
        ("actor", True),
        ("plain", False),
    }
    assert provider.requests[1]["messages"][0] == {"role": "system", "content": "Serve the customer.\n\ngold"}


async def test_wrong_calls_are_errors_that_the_agent_reads_and_its_reasoning_comes_back(gateway, provider):
    wrong = [("refund", {"order": 1}), ("refund", "{"), ("state", {}), ("refund", {"order": "B"}), ("price", "[1e999]")]
    direct(
        provider, [*(calls(*each) for each in wrong), calls("price", {"order": "A1"}, reasoning_content="Hm."), "12"]
    )
    found = await tried(await bench_for(await gateway(), Shop), request="How much?")
    *_, last = provider.requests
    results = [message["content"] for message in last["messages"] if message["role"] == "tool"]
    expected = [
        "order: Input should be a valid string",
        "not JSON",
        "are: price, refund",
        "no such order",
        "a JSON object",
        '"EUR": 12',
    ]
    assert all(part in result for part, result in zip(expected, results, strict=True)), results
    assert [call.is_error for call in found.trace.trajectory.tool_calls] == [True] * 5 + [False]
    assert last["messages"][1] == found.trace.trajectory.messages[0] == {"role": "user", "content": "How much?"}
    assert last["messages"][4]["tool_calls"][0]["function"]["arguments"] == "{}"
    assert last["messages"][-2]["reasoning_content"] == "Hm."
    assert (found.trace.answer, found.trial.fault, found.trace.trajectory.ended_by) == ("12", None, "agent")


async def test_every_run_has_fresh_tools_which_are_closed_before_grading(gateway, provider):
    direct(provider, [REFUND, "Done."])
    events = []

    class Watched(Shop):
        def tools(self, task):
            seen = task.inputs.setdefault("seen", [])
            refund = Tool("refund", "", ANYTHING, lambda arguments: seen.append(arguments.pop("order")))
            return Toolbox([refund], lambda: seen, lambda: (events.append("close"), seen.clear()))

        async def grade(self, task, answer, handle):
            events.append("grade")
            return await super().grade(task, answer, handle)

    bench = await bench_for(await gateway(), Watched)
    found = await tried(bench, Vote(prompted().agent, "task", "control", samples=2), request="Refund A1.")
    assert (found.trial.score, events) == (1, ["close", "close", "grade"])
    assert found.trace.trajectory.tool_calls[0].arguments == {"order": "A1"}
    assert [each.trial.score for each in await asyncio.gather(*(tried(bench, request="A1") for _ in range(4)))] == [
        1
    ] * 4


@pytest.mark.parametrize(
    ("call", "state", "message"),
    [
        (lambda _: {}["A1"], None, "raise ToolError.*KeyError"),
        (lambda _: threading.Event().wait(60), None, "refund did not return within 0.2 s"),
        (lambda _: object(), None, "result of its tool refund is not something that JSON can hold"),
        (lambda _: "ok", lambda: 1 / 0, "`state` failed.*ZeroDivisionError"),
    ],
    ids=["crash", "hang", "result", "state"],
)
async def test_a_broken_tool_stalls_the_run_though_the_reference_works(gateway, provider, call, state, message):
    direct(provider, [REFUND, "Done."])
    closed = []

    class Broken(Shop):
        def tools(self, task):
            return Toolbox([Tool("refund", "", ANYTHING, call)], state, lambda: closed.append(True))

        @property
        def tool_seconds(self):  # short only once the model has asked for the call, since the machine may be busy
            return 0.2 if "within" in message and len(provider.requests) > len(closed) else 60

    with pytest.raises(Blocked, match=f"(?s){message}") as raised:
        await tried(await bench_for(await gateway(), Broken), request="Refund A1.")
    assert (raised.value.problem.reason, bool(closed)) == (Reason.GRADER_FAILED, True)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (replying("stop", " "), "said nothing 3 times"),
        (replying("length", "I wa"), "cut off"),
        (replying("content_filter", "No."), "declined"),
        (
            {"status": 400, "code": "context_length_exceeded", "message": "maximum context length is 9"},
            "gives no reply",
        ),
        (calls("nothing", {}), "without a word"),
    ],
)
async def test_a_user_that_fails_stalls_the_run(gateway, provider, monkeypatch, fault, message):
    monkeypatch.setattr("hyperagents.trials.conversation.user.MOST_TOOL_CALLS_IN_A_TURN", 2)
    direct(provider, AGENT, ["Hello.", fault])
    with pytest.raises(Blocked, match=f"simulated user, played by spec.models.task, .*{message}"):
        await tried(await bench_for(await gateway(), Counter))


async def test_a_users_outage_blank_reply_and_hasty_ending_pass(gateway, provider):
    direct(provider, AGENT, ["I want a refund. [END]", *USER[1:]])
    provider.faults = [{"status": 503}, replying("stop", "[END]")]
    found = await tried(await bench_for(await gateway(), Counter))
    assert (found.trial.score, said(found.trace.trajectory)[0]) == (1, ("user", "I want a refund."))


async def test_a_budget_that_has_no_room_for_the_user_scores_nothing(gateway, provider):
    client = await gateway(others={"user": provider.model("dear", price=PRICE, maxOutputTokens=100_000)})
    with pytest.raises(Blocked) as raised:
        await tried(await bench_for(client, Counter))
    assert raised.value.problem.reason is Reason.OUT_OF_BUDGET


async def test_time_in_tools_is_not_the_agents(gateway, provider):
    direct(provider, [REFUND, "Done."])
    slow = Tool("refund", "", ANYTHING, lambda _: asyncio.sleep(1.2))
    bench = await bench_for(await gateway(), shop_with(lambda: Toolbox([slow], lambda: ["A1"])))
    bench.grading = replace(bench.grading, prepared=bench.grading.prepared.but(task_timeout_seconds=1))
    assert (await tried(bench, request="Refund A1.")).trial.score == 1


async def test_endless_tool_calls_are_the_agents_fault_and_long_results_are_cut(gateway, provider, monkeypatch):
    monkeypatch.setattr(conversation, "MOST_TOOL_CALLS", 3)
    monkeypatch.setattr(record, "MOST_CHARACTERS_OF_RESULTS", 2500)
    direct(provider, [calls("read", {})])
    domain = shop_with(lambda: [Tool("read", "", ANYTHING, lambda _: "x" * 2000)])
    found = await tried(await bench_for(await gateway(), domain), request="Read.")
    assert (found.trial.score, found.trial.fault.cause) == (0, Cause.OVER_LIMIT)
    assert [len(call.result) for call in found.trace.trajectory.tool_calls] == [2000, 507, 507]
    assert found.trace.trajectory.cut.endswith("tool_calls[1], tool_calls[2]")
    assert len(provider.requests[-1]["messages"][-1]["content"]) == 2000


async def test_the_reference_acts_through_the_tools_and_no_user_replies(gateway, provider):
    async def reference(task, handle):
        assert await handle.call_tool("refund", {"order": "A1"}) == "refunded"
        await handle.tell_user("Done.")

    bench = await bench_for(await gateway(), Counter)
    found = await tried(bench, OwnAnswer(reference))
    assert (found.trial.score, said(found.trace.trajectory)[-1], provider.requests) == (1, ("assistant", "Done."), [])
    assert (await tried(bench, OwnAnswer(bench.grading.domain.empty_answer))).trial.score == 0
    nothing = await conversation.trajectory_of_doing_nothing(bench.grading.domain, Task("1", {}))
    assert nothing.but(tools=[]) == Trajectory(state=[], ended_by="agent")


async def test_a_stored_conversation_is_graded_again_without_tools_or_models(gateway, provider):
    direct(provider, [REFUND, "Done."])
    stored = await tried(await bench_for(client := await gateway(), shop_with(Till)), request="Refund A1.")
    bench = await bench_for(client, shop_with(lambda: 1 / 0))
    task = TrialTask(Task("1", {}, "A1"), 0, bench.grading, answered=stored)
    assert ((await run_trial(prompted(), task, bench.environment())).grade.score, len(provider.requests)) == (1, 2)
