"""What an agent's request may hold, and what the gateway reserves for it."""

import asyncio
import json

import pytest

from hyperagents.api.spec import Model
from hyperagents.archive import layout
from hyperagents.archive.store import read
from hyperagents.gateway.providers import pricing
from hyperagents.gateway.providers.schemas import inlined_bytes
from hyperagents.gateway.wire import WIRES
from hyperagents.gateway.wire.request import Rejected
from hyperagents.records.orders import Notices
from support.gateway import PRICE, balance, open_account
from support.protocols import BASH, PATHS, PIXEL, SCHEMA, TOOLS, ask, speaking, text_of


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
