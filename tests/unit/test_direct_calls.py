"""A plain Chat request to a user's own server skips litellm's client, and nobody can tell."""

import pytest

from hyperagents.gateway.providers import direct
from support.gateway import open_account
from support.provider import replying

CALL = {"id": "call_1", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
TOOL_LOOP = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Grüß dich"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "done"},
]
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]


def is_direct(provider):
    return "aiohttp" in provider.last["headers"]["user-agent"]


@pytest.mark.parametrize("name", ["openai/plain", "openai/org/plain"])
async def test_the_server_and_the_agent_get_what_litellm_would_give_them(gateway, provider, monkeypatch, name):
    account = await open_account(await gateway(name=name, parameters={"extra_body": {"top_k": 5}}))
    exchanges = [
        ({}, None),
        ({"temperature": 0.3, "stop": ["x"], "n": 2, "seed": 1, "reasoning_effort": "low"}, replying("eos", "ok")),
        ({"response_format": {"type": "json_object"}}, replying("length", "<think>Well.</think>{}")),
        ({"messages": TOOL_LOOP, "tools": TOOLS}, replying("stop", message={"content": None, "tool_calls": [CALL]})),
    ]

    async def seen(directly):
        found = []
        for fields, reply in exchanges:
            provider.faults, provider.serial = [reply] if reply else [], 0
            answer = await account.chat(**fields)
            assert (answer.status, is_direct(provider)) == (200, directly)
            found.append((provider.last["path"], provider.last["headers"]["authorization"], provider.last["body"]))
            found.append(answer.body)
        return found

    directly = await seen(True)
    monkeypatch.setattr(direct, "takes", lambda *_: False)
    assert directly == await seen(False)


@pytest.mark.parametrize(
    "fields",
    [
        {"stream": True},
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}]},
        {"messages": [{"role": "assistant", "content": "a", "reasoning_content": "b"}]},
    ],
)
async def test_any_other_request_goes_through_litellm(gateway, provider, fields):
    account = await open_account(await gateway())
    assert ((await account.chat(**fields)).status, is_direct(provider)) == (200, False)


@pytest.mark.parametrize("name", ["openai/o3", "openai/gpt-5-ours"])
async def test_so_does_one_to_a_model_that_litellm_has_rules_for(gateway, provider, name):
    await (await open_account(await gateway(name=name))).chat()
    assert not is_direct(provider)


async def test_a_users_own_headers_still_reach_the_server(gateway, provider):
    await (await open_account(await gateway(parameters={"extra_headers": {"X-Team": "blue"}}))).chat()
    assert provider.last["headers"]["x-team"] == "blue"
