"""Ollama's window is set to fit each request, so that no prompt is silently cut."""

import json

import pytest

from hyperagents.api.progress import Blocked, Reason
from hyperagents.gateway.providers import ollama
from support.gateway import HELLO, notices_of, open_account
from support.protocols import PATHS
from support.strict.clients import saying, whole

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
