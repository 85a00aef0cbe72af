"""A reservation for an image or a long prompt is a true worst case, and no larger than it must be."""

import base64
import io
import random

import pytest
from PIL import Image

from hyperagents.api.spec import Model
from hyperagents.gateway.providers import pricing
from hyperagents.gateway.wire import WIRES
from support.gateway import balance
from support.protocols import PATHS
from support.strict.clients import saying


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
