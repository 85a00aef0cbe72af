"""Each protocol of an agent's against each of a provider's, whole and as a stream, through the real gateway."""

import asyncio
import json
import threading

import openai
import pytest
from openai._models import construct_type
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent

from hyperagents.api.call import total_spend
from hyperagents.api.limits import Limits
from hyperagents.api.progress import Blocked
from hyperagents.api.records import Notices
from hyperagents.api.spec import Model
from hyperagents.archive import layout
from hyperagents.archive.store import read
from hyperagents.gateway import pricing
from hyperagents.gateway.request import Rejected
from hyperagents.gateway.schemas import inlined_bytes
from hyperagents.gateway.wire import WIRES
from hyperagents.sandbox.http import HttpRequest
from hyperagents.worker.gateway_client import GatewayClient
from support.gateway import PRICE, balance, flaky_line, open_account
from support.provider import replying

PATHS = {"Chat": "/v1/chat/completions", "Responses": "/v1/responses", "Messages": "/v1/messages"}
ENDS = {"Chat": b"[DONE]", "Responses": b"event: response.completed", "Messages": b"event: message_stop"}
PAIRS = [(agents, providers) for agents in PATHS for providers in PATHS]
BASH = {"name": "bash", "description": "Runs it."}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = {
    "Chat": [{"type": "function", "function": BASH | {"parameters": SCHEMA}}],
    "Responses": [BASH | {"type": "function", "parameters": SCHEMA}],
    "Messages": [BASH | {"input_schema": SCHEMA}],
}
PIXEL = "iVBORw0KGgo="


def speaking(protocol, provider, script="plain"):
    """A model whose server speaks only that."""
    if protocol == "Messages":
        return {"name": f"anthropic/{script}", "apiBase": provider.url.removesuffix("/v1")}
    return {"name": f"openai/{script}", "protocols": [protocol]}


def ask(account, protocol, content="hello", headers=None, on_piece=None, **fields):
    body = {"input" if protocol == "Responses" else "messages": [{"role": "user", "content": content}]} | fields
    return account.post(PATHS[protocol], body, headers, on_piece)


def events(body):
    lines = [line[6:] for line in body.decode().splitlines() if line.startswith("data: ")]
    return [json.loads(line) for line in lines if line != "[DONE]"]


def text_of(protocol, reply):
    assert reply.status == 200, reply.body
    if reply.headers["content-type"] == "text/event-stream":
        assert ENDS[protocol] in reply.body
        deltas = [
            choice["delta"]
            for each in events(reply.body)
            for choice in each.get("choices", [each])
            if "delta" in choice
        ]
        return "".join(
            each if isinstance(each, str) else each.get("content") or each.get("text", "") for each in deltas
        )
    whole = json.loads(reply.body)
    if protocol == "Chat":
        return whole["choices"][0]["message"]["content"]
    return (whole if protocol == "Messages" else whole["output"][0])["content"][0]["text"]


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
        assert json.loads(text_of(agents, reply)) == {"response": "blue"}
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


@pytest.mark.parametrize("agents", PATHS)
async def test_fields_that_would_steer_litellm_are_dropped_and_noted_once(gateway, provider, agents):
    steering = {"api_base": "http://127.0.0.1:9", "api_key": "mine", "mock_response": "free", "extra_body": {"n": 9}}
    account = await open_account(await gateway())
    for _ in range(2):
        assert text_of(agents, await ask(account, agents, **steering, service_tier="priority")) == "ok"
    assert (provider.calls[-1]["key"], provider.last["body"].keys() & {"n", "service_tier"}) == ("sk-secret", set())
    assert [len(call.notes) for call in (await account.close()).calls] == [5, 0]


URL = "http://127.0.0.1:9/a.png"
BY_URL = {"type": "image", "source": {"type": "url", "url": URL}}


@pytest.mark.parametrize(
    ("agents", "fields"),
    [
        ("Messages", {"content": [BY_URL]}),
        ("Messages", {"content": [{"type": "tool_result", "tool_use_id": "a", "content": [BY_URL]}]}),
        (
            "Messages",
            {"content": [{"type": "image", "source": {"type": "base64", "media_type": "image/", "data": URL}}]},
        ),
        ("Messages", {"content": [{"type": "document", "source": {"type": "base64", "data": PIXEL}}]}),
        ("Messages", {"content": [{"type": "container_upload", "file_id": "f"}]}),
        ("Messages", {"system": [BY_URL]}),
        ("Messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("Messages", {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}),
        ("Messages", {"tools": [{"name": "web_search"}]}),
        ("Messages", {"tools": [{"type": "bash_20250124", "name": "web_search"}]}),
        ("Messages", {"tools": [{"googleSearch": {}}]}),
        ("Messages", {"messages": [{"content": "no role"}]}),
        (
            "Responses",
            {"input": [{"type": "shell_call_output", "content": [{"type": "input_image", "image_url": URL}]}]},
        ),
        ("Responses", {"content": [{"type": "input_image", "image_url": URL}]}),
        ("Responses", {"content": [{"type": "input_file", "file_url": URL}]}),
        (
            "Responses",
            {"input": [{"type": "function_call_output", "output": [{"type": "input_image", "file_id": "f"}]}]},
        ),
        ("Responses", {"input": [{"id": "msg_of_another_trial"}]}),
        ("Responses", {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
        ("Responses", {"tools": [{"type": "namespace", "tools": [{"type": "mcp", "server_url": URL}]}]}),
        ("Responses", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
        ("Responses", {"tools": [{"type": "tool_search"}]}),
        ("Responses", {"previous_response_id": "resp_1"}),
        ("Responses", {"conversation": "conv_1"}),
        ("Responses", {"background": True}),
    ],
)
async def test_what_could_fetch_store_or_bill_unseen_is_refused(gateway, provider, agents, fields):
    account = await open_account(await gateway())
    reply = await ask(account, agents, **fields)
    assert (reply.status, provider.requests) == (400, [])
    assert json.loads(reply.body)["error"]["type"] == "invalid_request_error"
    assert (await account.close()).calls[0].fault.cause == "BadRequest"


@pytest.mark.parametrize("providers", ["Chat", "Responses"])
async def test_an_agents_own_tool_may_have_a_hosted_ones_name(gateway, provider, providers):
    account = await open_account(await gateway(**speaking(providers, provider)))
    await ask(account, "Messages", tools=[{"name": "web_search", "input_schema": SCHEMA}])
    assert [tool["type"] for tool in provider.last["body"]["tools"]] == ["function"]


RAN = {"stdout": "a", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
SIGNED = {"role": "assistant", "content": "a", "reasoning_details": [{"data": "sig"}], "reasoning_content": "hm"}


@pytest.mark.parametrize(
    ("agents", "field", "holding", "known"),
    [
        ("Chat", "messages", lambda each: each, SIGNED),
        ("Messages", "tools", lambda each: each, {"type": "bash_20250124", "name": "bash"}),
        ("Messages", "tools", lambda each: each, TOOLS["Messages"][0]),
        ("Responses", "tools", lambda each: each, {"type": "apply_patch"}),
        ("Responses", "input", lambda each: {"type": "shell_call_output", "output": [each]}, RAN),
    ],
)
def test_an_unknown_field_inside_a_request_is_dropped_and_noted(agents, field, holding, known):
    body = {"input" if agents == "Responses" else "messages": [{"role": "user", "content": "a"}]}
    request = WIRES[agents].parse(body | {field: [holding(known | {"googleSearch": {}})]}, Model(name="openai/m"), {})
    assert request.arguments[field] == [holding(known)]
    assert ["'googleSearch'" in note for note in request.notes] == [True]


def test_a_long_row_of_an_assistants_items_is_joined_once():
    # Joining at each item would copy 600 GB.
    texts = ["x" * 20_000_000, *["y"] * 30_000]
    items = [{"role": "assistant", "content": text} for text in texts]
    (message,) = WIRES["Responses"].parse({"input": items}, Model(name="openai/m"), {}).messages
    assert message["content"].split("\n") == texts


async def test_thinking_that_is_put_back_is_reserved_once(gateway, provider):
    thought = {"type": "thinking", "thinking": "word " * 2000, "signature": "sig"}
    provider.amend = lambda reply: reply | {"content": [thought, *reply["content"]]}
    account = await open_account(await gateway(usd=1000, **speaking("Messages", provider, "shell")))
    turn = json.loads((await ask(account, "Chat", "<<<x>>>", tools=TOOLS["Chat"])).body)["choices"][0]["message"]
    bare = {"role": "assistant", "tool_calls": turn["tool_calls"]}
    result = {"role": "tool", "tool_call_id": "call_1", "content": "done"}
    provider.lasting_fault = {"usage": {}}  # so that the reservation is booked
    for each in (
        turn,
        bare,
        bare | {"reasoning_content": ""},
        bare | {"thinking_blocks": [thought | {"thinking": ""}]},
    ):
        await account.chat(messages=[{"role": "user", "content": "a"}, each, result], tools=TOOLS["Chat"])
        assert thought in provider.last["body"]["messages"][1]["content"]
    whole, *mended = [call.spend.tokens for call in (await account.close()).calls[1:]]
    assert mended == [pytest.approx(whole, abs=200)] * 3


def doubling(levels):
    """A small schema that has 2**levels descriptions once its references are written out."""
    both = [{name: {"$ref": f"#/$defs/d{level}"} for name in "ab"} for level in range(levels + 1)]
    definitions = {f"d{level}": {"type": "object", "properties": both[level + 1]} for level in range(levels)}
    leaf = {f"d{levels}": {"type": "string", "description": "x" * 1000}}
    return {"type": "object", "properties": {"a": both[0]["a"]}, "$defs": definitions | leaf}


@pytest.mark.parametrize(
    ("agents", "holding"),
    [
        ("Chat", lambda schema: {"tools": [{"type": "function", "function": BASH | {"parameters": schema}}]}),
        ("Chat", lambda schema: {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}),
        ("Responses", lambda schema: {"tools": [BASH | {"type": "function", "parameters": schema}]}),
        ("Responses", lambda schema: {"text": {"format": {"type": "json_schema", "name": "a", "schema": schema}}}),
        ("Messages", lambda schema: {"tools": [BASH | {"input_schema": schema}]}),
        ("Messages", lambda schema: {"output_config": {"format": {"type": "json_schema", "schema": schema}}}),
    ],
)
async def test_a_schema_is_reserved_as_it_is_written_out_and_refused_above_a_cap(gateway, provider, agents, holding):
    account = await open_account(await gateway(usd=1000, **speaking("Messages", provider)))
    provider.lasting_fault = {"usage": {}}  # so that the reservation is booked
    assert (await ask(account, agents, **holding(doubling(4)))).status == 200
    refused = await ask(account, agents, **holding(doubling(9)))
    assert (refused.status, b"grow by over 256 KiB" in refused.body, len(provider.requests)) == (400, True, 1)
    assert 16_000 < (await account.close()).calls[0].spend.tokens < 24_000


async def test_a_schema_that_refers_to_itself_passes_and_so_does_any_where_references_are_taken():
    await asyncio.to_thread(pricing.load_litellm)
    gemini = Model(name="gemini/gemini-3.8-flash")
    tree = {"items": {"$ref": "#/definitions/tree"}, "definitions": {"tree": {"items": {"$ref": "#/definitions/tree"}}}}
    assert 0 < inlined_bytes(gemini, [tree]) < 1000
    assert inlined_bytes(Model(name="openai/gpt-5.4"), [doubling(40)]) == 0
    for schemas in ([doubling(40)], [doubling(5)] * 10, [{"items": {"$ref": "#/$defs/a"}, "$defs": {"a": 5}}]):
        with pytest.raises(Rejected, match=r"\$ref"):
            inlined_bytes(gemini, schemas)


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
    assert (await account.client.call(account.permit, account.key, HttpRequest("GET", "/v1/models"))).status == 404
    assert ((await account.chat()).status, len(provider.requests), len((await account.close()).calls)) == (200, 1, 1)


async def test_an_agent_gets_the_models_that_it_may_name_each_at_its_price(gateway, provider):
    dear = {name: 10 * rate for name, rate in PRICE.items()}
    others = {role: provider.model(f"{role}-1", price=dear, maxOutputTokens=100) for role in ("big", "judge")}
    client = await gateway(usd=100, spec={"agent": {"models": ["big"]}}, others=others)
    account = await open_account(client)
    for name in ("big", "openai/big", "big-1", "gpt-4o", "judge"):
        await account.chat(model=name)
    await (await open_account(client, "grading", "grader")).chat(model="big")
    assert [request["model"] for request in provider.requests] == ["big-1"] * 3 + ["plain"] * 3
    calls = (await account.close()).calls
    assert [(call.role, round(call.spend.usd, 6)) for call in calls] == [("big", 0.2)] * 3 + [("task", 0.02)] * 2
    assert [bool(call.notes) for call in calls] == [False] * 4 + [True]
    assert {role: spend.tokens for role, spend in (await balance(client)).by_role.items()} == {"big": 45, "task": 45}
    (said,) = (await read(client, layout.NOTICES, Notices)).said.values()
    assert "asked for the model 'judge' and got 'task'" in said
    await client.probe("task", preflight=True, extras=True)
    assert [request["model"] for request in provider.probe_requests] == ["plain", "big-1"]


@pytest.mark.parametrize(
    ("name", "size", "marked", "rate"),
    [
        ("anthropic/claude-sonnet-4-6", 400_000, False, "input_cost_per_token"),
        ("anthropic/claude-sonnet-4-6", 400_000, True, "cache_creation_input_token_cost"),
        ("openai/gpt-6-sol", 1000, False, "cache_creation_input_token_cost"),
        ("openai/gpt-6-sol", 400_000, False, "cache_creation_input_token_cost_above_272k_tokens"),
    ],
)
async def test_a_reservation_has_the_dearest_rate_that_its_request_can_meet(name, size, marked, rate):
    await asyncio.to_thread(pricing.load_litellm)
    part, model = (
        {"type": "text", "text": "x" * size, "cache_control": marked and {"type": "ephemeral"}},
        Model(name=name),
    )
    request = WIRES["Chat"].parse({"messages": [{"role": "user", "content": [part]}], "max_tokens": 1}, model, {})
    usd = request.most_input_tokens * pricing.listing(name)[rate]
    assert pricing.worst_cost(model, request).usd == pytest.approx(usd, abs=1e-4)
