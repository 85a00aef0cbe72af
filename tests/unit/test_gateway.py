"""The real gateway and litellm, in front of a scripted provider."""

import json
from types import SimpleNamespace

import aiohttp
import pytest

from agentkit.llm import GATEWAY_MODEL, marked_for_caching
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spec import Model
from hyperagents.archive import layout
from hyperagents.gateway.wire import WIRES
from hyperagents.gateway.wire.request import Rejected
from hyperagents.records.call import total_spend
from support.gateway import HELLO, balance, open_account


async def chat(client, **fields):
    """One call in an account of its own, with what the gateway charged for it."""
    account = await open_account(client)
    reply = await account.chat(**fields)
    return SimpleNamespace(**vars(reply), cost=total_spend((await account.close()).calls))


async def spent(client):
    return (await balance(client)).spent


async def test_a_call_is_made_as_the_run_says_and_charged_as_the_provider_counts(gateway, provider):
    client = await gateway(parameters={"temperature": 0})
    reply = await chat(client, model="gpt-expensive", max_tokens=10**6, temperature=1)
    assert json.loads(reply.body)["choices"][0]["message"]["content"] == "ok"
    assert [(r["model"], r["max_tokens"], r["temperature"]) for r in provider.requests] == [("plain", 100, 0)]
    assert provider.calls[0]["key"] == "sk-secret"
    assert (await spent(client)).wire() == reply.cost.wire() == {"usd": 0.02, "tokens": 15}


async def test_a_listed_model_needs_no_price(gateway):
    client = await gateway(name="openai/gpt-4o", price=None)
    assert (await chat(client)).cost.usd == pytest.approx(10 * 2.5e-6 + 5 * 10e-6)


async def test_an_unlisted_model_under_a_dollar_budget_needs_one(gateway, provider):
    with pytest.raises(Blocked, match=r"spec.models.task.price") as raised:
        await chat(await gateway(price=None))
    assert (raised.value.problem.reason, provider.requests) == (Reason.PRICE_UNKNOWN, [])


async def test_reasoning_cached_tokens_choices_and_streams_are_all_metered(gateway, provider):
    client = await gateway(name="openai/gpt-4o", price=None)
    provider.faults = [
        {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 95}},
        {
            "usage": {
                "prompt_tokens": 100,
                "completion_tokens": 1,
                "total_tokens": 101,
                "prompt_tokens_details": {"cached_tokens": 80},
            }
        },
    ]
    hidden, cached, streamed = await chat(client), await chat(client), await chat(client, stream=True, n=2)
    assert (hidden.cost.tokens, hidden.cost.usd) == (95, pytest.approx(10 * 2.5e-6 + 85 * 10e-6))
    assert (cached.cost.tokens, cached.cost.usd) == (101, pytest.approx(20 * 2.5e-6 + 80 * 1.25e-6 + 10e-6))
    assert (streamed.cost.tokens, provider.requests[-1]["n"], provider.requests[-1]["stream"]) == (15, 2, True)


@pytest.mark.parametrize(("name", "marks"), [("openai/claude-behind-a-proxy", 1), ("openai/plain", 0)])
async def test_cache_marks_reach_only_models_that_bill_them_with_the_call(gateway, provider, name, marks):
    await chat(await gateway(name=name), messages=marked_for_caching(GATEWAY_MODEL, HELLO["messages"]))
    assert json.dumps(provider.requests).count("ephemeral") == marks


@pytest.mark.parametrize("body", [{"input": "http://127.0.0.1:9/a.png"}, {"input": [{"image": "x"}]}])
def test_an_embedding_request_holds_only_text(body):
    with pytest.raises(Rejected):
        WIRES["Embeddings"].parse(body, Model(name="openai/e"), {})


async def test_a_reply_without_usage_costs_its_worst_case(gateway, provider):
    provider.faults = [{"usage": None}]
    assert (await chat(await gateway(), n=3)).cost.tokens > 300


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [{"type": "web_search"}]},
        {
            "messages": [
                {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "http://127.0.0.1:9"}}]}
            ]
        },
        {"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "x"}}]}]},
        {"messages": "hello"},
        {"n": 1000},
    ],
)
async def test_requests_outside_the_allow_list_never_reach_the_provider(gateway, provider, fields):
    assert (await chat(await gateway(), **fields)).status == 400
    assert provider.requests == []


@pytest.mark.parametrize("status", [429, 500, 503])
async def test_a_passing_error_is_retried_and_not_charged(gateway, provider, status):
    provider.faults = [{"status": status, "headers": {"Retry-After": "1"}}] * 2
    client = await gateway()
    assert (await chat(client)).status == 200
    assert (len(provider.requests), (await spent(client)).tokens) == (3, 15)


async def test_garbage_is_retried_and_charged_as_it_may_be_billed(gateway, provider):
    provider.faults = [{"status": 200, "body": "<html>"}]
    client = await gateway()
    assert (await chat(client)).status == 200
    assert (await spent(client)).tokens > 115


async def test_a_refused_key_blocks_and_is_not_quoted(gateway, provider):
    provider.key = "another"
    with pytest.raises(Blocked, match="Incorrect API key") as raised:
        await chat(await gateway())
    assert raised.value.problem.reason == Reason.MODEL_REFUSED
    assert "sk-secret" not in str(raised.value)


async def test_the_archive_needs_the_token_and_workers_write_only_their_part(gateway):
    client = await gateway()
    await client.put("jobs/a/result.json", b"1")
    assert await client.keys("jobs") == ["jobs/a/result.json"]
    for key in (
        layout.LEDGER,
        layout.RUN,
        "jobs/../ledger.json",
        "calls/a/1.json",
        "trials/c/search/d/train/0.0.jsonl",
    ):
        with pytest.raises(Blocked, match="403"):
            await client.put(key, b"{}")
    async with aiohttp.request("GET", f"{client.url}/archive?key=ledger.json") as response:
        assert response.status == 401
