"""Whose fault the gateway takes a failed call for, and what that call costs."""

import asyncio
import contextlib
import gc
import json
import threading
import tracemalloc

import pytest

from hyperagents.api.limits import Limits
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.rounds import Series
from hyperagents.archive import layout
from hyperagents.archive.store import read
from hyperagents.gateway.accounts import allowance
from hyperagents.gateway.client import GatewayClient, Superseded
from hyperagents.records import call_faults
from hyperagents.records.orders import Notices
from hyperagents.records.trial import Trace, Trial, TrialRecord
from hyperagents.records.trial_faults import MOST_RUNS, disturbed_runs
from hyperagents.sandbox.http import HttpRequest
from support.command import until
from support.gateway import balance, flaky_line, open_account
from support.provider import replying

TOOLS = [{"type": "function", "function": {"name": "bash"}}]


async def seen(provider, requests):
    await asyncio.to_thread(until, lambda: len(provider.requests) >= requests, "the request", pause=0.01)


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 400, "message": "You have reached your specified API usage limits."},
        {"status": 400, "message": "Ihr Guthaben ist aufgebraucht"},
        {"status": 402},
        {"status": 404, "message": "The model has been retired"},
        {"status": 429, "message": "You exceeded your current quota", "code": "insufficient_quota"},
        {"status": 429, "headers": {"Retry-After": "86400"}},
        {"status": 451},
    ],
)
async def test_an_error_that_plain_requests_get_too_stalls_at_once_in_any_wording(gateway, provider, fault):
    account = await open_account(await gateway())
    assert (await account.chat()).status == 200
    provider.lasting_fault = fault
    with pytest.raises(Blocked, match=r"spec.models.task is refused") as raised:
        await account.chat()
    assert (raised.value.problem.reason, len(provider.requests)) == (Reason.MODEL_REFUSED, 2)
    assert fault.get("message", "24.0 hours" if "headers" in fault else "") in str(raised.value)


@pytest.mark.parametrize(
    "fault",
    [
        replying("error"),
        replying("insufficient_system_resource"),
        replying("stop", error={"code": 502, "message": "upstream died"}),
        {"error": {"message": "no code"}},
        {"choices": []},
        {"status": 400, "message": "something odd"},
        {"status": 401},
        {"status": 529},
        {"trickle": True},
    ],
)
async def test_a_fault_that_passes_never_reaches_the_agent(gateway, provider, fault):
    provider.faults = [fault]
    account = await open_account(await gateway(parameters={"timeout": 1}))
    assert json.loads((await account.chat()).body)["choices"][0]["message"]["content"] == "ok"
    assert [bool(call.error) for call in (await account.close()).calls] == [True, False]


@pytest.mark.parametrize("status", [400, 401, 403, 404, 500])
async def test_a_request_that_fails_while_plain_ones_work_is_the_agents_whatever_it_quotes(gateway, provider, status):
    provider.fault_for = lambda request: "hello" in str(request) and {"status": status, "message": "credit balance"}
    account = await open_account(await gateway())
    assert (await account.chat()).status == 400
    assert (await account.close()).calls[-1].fault.cause == "BadRequest"


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 402, "message": "This request requires more credits. You can only afford 50"},
        {"status": 400, "message": "max_tokens is too large"},
        {
            "status": 400,
            "message": "This model's maximum context length is 99 (9 in the messages, 100 in the completion)",
        },
    ],
)
async def test_a_refusal_of_the_models_own_output_limit_is_not_the_agents(gateway, provider, fault):
    provider.fault_for = lambda request: request["max_tokens"] > 50 and fault
    with pytest.raises(Blocked, match="lower its maxOutputTokens, or add credit"):
        await (await open_account(await gateway())).chat()


async def test_a_limit_that_the_agent_chose_and_the_model_refuses_is_the_agents(gateway, provider):
    provider.fault_for = lambda request: request["max_tokens"] < 16 and {"status": 400, "message": "too few tokens"}
    assert (await (await open_account(await gateway())).chat(max_tokens=1)).status == 400


@pytest.mark.parametrize("by_seed", [False, True])
async def test_a_huge_request_that_is_throttled_for_ever_is_a_childs_fault(gateway, provider, monkeypatch, by_seed):
    monkeypatch.setattr(call_faults, "PATIENCE_SECONDS", 0)
    provider.fault_for = lambda request: "xxx" in str(request) and {"status": 429}
    account = await open_account(await gateway(), by_seed=by_seed)
    with pytest.raises(Blocked, match="gave no answer") if by_seed else contextlib.nullcontext():
        assert (await account.chat(messages=[{"role": "user", "content": "x" * 3000}])).status == 400


async def test_an_agent_that_gives_up_while_its_call_is_queued_is_run_again(gateway, provider):
    client, provider.seconds = await gateway(maxConcurrent=1), 1
    first, second = [await open_account(client, name) for name in "ab"]
    asking = [asyncio.create_task(first.chat())]
    await seen(provider, 1)
    asking.append(asyncio.create_task(second.chat()))
    await asyncio.sleep(0.2)
    assert [statement.gave_up for statement in await asyncio.gather(first.close(), second.close())] == [False, True]
    await asyncio.gather(*asking)


async def test_attempts_at_an_edit_that_end_while_a_call_is_queued_are_counted(gateway, provider):
    client, release, counts = await gateway(maxConcurrent=1), threading.Event(), []
    provider.before_event = lambda event: release.wait(20)
    other = await open_account(client, "other")
    for attempt in range(MOST_RUNS):
        release.clear()
        occupying = asyncio.create_task(other.chat(stream=True))
        await seen(provider, attempt + 1)
        async with GatewayClient(client.url, "token", f"edit-{attempt}") as worker:
            account = await open_account(worker, kind="edit", resumes=True)
            asking = asyncio.create_task(account.chat())
            await asyncio.sleep(0.1)
            asyncio.get_running_loop().call_later(0.1, release.set)
            statement, *_ = await asyncio.gather(account.close(), asking, occupying)
            counts.append((statement.gave_up, disturbed_runs(statement.calls)))
    assert (counts, len(provider.requests)) == ([(True, 1), (True, 2), (True, 3)], 3)


async def test_a_request_that_cannot_be_translated_is_the_agents_fault_and_costs_nothing(gateway, provider):
    account = await open_account(await gateway(name="anthropic/plain", apiBase=provider.url.removesuffix("/v1")))
    assert (await account.chat(response_format={"type": "json_schema", "json_schema": 5})).status == 400
    statement = await account.close()
    assert (provider.requests, statement.waited, statement.calls[-1].fault.cause) == ([], False, "BadRequest")
    assert {call.spend.tokens for call in statement.calls} == {0}


async def test_a_request_whose_failures_are_billed_is_not_tried_on_beyond_its_limit(gateway, provider):
    provider.fault_for = lambda request: "hello" in str(request) and {"status": 200, "body": "<html>"}
    account = await open_account(await gateway(), limits=Limits(tokens=100))
    assert ((await account.chat()).status, len(provider.requests)) == (400, 2)


async def test_an_outage_whose_failures_are_billed_is_waited_out_with_probes_alone(gateway, provider):
    provider.faults, provider.faults_hit_probes = [{"status": 200, "body": "<html>"}] * 6, True
    account = await open_account(await gateway(), limits=Limits(tokens=100))
    assert ((await account.chat()).status, len(provider.requests)) == (200, 2)


async def test_a_key_that_is_quoted_inside_a_200_is_masked(gateway, provider):
    provider.faults = [replying("stop", error={"message": "bad key sk-secret"})]
    account = await open_account(await gateway())
    await account.chat()
    assert "bad key [secret]" in (await account.close()).calls[0].error


async def test_a_request_is_not_kept_once_it_is_answered(gateway):
    account, size = await open_account(await gateway()), 2**20
    tracemalloc.start()
    try:
        for number in range(20):
            request = HttpRequest("GET", f"/v1/models/{number}", {}, b"x" * size)
            assert (await account.client.call(account.terms, account.key, request)).status == 404
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 8 * size
    finally:
        tracemalloc.stop()


async def test_the_requests_that_are_open_at_once_are_bounded_in_bytes(gateway, provider, monkeypatch):
    monkeypatch.setattr(allowance, "MOST_OPEN_BYTES", 1000)
    account, release, large = await open_account(await gateway()), threading.Event(), {"user": "x" * 600}
    assert [(await account.chat(**large)).status for _ in range(2)] == [200, 200]
    provider.before_event = lambda event: release.wait(20)
    first = asyncio.create_task(account.chat(stream=True, **large))
    await seen(provider, 3)
    second = await account.chat(**large)
    release.set()
    assert ((await first).status, second.status, b"open at once" in second.body) == (200, 403, True)


async def test_an_error_that_was_the_agents_before_needs_only_a_second_look(gateway, provider):
    provider.fault_for = lambda request: (
        "hello" in str(request) and {"status": 400, "message": f"req_{provider.serial}"}
    )
    account = await open_account(await gateway())
    await account.chat()
    before = len(provider.requests)
    assert ((await account.chat()).status, before, len(provider.requests) - before) == (400, call_faults.STRIKES, 2)


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 400, "message": "This model's maximum context length is 8 tokens"},
        {"status": 400, "message": "x", "code": "context_length_exceeded"},
        {"status": 429, "message": "Request too large for this model: it must be reduced"},
    ],
)
async def test_a_full_context_is_given_to_the_agent_by_its_usual_code(gateway, provider, fault):
    provider.faults = [fault]
    reply = await (await open_account(await gateway())).chat()
    assert (reply.status, json.loads(reply.body)["error"]["code"]) == (400, "context_length_exceeded")


@pytest.mark.parametrize(("are_needed", "owner"), [(True, "SetUp"), (False, "Agent")])
async def test_a_server_without_tools_is_the_set_ups_fault_if_the_seed_needs_them(gateway, provider, are_needed, owner):
    provider.fault_for = lambda request: "tools" in request and {"status": 400, "message": "no tool parser"}
    client = await gateway()
    account = await open_account(client, tools_are_needed=are_needed)
    await account.chat(tools=TOOLS)
    assert (await account.close()).calls[-1].fault.owner == owner
    with pytest.raises(Blocked, match=r"refuses every request with tools.*no tool parser"):
        await client.probe("task", preflight=True, tools=True)


async def test_a_preflight_passes_where_only_the_models_own_limit_is_taken_and_is_paid_once(gateway, provider):
    provider.fault_for = lambda request: request["max_tokens"] < 100 and {"status": 400, "message": "think more"}
    client = await gateway()
    for _ in range(3):
        await client.probe("task", preflight=True)
    assert (len(provider.probes), (await balance(client)).probes.tokens) == (1, provider.tokens)


async def test_an_outage_that_lasts_ends_the_job_and_a_call_that_never_arrived_costs_nothing(
    gateway, provider, monkeypatch
):
    monkeypatch.setattr(call_faults, "PATIENCE_WITH_NOTHING_TO_LOSE", 0)
    client = await gateway()
    provider.shutdown()
    provider.server_close()
    with pytest.raises(Blocked) as raised:
        await (await open_account(client)).chat()
    assert (raised.value.problem.reason, (await balance(client)).spent.tokens) == (Reason.PROVIDER_UNAVAILABLE, 0)


async def test_work_that_has_paid_for_calls_waits_out_an_outage_which_uses_none_of_its_limit(
    gateway, provider, monkeypatch
):
    monkeypatch.setattr(call_faults, "PATIENCE_WITH_NOTHING_TO_LOSE", 0)
    account = await open_account(await gateway(), limits=Limits(calls=2))
    await account.chat()
    provider.faults, provider.faults_hit_probes = [{"status": 503}] * 30, True
    assert [(await account.chat()).status for _ in range(2)] == [200, 403]


async def test_a_false_count_of_tokens_is_the_providers_fault(gateway, provider):
    provider.usage = (10**12, 1)
    client = await gateway()
    assert (await (await open_account(client)).chat()).status == 200
    assert 100 < (await balance(client)).spent.tokens < 1000
    (said,) = (await read(client, layout.NOTICES, Notices)).said.values()
    assert "provider of spec.models.task is at fault: it claims 1,000,000,000,001 tokens" in said


async def test_a_call_that_is_sent_again_after_a_dropped_connection_is_paid_once(gateway, provider):
    provider.seconds = 1
    async with flaky_line((await gateway()).url) as (url, cut), GatewayClient(url, "token", "other-0") as client:
        account = await open_account(client)
        asking = asyncio.create_task(account.chat())
        await seen(provider, 1)
        cut()
        assert (await asking).status == 200
        (call,) = (await account.close()).calls
        assert (len(provider.requests), call.spend.tokens, (await balance(client)).spent.tokens) == (1, 15, 15)


async def test_a_call_is_not_tried_again_for_a_worker_that_is_gone(gateway, provider):
    account = await open_account(await gateway())
    provider.faults, provider.seconds = [{"status": 500}], 1
    abandoned = asyncio.create_task(account.chat())
    await seen(provider, 1)
    abandoned.cancel()
    await asyncio.sleep(2)
    assert len(provider.requests) == 1


async def test_a_call_that_waits_when_its_trial_ends_is_never_made(gateway, provider):
    account = await open_account(await gateway())
    provider.faults, provider.seconds = [{"status": 429}], 0.5
    waiting = asyncio.create_task(account.chat())
    await seen(provider, 1)
    assert ((await account.close()).gave_up, await waiting, len(provider.requests)) == (True, None, 1)


async def test_a_superseded_attempt_can_neither_call_nor_write_also_at_a_later_gateway(gateway, provider):
    old = await gateway()
    account = await open_account(old)
    async with GatewayClient(old.url, "token", "job-1") as new:
        for refused in (account.chat(), old.put("jobs/job-0/result.json", b"{}"), open_account(old, "b")):
            with pytest.raises(Superseded):
                await refused
        assert (provider.requests, await new.keys("jobs")) == ([], [])
    with pytest.raises(Superseded):
        await gateway()  # a new gateway on the same archive, and the first attempt again


async def test_an_edits_next_attempt_gets_its_turns_back_and_keeps_its_limits(gateway, provider):
    def turn(number):
        return {"messages": [{"role": "user", "content": f"turn {number}"}]}

    terms = {"account": "edit-1", "kind": "edit", "limits": Limits(calls=3), "resumes": True}
    first = await open_account(client := await gateway(name="openai/numbered"), **terms)
    replies = [(await first.chat(**turn(number))).body for number in range(2)]
    async with GatewayClient(client.url, "token", "job-1") as successor:
        second = await open_account(successor, **terms)
        assert [json.loads((await second.chat(**turn(n))).body) for n in range(2)] == list(map(json.loads, replies))
        assert [(await second.chat(**turn(number))).status for number in (2, 3)] == [200, 403]
        assert ((await second.close()).has_wasted_calls, len(provider.calls)) == (False, 3)


async def test_the_first_record_of_a_trial_stands(gateway):
    client, series = await gateway(), Series("c", "search", "d", "train")
    first, second = (TrialRecord(Trial(task="t", purpose="search", grading=0, score=s), Trace()) for s in (1, 0))
    assert await asyncio.gather(*(client.put_trial(series, 0, each) for each in (first, second))) in (
        [first] * 2,
        [second] * 2,
    )


@pytest.mark.parametrize(("size", "by_seed", "status"), [(9000, False, 403), (9000, True, None), (1000, False, None)])
async def test_a_request_without_room_is_a_childs_fault_only_if_it_dwarfs_the_seeds(gateway, size, by_seed, status):
    client = await gateway(usd=1.1)
    await (await open_account(client, "seed", by_seed=True)).chat(messages=[{"role": "user", "content": "x" * 300}])
    account = await open_account(client, by_seed=by_seed, limits=Limits())
    asking = account.chat(messages=[{"role": "user", "content": "x" * size}])
    if status:
        assert (await asking).status == status
    else:
        with pytest.raises(Blocked, match=r"raise spec.budget.usd"):
            await asking
