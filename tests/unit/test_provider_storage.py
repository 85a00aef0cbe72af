"""No provider is left to store a request."""

import pytest

from support.gateway import HELLO
from support.protocols import PATHS
from support.strict.clients import by_messages, by_responses, saying, whole
from support.strict.server import DONE

TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object", "properties": {}}}}]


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
