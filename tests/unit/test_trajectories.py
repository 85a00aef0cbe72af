"""The trajectory of an ordinary trial, from the calls that the real gateway recorded."""

import json

import pytest

from hyperagents.archive.trajectories import trajectory_of
from hyperagents.domain import Grade, ToolCall
from hyperagents.gateway.accounts import conversation
from hyperagents.records.trial import Trace
from hyperagents.trials.contenders import Vote
from hyperagents.trials.runner import run_trial
from hyperagents.trials.task import TrialTask
from support.gateway import open_account
from support.protocols import PATHS, TOOLS, speaking
from support.provider import replying
from support.trials import FunctionAgent, Parity, bench_for, parity_task


def calling(**commands):
    """A reply with a call for each id."""
    calls = [
        {"id": id, "type": "function", "function": {"name": "bash", "arguments": f'{{"command":"{command}"}}'}}
        for id, command in commands.items()
    ]
    return replying("tool_calls", message={"role": "assistant", "content": None, "tool_calls": calls})


class Talk:
    """One conversation, held as each protocol's clients do."""

    def __init__(self, account, protocol, question):
        self.account, self.protocol, self.items = account, protocol, [{"role": "user", "content": question}]

    async def send(self, **results):
        if self.protocol == "Chat":
            self.items += [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results.items()]
        elif self.protocol == "Responses":
            self.items += [{"type": "function_call_output", "call_id": id, "output": t} for id, t in results.items()]
        elif results:
            blocks = [
                {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": text == "denied"}
                for id, text in results.items()
            ]
            self.items.append({"role": "user", "content": blocks})
        body = {"input" if self.protocol == "Responses" else "messages": self.items, "tools": TOOLS[self.protocol]}
        reply = json.loads((await self.account.post(PATHS[self.protocol], body)).body)
        if self.protocol == "Chat":
            self.items.append(message := reply["choices"][0]["message"])
            for call in message.get("tool_calls") or ():  # many clients parse the arguments and write them again
                call["function"]["arguments"] = json.dumps(json.loads(call["function"]["arguments"]))
        else:
            self.items += reply.get("output") or [{"role": "assistant", "content": reply["content"]}]


def results_of(trajectory):
    return [(call.arguments["command"], call.result) for call in trajectory.tool_calls]


@pytest.mark.parametrize("protocol", PATHS)
async def test_results_find_their_calls_in_conversations_that_overlap(gateway, provider, protocol):
    account = await open_account(await gateway(**speaking(protocol, provider)))
    provider.faults = [calling(a="ls", b="pwd"), calling(a="id"), replying("stop", "one"), replying("stop", "two")]
    first, second = Talk(account, protocol, "first"), Talk(account, protocol, "second")
    await first.send()
    await second.send()
    await first.send(b="/home", a='["x"]')
    await second.send(a="denied")
    found = trajectory_of(Trace(calls=(await account.close()).calls))
    assert results_of(found) == [("ls", ["x"]), ("pwd", "/home"), ("id", "denied")]
    assert [call.is_error for call in found.tool_calls] == [False, False, protocol == "Messages"]
    texts = ["first", "", "/home", '["x"]', "one", "second", "", "denied", "two"]
    assert ([each["content"] for each in found.messages], found.cut) == (texts, None)
    assert [each["tool_call_id"] for each in found.messages if each["role"] == "tool"] == ["b", "a", "a"]


async def test_an_old_record_without_ids_is_paired_by_order(gateway, provider):
    talk = Talk(account := await open_account(await gateway()), "Chat", "go")
    provider.faults = [calling(a="ls", b="pwd")]
    await talk.send()
    await talk.send(a="x", b="/home")

    def as_before(message):
        calls = [{"function": each["function"]} for each in message.get("tool_calls", ())]
        return {"role": message["role"], "content": message["content"]} | ({"tool_calls": calls} if calls else {})

    calls = [c.but(continues=None, messages=list(map(as_before, c.messages))) for c in (await account.close()).calls]
    found = trajectory_of(Trace(calls=calls))
    assert results_of(found) == [("ls", "x"), ("pwd", "/home")]
    assert [each["role"] for each in found.messages] == ["user", "assistant", "tool", "tool", "assistant"]
    assert trajectory_of(Trace(transcript="## user\n\nhi")).cut == "archive format 1 kept no calls"


async def test_a_history_that_is_sent_again_after_a_change_counts_each_call_once(gateway, provider):
    talk = Talk(account := await open_account(await gateway()), "Chat", "it is 1 o'clock")
    provider.faults = [calling(a="ls"), calling(b="ls")]
    await talk.send()
    for hour, results in ((2, {"a": "x"}), (3, {"b": "y"})):
        talk.items[0]["content"] = f"it is {hour} o'clock"
        await talk.send(**results)
    assert results_of(trajectory_of(Trace(calls=(await account.close()).calls))) == [("ls", "x"), ("ls", "y")]


async def test_the_trajectory_says_where_it_was_cut(gateway, provider, monkeypatch):
    monkeypatch.setattr(conversation, "MOST_CHARACTERS", 1000)
    talk = Talk(account := await open_account(await gateway(usd=1000)), "Chat", "long " * 12_000)
    provider.faults = [calling(a="ls")]
    await talk.send()
    await talk.send(a="x")
    found = trajectory_of(Trace(calls=(await account.close()).calls))
    assert found.tool_calls == [ToolCall(name="bash", arguments={"command": "ls"})]
    assert "size limit after reply 1," in found.cut
    assert "1 of its messages exceeded 50,000 characters" in found.cut


async def test_grading_reads_the_trajectory_again_from_the_record_and_a_vote_shows_one_sample(gateway):
    seen = []

    class Reading(Parity):
        async def grade(self, task, answer, handle):
            seen.append([each["content"] for each in handle.trajectory.messages])
            return Grade(1)

    async def solve(n, sandbox, ask):
        return await ask("number")

    bench = await bench_for(await gateway(), Reading)
    task = TrialTask(parity_task(0), 0, bench.grading)
    record = (await run_trial(bench.contender(solve), task, bench.environment())).record
    again = TrialTask(parity_task(0), 0, bench.grading, answered=record)
    await run_trial(bench.contender(None), again, bench.environment())
    vote = Vote(FunctionAgent(solve, bench.grading.relay), "task", "control", samples=3)
    await run_trial(vote, task, bench.environment())
    assert seen == [["number", "ok"]] * 3
