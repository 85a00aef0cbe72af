"""With each provider, nothing is stored, cut, merged or silently dropped, and a reservation is a true worst case."""

import base64
import io
import json
import random
import re

import pytest
from PIL import Image

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import Model
from hyperagents.archive import layout
from hyperagents.archive.store import read
from hyperagents.gateway.providers import ollama, pricing
from hyperagents.gateway.providers.unsent import will_drop_temperature
from hyperagents.gateway.wire import WIRES
from hyperagents.records.orders import Notices
from support.gateway import HELLO, balance, open_account
from support.manifests import OFFLINE, run_document
from support.strict.chat import completion
from support.strict.clients import blocks_from, by_messages, by_responses, events_of, whole
from support.strict.gateway import MODELS
from support.strict.server import DONE, Reply

PATHS = {"Chat": "/v1/chat/completions", "Messages": "/v1/messages", "Responses": "/v1/responses"}
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object", "properties": {}}}}]


def saying(protocol, text):
    return {"input" if protocol == "Responses" else "messages": [{"role": "user", "content": text}]}


async def notices_of(account):
    await account.client.settle()
    return list((await read(account.client, layout.NOTICES, Notices) or Notices()).said.values())


# Storage


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("label", ["gpt-6", "gpt-6-by-route", "codex", "azure-gpt-6"])
async def test_a_request_that_goes_by_responses_is_not_stored(connect, label, stream):
    server, account = await connect(label)
    server.steps = 2
    assert (await account.chat(tools=TOOLS, stream=stream, store=True)).status == 200
    assert [await client(account, stream=stream) for client in (by_messages, by_responses)] == [DONE, DONE]
    assert {request.route.rpartition("/")[2] for request in server.requests} == {"responses"}
    assert (server.stored, server.refusals) == ([], [])
    assert all("reasoning.encrypted_content" in request.body["include"] for request in server.requests)


async def test_a_chat_client_sends_back_the_reasoning_of_a_model_that_litellm_does_not_list(connect):
    server, account = await connect("gpt-6-by-route", name="openai/responses/gpt-6-private")
    server.steps = 1
    turn = (await whole(account, PATHS["Chat"], HELLO | {"tools": TOOLS}))["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": turn["tool_calls"][0]["id"], "content": "finished-1"}
    assert (await account.chat(messages=[*HELLO["messages"], turn, result], tools=TOOLS)).status == 200
    assert (server.stored, server.refusals) == ([], [])


@pytest.mark.parametrize("protocol", ["Chat", "Messages"])
@pytest.mark.parametrize(("label", "store"), [("gpt-4.1", False), ("gemini-openai-style", None), ("vllm", None)])
async def test_only_openais_own_chat_is_told_not_to_store(connect, label, store, protocol):
    server, account = await connect(label)
    await whole(account, PATHS[protocol], saying(protocol, "hello"))
    assert server.requests[-1].body.get("store") is store


# Ollama

LONG = "word " * 8000


def windows(server):
    return [request.body["options"]["num_ctx"] for request in server.requests if request.route == "/api/chat"]


@pytest.mark.parametrize("protocol", PATHS)
@pytest.mark.parametrize("name", ["ollama/qwen3", "ollama_chat/qwen3"])
async def test_ollamas_window_is_set_to_fit_and_only_grows(connect, name, protocol):
    server, account = await connect("ollama", name=name)
    for text in ("hello", LONG, "hello"):
        await whole(account, PATHS[protocol], saying(protocol, text))
    assert (windows(server), server.cut_prompts) == ([8192, 32768, 32768], 0)
    assert not [notice for notice in await notices_of(account) if "does not take" in notice]


@pytest.mark.parametrize("knows_truncate", [True, False])
async def test_ollamas_window_grows_for_a_prompt_of_many_short_tokens(connect, knows_truncate):
    server, account = await connect("ollama")
    server.bytes_per_token, server.knows_truncate = 1, knows_truncate
    assert (await account.chat(**saying("Chat", "7" * 20_000))).status == 200
    assert windows(server) == [16384, 32768]


async def test_ollamas_window_grows_for_a_long_reply(connect):
    server, account = await connect("ollama", maxOutputTokens=12_000)
    server.writes = 10_000
    reply = await whole(account, PATHS["Chat"], HELLO)
    assert (windows(server), reply["choices"][0]["finish_reason"]) == ([8192, 16384], "stop")


@pytest.mark.parametrize("knows_truncate", [True, False])
@pytest.mark.parametrize(("fields", "fix"), [({"parameters": {"num_ctx": 2048}}, "num_ctx"), ({}, "another model")])
async def test_a_prompt_that_cannot_fit_ollama_stalls_the_seed_and_fails_a_child(connect, fields, fix, knows_truncate):
    server, seed = await connect("ollama", terms={"by_seed": True}, **fields)
    server.longest, server.knows_truncate = 8192, knows_truncate
    with pytest.raises(Blocked, match=fix) as raised:
        await seed.chat(**saying("Chat", LONG))
    assert raised.value.problem.reason is Reason.MODEL_REFUSED
    reply = await (await open_account(seed.client, "child")).chat(**saying("Chat", LONG))
    assert json.loads(reply.body)["error"]["code"] == "context_length_exceeded"
    assert fix in str(await notices_of(seed))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("protocol", PATHS)
async def test_ollamas_cut_reply_is_named(connect, protocol, stream):
    _, account = await connect("ollama", name="ollama/qwen3", maxOutputTokens=3)
    assert (await account.post(PATHS[protocol], saying(protocol, "hello") | {"stream": stream})).status == 200
    assert (await account.close()).calls[-1].is_cut_off


@pytest.mark.parametrize("is_on_its_port", [True, False])
async def test_ollama_under_an_openai_style_name_gets_a_window_too(connect, monkeypatch, is_on_its_port):
    server, account = await connect("ollama-openai-style")
    if is_on_its_port:
        monkeypatch.setattr(ollama, "PORT", server.server_port)
    for _ in range(2):
        assert (await account.chat(**saying("Chat", LONG))).status == 200
    assert (windows(server), server.cut_prompts) == ([32768, 32768], 0 if is_on_its_port else 1)
    assert len([call for call in (await account.close()).calls if call.reply]) == 2


async def test_ollama_does_not_cut_a_text_that_it_embeds(connect):
    server, account = await connect("ollama", role="embedding", name="ollama/qwen3")
    assert (await account.post("/v1/embeddings", {"input": LONG})).status == 200
    assert (await account.post("/v1/embeddings", {"input": LONG * 5})).status == 400
    assert server.cut_prompts == 0


# Output limits


def limits(server):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    return [next(filter(None, map(request.body.get, names))) for request in server.requests]


@pytest.mark.parametrize(
    ("label", "role", "fields", "limit"),
    [
        ("gpt-6", "task", {}, 32768),
        ("gpt-6", "meta", {}, 32768),
        ("gpt-6", "task", {"maxOutputTokens": 4096}, 4096),
        ("sonnet-5.5", "task", {}, 32768),
        ("deepseek", "task", {}, 32768),
        ("haiku-4.5-thinking", "task", {}, 32768),
        ("haiku-4.5", "task", {}, 4096),
        ("gpt-4.1", "task", {}, 4096),
        ("gpt-4.1", "meta", {}, 16384),
        ("gpt-4.1", "meta", {"name": "openai/gpt-3.5-turbo"}, 4096),
    ],
)
async def test_the_default_output_limit_suits_the_model(connect, label, role, fields, limit):
    server, account = await connect(label, role=role, terms={"role": role}, **fields)
    await account.chat()
    await account.chat(max_tokens=2000)
    assert limits(server) == [limit, 2000]


@pytest.mark.parametrize("protocol", PATHS)
async def test_a_model_that_turns_out_to_reason_gets_as_much_room_as_its_server_has(connect, protocol):
    server, account = await connect("vllm")
    server.reasons_for = 10_000
    assert DONE in json.dumps(await whole(account, PATHS[protocol], saying(protocol, "hello")))
    assert limits(server) == [4096, 32768, 16384]
    assert ["reasons" in notice for notice in await notices_of(account)] == [True]
    assert not (await account.close()).waited


@pytest.mark.parametrize(("fields", "asked"), [({"maxOutputTokens": 4096}, {}), ({}, {"max_tokens": 4096})])
async def test_a_limit_that_somebody_set_is_never_raised(connect, fields, asked):
    server, account = await connect("vllm", **fields)
    server.reasons_for = 10_000
    await account.chat(**asked)
    assert (limits(server), (await account.close()).calls[-1].is_cut_off) == ([4096], True)


def test_a_stored_run_keeps_the_output_limits_that_it_began_with():
    def spec(**limits):
        models = {role: OFFLINE | {"maxOutputTokens": limits.get(role)} for role in ("meta", "task")}
        return EvolutionRun.model_validate(run_document(models=models)).spec

    assert spec().with_output_limits_of(spec(meta=16384, task=4096)) == spec(meta=16384, task=4096)
    assert spec(task=9000).with_output_limits_of(spec(meta=100, task=4096)) == spec(task=9000)


# Parameters


@pytest.mark.parametrize("protocol", PATHS)
@pytest.mark.parametrize(
    ("label", "parameters", "unsent"),
    [
        ("sonnet-5.5", {"temperature": 0}, "temperature"),
        ("gpt-6", {"temperature": 0, "reasoning_effort": "low"}, "temperature"),
        ("gpt-4.1", {"reasoning_effort": "low", "top_p": 0.5}, "reasoning_effort"),
        ("haiku-4.5", {"seed": 1, "temperature": 0}, "seed"),
        ("ollama", {"presence_penalty": 1, "num_ctx": 8192, "keep_alive": "1h"}, "presence_penalty"),
        ("haiku-4.5-thinking", {"reasoning_effort": "low", "timeout": 100}, None),
        ("bedrock-haiku-4.5", {"temperature": 0, "aws_region_name": "us-east-1"}, None),
        ("gemini", {"top_p": 0.5, "reasoning_effort": "low"}, "top_p"),
        ("azure-gpt-6", {"reasoning_effort": "low", "api_version": "2025-04-01-preview"}, None),
        ("vllm-openai-style", {"temperature": 0, "extra_body": {"min_p": 0.1}}, None),
    ],
)
async def test_a_parameter_that_the_model_does_not_get_is_said_once(connect, label, parameters, unsent, protocol):
    _, account = await connect(label, parameters=parameters, maxOutputTokens=4096)
    for _ in range(2):
        await whole(account, PATHS[protocol], saying(protocol, "hello"))
    said = [re.findall("does not take (.*), so", notice) for notice in await notices_of(account)]
    assert said == ([[unsent]] if unsent else [])


@pytest.mark.parametrize(
    ("label", "more", "is_dropped"),
    [
        ("sonnet-5.5", {}, True),
        ("haiku-4.5", {"seed": 1}, False),
        ("haiku-4.5-thinking", {"reasoning_effort": "low"}, True),
        ("bedrock-haiku-4.5", {"aws_region_name": "us-east-1"}, False),
        ("gpt-6", {"reasoning_effort": "low"}, True),
        ("gpt-6", {}, True),
        ("gpt-6-by-route", {}, True),
        ("gpt-4.1", {}, False),
        ("gemini", {}, True),
        ("ollama", {}, False),
        ("vllm-openai-style", {}, False),
    ],
)
async def test_a_dropped_temperature_is_foreseen_and_recorded(connect, label, more, is_dropped):
    _, account = await connect(label, parameters={"temperature": 0} | more)
    await whole(account, PATHS["Chat"], HELLO)
    await account.client.settle()
    notices = await read(account.client, layout.NOTICES, Notices) or Notices()
    foreseen = will_drop_temperature(Model(name=MODELS[label][1], parameters={"temperature": 0} | more))
    assert (notices.is_dropped("task", "temperature"), foreseen) == (is_dropped, is_dropped)
    assert not notices.is_dropped("meta", "temperature")


async def test_an_agents_setting_that_the_model_does_not_get_is_noted_once_in_its_trial(connect):
    _, account = await connect("haiku-4.5")
    for _ in range(2):
        await account.chat(temperature=0.5, top_p=0.9, stop=["END"])
    first, second = (await account.close()).calls
    assert (["'top_p' was dropped" in note for note in first.notes], second.notes) == ([True], [])


# Tool calls in a stream


def piece(index, arguments, id=None):
    begun = {"id": id, "type": "function"} if id else {}
    return {"index": index, "function": {"arguments": arguments} | ({"name": "bash"} if id else {})} | begun


A, B = [piece(0, "", "a"), piece(0, '{"command": '), piece(0, '"one"}')], [piece(1, "", "b"), piece(1, '{"command"')]
B.append(piece(1, ': "two"}'))
STREAMS = {
    "one after the other": [[each] for each in (*A, *B)],
    "in turns": [[each] for pair in zip(A, B, strict=True) for each in pair],
    "both in each chunk": [list(pair) for pair in zip(A, B, strict=True)],
    "the second ends first": [[each] for each in (A[0], A[1], *B, A[2])],
    "with text between": [[A[0]], [A[1]], "Wait.", [B[0]], [A[2]], [B[1]], [B[2]]],
    "under one index": [[each | {"index": 0}] for each in (*A, *B)],
}


def calls_in(protocol, events):
    if protocol == "Messages":
        return [(block["id"], block["input"]) for block in blocks_from(events) if block["type"] == "tool_use"]
    if protocol == "Responses":
        items = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        calls = [item for item in items if item["type"] == "function_call"]
        for call in calls:
            own = [e for e in events if e["type"].endswith("arguments.delta") and e["item_id"] == call["id"]]
            assert "".join(event["delta"] for event in own) == call["arguments"]
        return [(call["call_id"], json.loads(call["arguments"])) for call in calls]
    ids, texts = {}, {}
    for each in (each for e in events for choice in e["choices"] for each in choice["delta"].get("tool_calls", ())):
        ids.setdefault(each["index"], each.get("id"))
        texts[each["index"]] = texts.get(each["index"], "") + each["function"].get("arguments", "")
    return [(ids[index], json.loads(text)) for index, text in texts.items()]


@pytest.mark.parametrize("protocol", PATHS)
@pytest.mark.parametrize("label", ["vllm", "vllm-openai-style"])
async def test_two_tool_calls_stay_two_however_their_pieces_come(connect, label, protocol):
    server, account = await connect(label)
    head = completion("qwen3", {}, "tool_calls") | {"object": "chat.completion.chunk"}
    for name, pieces in STREAMS.items():
        deltas = [{"content": each} if isinstance(each, str) else {"tool_calls": each} for each in pieces]
        choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": "tool_calls"}]
        chunks = [head | {"choices": [choice | {"index": 0}], "usage": None} for choice in choices]
        lines = [*map(json.dumps, [*chunks, head | {"choices": []}]), "[DONE]"]
        server.error_for = lambda _, lines=lines: Reply(200, [f"data: {line}\n\n".encode() for line in lines])
        events = await events_of(account, PATHS[protocol], saying(protocol, "hello"))
        assert calls_in(protocol, events) == [("a", {"command": "one"}), ("b", {"command": "two"})], name
        assert ("Wait." in json.dumps(events)) == ("Wait." in pieces)
    for call in (await account.close()).calls:
        assert [each["id"] for each in call.choice["message"]["tool_calls"]] == ["a", "b"]
        assert call.spend.tokens == head["usage"]["total_tokens"]


# Images


def picture(width, height, format="JPEG"):
    Image.frombytes("L", (width, height), random.Random(0).randbytes(width * height)).save(file := io.BytesIO(), format)
    return base64.b64encode(file.getvalue()).decode()


def showing(protocol, data, *, in_a_result=False):
    url = f"data:image/jpeg;base64,{data}"
    part = {
        "Chat": {"type": "image_url", "image_url": {"url": url}},
        "Messages": {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": data}},
        "Responses": {"type": "input_image", "image_url": url},
    }[protocol]
    if not in_a_result:
        return saying(protocol, [part])
    function = {"name": "look", "arguments": "{}"}
    turns = {
        "Chat": [
            {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": "c", "content": [part]},
        ],
        "Messages": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "look", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [part]}]},
        ],
        "Responses": [
            {"type": "function_call", "call_id": "c"} | function,
            {"type": "function_call_output", "call_id": "c", "output": [part]},
        ],
    }[protocol]
    return {name: [*said, *turns] for name, said in saying(protocol, "Look.").items()}


@pytest.mark.parametrize("protocol", PATHS)
@pytest.mark.parametrize(
    ("name", "size", "billed", "most"),
    [
        ("anthropic/claude-sonnet-5-5", (1600, 1200), 2494, 6000),
        ("openai/gpt-6.2-sol", (1600, 1200), 2280, 8000),
        ("openai/gpt-6.2-sol", (4000, 3000), 14_100, 21_000),
        ("openai/gpt-4o-mini", (2048, 768), 48_169, 51_000),
        ("gemini/gemini-3.8-flash", (8, 8), 2240, 6000),
        ("mistral/pixtral-large-latest", (1024, 1024), 4160, 10_000),
    ],
)
def test_an_image_reserves_what_its_pixels_can_cost(name, size, billed, most, protocol):
    request = WIRES[protocol].parse(showing(protocol, picture(*size)), Model(name=name), {})
    assert billed < request.most_input_tokens < most


def test_an_image_whose_size_is_unknown_reserves_the_most_that_any_can_cost():
    data = base64.b64encode(random.Random(0).randbytes(10**6)).decode()
    request = WIRES["Chat"].parse(showing("Chat", data), Model(name="openai/gpt-6.2-sol"), {})
    assert 50_000 < request.most_input_tokens < 51_000


@pytest.mark.parametrize(("beta", "tokens"), [("", 200_000), ("context-1m-2025-08-07", 500_000)])
def test_no_more_input_is_reserved_than_the_model_can_read(beta, tokens):
    model = Model(name="anthropic/claude-haiku-4-5", max_output_tokens=1)
    request = WIRES["Messages"].parse(saying("Messages", "x" * 500_000), model, {"anthropic-beta": beta})
    assert pricing.worst_cost(model, request).tokens == pytest.approx(tokens, abs=500)


def test_a_name_at_another_address_may_stand_for_a_model_with_a_larger_window():
    model = Model(name="openai/gpt-4", api_base="http://127.0.0.1:1/v1", max_output_tokens=1)
    request = WIRES["Chat"].parse(saying("Chat", "x" * 100_000), model, {})
    assert pricing.worst_cost(model, request).tokens > 100_000


async def test_a_photograph_fits_a_small_budget(connect):
    _, account = await connect("gpt-6", budget={"usd": 1}, name="openai/gpt-6.2-sol")
    assert (await account.chat(**showing("Chat", picture(1600, 1200)))).status == 200
    assert (await balance(account.client)).spent.usd < 0.01


def fields_with(text, holder, name=""):
    if isinstance(holder, dict):
        return {found for key, value in holder.items() for found in fields_with(text, value, key)}
    if isinstance(holder, list):
        return {found for value in holder for found in fields_with(text, value, name)}
    return {name} if text in str(holder) else set()


@pytest.mark.parametrize(
    "label",
    ["haiku-4.5", "bedrock-haiku-4.5", "gpt-4.1", "codex", "gemini", "deepseek", "vllm", "ollama", "openrouter"],
)
async def test_no_translation_sends_an_image_as_text_which_would_cost_more_than_is_reserved(connect, label):
    server, account = await connect(label)
    data, found = picture(16, 16), {}
    for protocol, in_a_result in ((protocol, each) for protocol in PATHS for each in (False, True)):
        await account.post(PATHS[protocol], showing(protocol, data, in_a_result=in_a_result))
        body = next(request.body for request in reversed(server.requests) if not request.is_probe)
        if as_text := fields_with(data, body) - {"url", "image_url", "data", "bytes", "images"}:
            found[protocol, in_a_result] = as_text
    assert found == {}
