"""A parameter that does not reach the model is reported, never silently dropped."""

import re

import pytest

from hyperagents.api.spec import Model
from hyperagents.archive import layout
from hyperagents.archive.store import read
from hyperagents.gateway.providers.unsent import will_drop_temperature
from hyperagents.records.orders import Notices
from support.gateway import HELLO, notices_of
from support.protocols import PATHS
from support.strict.clients import saying, whole
from support.strict.gateway import MODELS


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
