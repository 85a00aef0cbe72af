"""An agent with code reaches its trial's tools and user with the real MCP client."""

import asyncio
import contextlib
from dataclasses import dataclass

import aiohttp
import pytest
from aiohttp import web
from mcp import Client

from hyperagents.api.progress import Blocked
from hyperagents.domain import EndTurn, Grade, Tool, Toolbox
from hyperagents.gateway.protocol import tools_path
from hyperagents.records.fault import Cause
from hyperagents.sandbox.http import HttpRequest
from hyperagents.trials.contenders import AgentContender
from hyperagents.trials.conversation import conversation
from support.conversations import Counter, Shop, direct, tried
from support.trials import Parity, bench_for

USER = ["I want a refund.", "A1", "Thanks. [END]"]


@dataclass
class Connected:
    """`function(inputs, address)` gives its answer."""

    function: object
    url: str

    async def install(self, environment, *, runs=1):
        pass

    @contextlib.asynccontextmanager
    async def running(self, environment, session):
        yield Connected(self.function, self.url + tools_path(session.key))

    async def call(self, arguments, workplace=None):
        return await self.function(arguments, self.url)


@pytest.fixture
async def trial_of(gateway):
    """Runs one trial, with the worker's relay on a port as in a sandbox."""
    client, relays = await gateway(), []

    async def pass_on(request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        given = HttpRequest(request.method, request.path_qs, headers, await request.read())
        reply = await relays[-1].on_call(given, None)
        return web.Response(status=reply.status, body=reply.body, headers=reply.headers)

    async def run(domain, function, **inputs):
        bench = await bench_for(client, domain)
        relays.append(bench.grading.relay)
        agent = Connected(function, f"http://127.0.0.1:{runner.addresses[0][1]}")
        return await tried(bench, AgentContender(agent, "task", "search"), **inputs)

    await (runner := web.ServerRunner(web.Server(pass_on))).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield run
    await runner.cleanup()


async def text_of(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    return ("!" if result.is_error else "") + result.content[0].text


async def status_at(address, **message):
    async with aiohttp.ClientSession() as session, session.post(address, json=message) as reply:
        return reply.status


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_agent_holds_the_conversation_through_message_user(trial_of, provider, mode):
    direct(provider, user=USER)
    heard, addresses = [], []

    async def agent(inputs, address):
        addresses.append(address)
        async with Client(address, mode=mode) as client:
            heard.append([tool.name for tool in (await client.list_tools()).tools])
            heard.append(await text_of(client, "message_user", message="Which order?"))
            heard.extend([await text_of(client, "refund", order=order) for order in (1, "A1")])
            heard.append(await text_of(client, "message_user", message="Done."))
            heard.append(await text_of(client, "refund", order="A2"))
        return "Served."

    found = await trial_of(Counter, agent)
    assert heard == [
        ["price", "refund", "message_user"],
        "A1",
        "!Error: Bad arguments. order: Input should be a valid string",
        "refunded",
        f"Thanks. [END]\n\n{conversation.OVER}",
        f"!Error: {conversation.OVER}",
    ]
    trajectory = found.trace.trajectory
    assert (found.trial.score, found.trace.answer, len(trajectory.tool_calls)) == (1, "Served.", 2)
    assert (trajectory.messages[-1]["content"], found.trial.usage.tokens) == ("Thanks. [END]", 0)
    assert [await status_at(address) for address in addresses] == [401]


async def test_an_agent_that_remembers_nothing_is_asked_again_with_the_history(trial_of, provider):
    direct(provider, user=["I want a refund.", "A1", "Is that all?", "[END]"])
    asked = []

    async def agent(inputs, address):
        asked.append(inputs)
        if inputs["messages"][-1]["content"] == "A1":
            async with Client(address) as client:
                await client.call_tool("refund", {"order": "A1"})
        return f"Reply {len(asked)}"

    found = await trial_of(Counter, agent, plan="gold")
    assert (found.trial.score, found.trace.answer, asked[-1]["plan"]) == (1, "Reply 3", "gold")
    assert [message["role"] for message in asked[-1]["messages"]] == ["user", "assistant"] * 2 + ["user"]
    assert asked[-1]["conversation"].split("\n\n") == [
        "User: I want a refund.",
        "You: Reply 1",
        "User: A1",
        'You called refund({"order": "A1"})',
        "It returned: refunded",
        "You: Reply 2",
        "User: Is that all?",
    ]


@pytest.mark.parametrize("gives_up", [False, True])
async def test_an_agent_that_gives_up_in_the_users_outage_runs_again_and_starts_clean(trial_of, provider, gives_up):
    direct(provider, user=["Refund A1.", "[END]"])
    runs = []

    async def agent(inputs, address):
        provider.faults = [] if runs else [{"status": 429}]
        runs.append(address)
        async with Client(address) as client:
            await client.call_tool("refund", {"order": "A1"})
            await client.call_tool("message_user", {"message": "Done."})
        if gives_up:
            await status_at(address, jsonrpc="2.0", method="notifications/cancelled", params={"requestId": 3})

    trajectory = (await trial_of(Counter, agent)).trace.trajectory
    assert (len(set(runs)), trajectory.state, len(trajectory.messages)) == (1 + gives_up, ["A1"], 5)


async def test_a_tool_that_crashes_stalls_the_run_whatever_the_agent_makes_of_it(trial_of):
    class Broken(Shop):
        def tools(self, task):
            return [Tool("refund", "", {"type": "object"}, lambda _: {}["SECRET"])]

    heard = []

    async def agent(inputs, address):
        with contextlib.suppress(Exception):
            async with Client(address) as client:
                heard.append(await text_of(client, "refund"))
        return "Sorry."

    with pytest.raises(Blocked, match="KeyError: 'SECRET'"):
        await trial_of(Broken, agent)
    assert "SECRET" not in str(heard)


async def test_a_call_that_the_agent_leaves_behind_ends_before_the_snapshot(trial_of):
    began, left, refunds, requests = asyncio.Event(), asyncio.Event(), [], []

    async def refund(arguments):
        began.set()
        await left.wait()
        await asyncio.sleep(0.05)
        refunds.append("A1")

    class Slow(Shop):
        def tools(self, task):
            return Toolbox([Tool("refund", "", {"type": "object"}, refund)], lambda: refunds)

    async def call(address):
        async with Client(address) as client:
            await client.call_tool("refund", {})

    async def agent(inputs, address):
        requests.append(asyncio.create_task(call(address)))
        await began.wait()
        left.set()
        return "Soon."

    trajectory = (await trial_of(Slow, agent)).trace.trajectory
    assert (trajectory.state, len(trajectory.tool_calls)) == (["A1"], 1)
    await asyncio.gather(*requests, return_exceptions=True)


async def test_an_agent_that_exceeds_the_limit_of_calls_is_stopped(trial_of, monkeypatch):
    monkeypatch.setattr(conversation, "MOST_TOOL_CALLS", 1)

    async def agent(inputs, address):
        async with Client(address) as client:
            for _ in range(2):
                await client.call_tool("refund", {"order": "A1"})
        return "Done."

    trial = (await trial_of(Shop, agent)).trial
    assert (trial.score, trial.fault.cause) == (0, Cause.OVER_LIMIT)


async def test_a_task_without_tools_has_nothing_at_the_address(trial_of):
    async def agent(inputs, address):
        return str(await status_at(address))

    assert (await trial_of(Parity, agent)).trace.answer == "404"


async def test_a_tool_that_ends_the_turn_stops_the_agent_without_blame(trial_of):
    def end(arguments):
        raise EndTurn

    class Ending(Shop):
        def tools(self, task):
            return [Tool("end", "", {"type": "object"}, end)]

        async def grade(self, task, answer, handle):
            return Grade(handle.trajectory.ended_by == "tool")

    async def agent(inputs, address):
        async with Client(address) as client:
            while True:
                await client.call_tool("end", {"order": "A1"})

    found = await trial_of(Ending, agent)
    assert (found.trial.score, found.trial.fault, found.trace.answer) == (1, None, "")
    assert [(each.arguments, each.result) for each in found.trace.trajectory.tool_calls] == [({"order": "A1"}, None)]
