"""The default limit on output tokens suits the model, and a limit that somebody set is kept."""

import json

import pytest

from hyperagents.api.run import EvolutionRun
from support.gateway import notices_of
from support.manifests import OFFLINE, run_document
from support.protocols import PATHS
from support.strict.clients import saying, whole
from support.strict.server import DONE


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
