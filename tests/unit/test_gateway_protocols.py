"""Each protocol of an agent's against each of a provider's, whole and as a stream, through the real gateway."""

import json
import threading

import openai
import pytest
from openai._models import construct_type
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent

from hyperagents.api.limits import Limits
from hyperagents.api.progress import Blocked
from hyperagents.gateway.client import GatewayClient
from hyperagents.records.call import total_spend
from hyperagents.sandbox.http import HttpRequest
from support.gateway import balance, flaky_line, open_account
from support.protocols import ENDS, PATHS, TOOLS, ask, events, speaking, text_of
from support.provider import replying

PAIRS = [(agents, providers) for agents in PATHS for providers in PATHS]


@pytest.mark.parametrize(("agents", "providers"), PAIRS)
async def test_text_and_tool_calls_arrive_and_are_metered_and_recorded(gateway, provider, agents, providers):
    account = await open_account(client := await gateway(**speaking(providers, provider, "shell")))
    for stream in (False, True):
        called = await ask(account, agents, "<<<echo hi>>>", tools=TOOLS[agents], stream=stream)
        assert (b"echo hi" in called.body or stream, provider.last["path"]) == (True, PATHS[providers])
        assert bool(provider.last["body"].get("stream")) == stream
        provider.answers = {"problem": "none"}
        assert text_of(agents, await ask(account, agents, stream=stream)).endswith("PROBLEM:\nnone")
    calls = (await account.close()).calls
    assert [(call.spend.tokens, call.spend.usd) for call in calls] == [(15, pytest.approx(0.02))] * 4
    assert (await balance(client)).spent.tokens == provider.tokens == 60
    for called, answered in (calls[:2], calls[2:]):
        (call,) = called.choice["message"]["tool_calls"]
        assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("bash", {"command": "echo hi"})
        assert (answered.messages, answered.text[-4:]) == ([{"role": "user", "content": "hello"}], "none")


@pytest.mark.parametrize(("agents", "providers"), PAIRS)
async def test_the_first_token_comes_before_the_provider_has_sent_the_rest(gateway, provider, agents, providers):
    seen, was_seen_first = threading.Event(), []
    provider.before_event = lambda event: b'"k"' in event and was_seen_first.append(seen.wait(20))
    account = await open_account(await gateway(**speaking(providers, provider)))
    await ask(account, agents, stream=True, on_piece=lambda piece: b'"o"' in piece.body and seen.set())
    assert was_seen_first == [True]


@pytest.mark.parametrize(("agents", "providers"), PAIRS)
async def test_a_reply_without_usage_costs_its_worst_case_and_one_cut_off_says_so(gateway, provider, agents, providers):
    account = await open_account(await gateway(**speaking(providers, provider)))
    provider.faults = [{"usage": {}}] * 2 + [replying("length", "so")] * 2
    for stream in (False, True) * 2:
        assert (await ask(account, agents, stream=stream)).status == 200
    calls = (await account.close()).calls
    assert [(call.spend.tokens > 200, call.is_cut_off) for call in calls] == [(True, False)] * 2 + [(False, True)] * 2


@pytest.mark.parametrize("cleanly", [False, True])
@pytest.mark.parametrize(("agents", "providers"), PAIRS)
async def test_a_stream_that_breaks_off_is_booked_and_is_an_outage(gateway, provider, agents, providers, cleanly):
    def breaking(events):
        return {"events": events} | ({"ends": b""} if cleanly else {})

    client = await gateway(**speaking(providers, provider))
    after_a_token = {"Chat": 2, "Messages": 3, "Responses": 4}[providers]
    seen = threading.Event()
    provider.before_hanging_up = lambda: len(provider.requests) != 2 or seen.wait(20)
    # Before its first token it is tried again unseen. After it, the agent is told, and then gets streams only whole.
    provider.faults = [breaking(1), breaking(after_a_token), breaking(after_a_token)]
    account, pieces = await open_account(client), []
    last = await ask(account, agents, stream=True, on_piece=lambda piece: (pieces.append(piece.body), seen.set()))
    broken = b"".join(pieces) + last.body
    assert (b'"o"' in broken, b"broke off" in broken, ENDS[agents] in broken) == (True, True, False)
    assert text_of(agents, await ask(account, agents, "another", stream=True)) == "ok"
    statement = await account.close()
    assert [(bool(call.error), call.fault, call.spend.tokens > 200) for call in statement.calls] == [
        *[(True, None, True)] * 3,
        (False, None, False),
    ]
    assert (statement.gave_up, (await balance(client)).spent) == (True, total_spend(statement.calls))


async def test_an_agent_that_asks_again_after_a_broken_stream_has_not_given_up(gateway, provider):
    provider.faults = [{"events": 2, "ends": b'data: {"error": {"message": "sk-secret died", "code": 502}}\n\n'}]
    account = await open_account(await gateway(), limits=Limits(calls=1))
    broken = await account.chat(stream=True)
    assert (b"broke off" in broken.body, b"sk-secret" in broken.body) == (True, False)
    assert text_of("Chat", await account.chat(stream=True)) == "ok"
    assert not (await account.close()).gave_up


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("agents", PATHS)
@pytest.mark.parametrize("finish", ["error", "insufficient_system_resource"])
async def test_a_failure_inside_a_200_survives_translation(gateway, provider, agents, finish, stream):
    provider.faults = [replying(finish, "half")]
    account = await open_account(await gateway(), holds_streams=True)
    assert text_of(agents, await ask(account, agents, stream=stream)) == "ok"


async def test_a_server_whose_streams_always_break_gets_whole_requests(gateway, provider):
    provider.fault_for = lambda request: request.get("stream") and {"events": 2}
    account = await open_account(await gateway(), holds_streams=True)
    assert text_of("Chat", await account.chat(stream=True)) == "ok"


@pytest.mark.parametrize(("agents", "providers"), [*zip(PATHS, PATHS, strict=True), ("Messages", "Chat")])
async def test_where_streams_are_refused_one_is_made_from_the_whole_reply(gateway, provider, agents, providers):
    thought = {"type": "thinking", "thinking": "hm", "signature": "sig"}
    if providers == "Messages":
        provider.amend = lambda reply: reply | {"content": [thought, *reply["content"]]}
    provider.answers = {"problem": "none"}
    provider.fault_for = lambda request: request.get("stream") and "tools" in request and {"status": 400}
    account = await open_account(await gateway(**speaking(providers, provider, "shell")))
    called = await ask(account, agents, "<<<echo hi>>>", tools=TOOLS[agents], stream=True)
    assert text_of(agents, await ask(account, agents, stream=True)).endswith("PROBLEM:\nnone")
    assert [bool(request.get("stream")) for request in provider.requests] == [True, False, False]
    assert json.loads(arguments_in(agents, called)) == {"command": "echo hi"}
    if providers == "Messages":
        assert {"type": "signature_delta", "signature": "sig"} in [each.get("delta") for each in events(called.body)]
    statement = await account.close()
    assert [(call.spend.tokens, call.fault) for call in statement.calls] == [(0, None), (15, None), (15, None)]
    assert "made from a whole reply" in statement.calls[1].notes[-1]


def arguments_in(protocol, reply):
    """Those of a stream's one tool call. OpenAI's own client puts its streams together."""
    if protocol == "Messages":
        return "".join(each.get("delta", {}).get("partial_json", "") for each in events(reply.body))
    if protocol == "Chat":
        state = ChatCompletionStreamState()
        for each in events(reply.body):
            state.handle_chunk(ChatCompletionChunk.model_validate(each))
        return state.get_final_completion().choices[0].message.tool_calls[0].function.arguments
    state = ResponseStreamState(input_tools=openai.omit, text_format=openai.omit)
    parsed = [construct_type(type_=ResponseStreamEvent, value=each) for each in events(reply.body)]
    return [each.snapshot for event in parsed for each in state.handle_event(event) if hasattr(each, "snapshot")][-1]


async def test_an_outage_that_ends_between_two_probes_leaves_streams_on(gateway, provider):
    provider.faults, provider.faults_hit_probes = [{"status": 503}] * 4, True
    assert text_of("Chat", await (await open_account(await gateway())).chat(stream=True)) == "ok"
    assert [bool(request.get("stream")) for request in provider.probe_requests] == [True, False, True]
    assert provider.requests[-1]["stream"]


async def test_a_protocol_that_the_server_turns_out_to_lack_stalls(gateway, provider):
    provider.fault_for = lambda request: "input" in request and {"status": 404}
    with pytest.raises(Blocked, match="is refused"):
        await ask(await open_account(await gateway(protocols=["Chat", "Responses"])), "Responses")


async def test_a_worker_that_loses_its_line_reads_on_where_it_was(gateway, provider):
    seen, pieces = threading.Event(), []
    provider.before_event = lambda event: b'"k"' in event and seen.wait(20)
    async with flaky_line((await gateway()).url) as (url, cut), GatewayClient(url, "token", "other-0") as client:

        def take(piece):
            pieces.append(piece.body)
            if b'"o"' in piece.body:
                cut()
                seen.set()

        last = await ask(await open_account(client), "Chat", stream=True, on_piece=take)
    assert text_of("Chat", type(last)(200, b"".join(pieces) + last.body, last.headers)) == "ok"
    assert len(provider.requests) == 1


@pytest.mark.parametrize("agents", PATHS)
async def test_an_edits_next_attempt_gets_the_same_bytes_at_no_cost(gateway, provider, agents):
    terms = {"account": "edit-1", "kind": "edit", "resumes": True}

    async def attempt(client, session):
        account = await open_account(client, **terms)
        return [(await ask(account, agents, stream=s, metadata={"user_id": session})).body for s in (False, True)]

    first = await attempt(client := await gateway(), "a")
    async with GatewayClient(client.url, "token", "job-1") as successor:
        second = await attempt(successor, "b")
    assert (json.loads(second[0]), second[1], len(provider.requests)) == (json.loads(first[0]), first[1], 2)


@pytest.mark.parametrize("agents", PATHS)
async def test_the_offline_model_speaks_each_protocol(gateway, agents):
    account = await open_account(await gateway(), role="meta")
    for stream in (False, True):
        reply = await ask(account, agents, "- Otherwise answer: blue", stream=stream)
        assert text_of(agents, reply) == "blue"
    assert all(0 < call.spend.tokens < 100 for call in (await account.close()).calls)


async def test_messages_go_straight_through_with_signatures_and_without_what_bills_unseen(gateway, provider):
    thought = {"type": "thinking", "thinking": "", "signature": "sig"}
    provider.amend = lambda reply: reply | {"content": [thought, *reply["content"]]}
    fields = speaking("Messages", provider, "claude-haiku-4-5") | {"maxOutputTokens": 3000, "price": None}
    account = await open_account(await gateway(**fields))
    marked = {"type": "text", "text": "go on", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    turns = [
        {"role": "user", "content": "a"},
        {"role": "assistant", "content": [thought, {"type": "text", "text": "b"}]},
    ]
    reply = await ask(
        account,
        "Messages",
        headers={"anthropic-beta": "interleaved-thinking-2025-05-14, fast-mode-2026-02-01"},
        messages=[*turns, {"role": "user", "content": [marked]}],
        max_tokens=128_000,
        thinking={"type": "enabled", "budget_tokens": 31_999},
        context_management={"edits": [{"type": "compact_20260112"}]},
        speed="fast",
        stream=True,
    )
    sent = provider.last["body"]
    assert (sent["messages"][:2], sent["max_tokens"], sent["thinking"]["budget_tokens"]) == (turns, 3000, 1500)
    assert sent["messages"][2]["content"][0]["cache_control"] == {"type": "ephemeral"}
    assert not sent.keys() & {"speed", "context_management"}
    assert provider.last["headers"]["anthropic-beta"] == "interleaved-thinking-2025-05-14"
    assert {"type": "signature_delta", "signature": "sig"} in [each.get("delta") for each in events(reply.body)]
    notes = " ".join((await account.close()).calls[0].notes)
    assert all(word in notes for word in ("'speed'", "fast-mode", "five minutes", "summarises", "budget", "3000"))


async def test_responses_go_straight_through_and_store_nothing(gateway, provider):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    provider.amend = lambda reply: reply | {"output": [reasoning, *reply["output"]]}
    account = await open_account(await gateway(name="openai/gpt-5.4", protocols=["Responses"]))
    turns = [{"role": "user", "content": "a"}]
    output = json.loads((await ask(account, "Responses", store=True)).body)["output"]
    assert openai.types.responses.ResponseReasoningItem.model_validate(output[0]).encrypted_content
    await ask(account, "Responses", input=[*turns, *output, *turns], store=True)
    sent = provider.last["body"]
    assert (sent["input"][1], sent["store"], sent["include"]) == (reasoning, False, ["reasoning.encrypted_content"])


async def test_a_full_context_is_said_as_anthropics_clients_expect(gateway, provider):
    provider.faults = [{"status": 400, "message": "This model's maximum context length is 8 tokens"}]
    said = json.loads((await ask(await open_account(await gateway()), "Messages")).body)
    assert (said["type"], said["error"]["message"].startswith("prompt is too long")) == ("error", True)


async def test_counting_tokens_and_looking_around_cost_no_call(gateway, provider):
    account = await open_account(await gateway(), limits=Limits(calls=1))

    async def count(words):
        body = {"messages": [{"role": "user", "content": "word " * words}]}
        return json.loads((await account.post("/v1/messages/count_tokens?beta=true", body)).body)["input_tokens"]

    assert [await count(100), await count(10**6)] == [pytest.approx(110, abs=5), pytest.approx(10**6, rel=0.01)]
    assert (await account.client.call(account.terms, account.key, HttpRequest("GET", "/v1/models"))).status == 404
    assert ((await account.chat()).status, len(provider.requests), len((await account.close()).calls)) == (200, 1, 1)
