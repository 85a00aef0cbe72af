"""The gateway and litellm against each provider's rules, as tests/support/strict holds them."""

import asyncio
import json
import sys
import urllib.error
import urllib.request
from types import SimpleNamespace

import pytest

from agentkit import llm, loop
from hyperagents.api.progress import Blocked, Reason
from hyperagents.records import call_faults
from hyperagents.records.fault import Cause
from support.gateway import balance
from support.strict import server as strict
from support.strict.anthropic import BINDING_BETA, Anthropic
from support.strict.chat import DeepSeek, OpenRouter, Vllm
from support.strict.clients import by_messages, by_responses
from support.strict.gateway import MODELS
from support.strict.google import Gemini, GeminiOpenAIStyle
from support.strict.ollama import OllamaOpenAIStyle
from support.strict.openai import AzureWithToken, OpenAI
from support.strict.server import AGENT, CUT_OFF, DECLINED, DONE, FULL, KEY, STALL, WAIT

pytestmark = pytest.mark.usefixtures("only_loopback")

VARIANTS = (AzureWithToken, OllamaOpenAIStyle)
FIRST_MODELS = {kind: label for label, (kind, _, _) in reversed(MODELS.items()) if kind not in VARIANTS}
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object", "properties": {}}}}]


def errors(*classes):
    return [
        pytest.param(label, reply, id=f"{label}: {name}")
        for kind, label in FIRST_MODELS.items()
        for name, (its_class, reply) in kind.ERRORS.items()
        if its_class in classes
    ]


@pytest.fixture
def seeds_loop(monkeypatch):
    """Runs the seed's tool loop, with the account in place of its connection."""

    async def run(account):
        events = asyncio.get_running_loop()

        class Connection:
            def request(self, method, path, body, headers):
                self.reply = asyncio.run_coroutine_threadsafe(account.chat(**json.loads(body)), events).result()

            def getresponse(self):
                return SimpleNamespace(status=self.reply.status, read=lambda: self.reply.body)

            def close(self):
                pass

        client = SimpleNamespace(HTTPConnection=lambda *_, **__: Connection())
        monkeypatch.setattr(llm, "http", SimpleNamespace(client=client))
        monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1/v1")
        monkeypatch.setenv("OPENAI_API_KEY", account.key)
        return await asyncio.to_thread(loop.run_with_tools, llm.GATEWAY_MODEL, "Take your steps.")

    return run


def text_of(reply):
    assert reply.status == 200, reply.body
    return json.loads(reply.body)["choices"][0]["message"]["content"]


def fail(server, reply, times, *, probes_too):
    """It ends, so that a gateway that wrongly waits fails the test at once."""
    server.error_for = lambda request: (
        reply if len(server.requests) < times and (probes_too or not request.is_probe) else None
    )


@pytest.mark.parametrize("label", [label for label in MODELS if label != "ollama-openai-style"])
async def test_the_seeds_tool_loop_goes_on_through_a_full_context(connect, seeds_loop, label):
    server, account = await connect(label, terms={"kind": "edit", "tools_are_needed": True})
    await account.client.probe("task", preflight=True, tools=True)
    server.steps, server.results_that_fit = 5, 1000 if label == "ollama" else 3
    messages = await seeds_loop(account)
    assert messages[-1]["content"] == DONE
    assert messages[-2]["content"].startswith("finished-5")
    assert server.overflows == (0 if label == "ollama" else 1)
    # Only a model that binds its thinking to the history has cause to refuse anything else.
    assert len([each for each in server.refusals if "different conversation" not in str(each)]) == server.overflows
    assert (await balance(account.client)).spent.tokens == server.tokens


@pytest.mark.parametrize("client", [by_messages, by_responses])
@pytest.mark.parametrize("label", sorted({*FIRST_MODELS.values(), "sonnet-5.5", "gpt-6", "gpt-4.1"}))
async def test_an_agent_of_another_protocol_keeps_the_models_reasoning_over_its_turns(connect, label, client):
    server, account = await connect(label)
    server.steps, ends = 2, []
    for stream in (False, True):
        ends.append(await client(account, stream=stream))
    assert (ends, server.refusals) == ([DONE, DONE], [])
    assert (await balance(account.client)).spent.tokens == server.tokens


@pytest.mark.parametrize(("label", "error"), errors(WAIT))
async def test_an_outage_is_waited_out(connect, label, error):
    server, account = await connect(label)
    fail(server, error, 5, probes_too=True)
    assert text_of(await account.chat()) == DONE
    statement = await account.close()
    assert statement.waited
    assert not any(call.fault for call in statement.calls)


@pytest.mark.parametrize(("label", "error"), errors(STALL))
async def test_what_a_person_must_fix_stalls_at_once(connect, label, error):
    server, account = await connect(label)
    fail(server, error, 6, probes_too=True)
    with pytest.raises(Blocked, match=r"spec\.models\.task") as raised:
        await account.chat()
    assert raised.value.problem.reason is Reason.MODEL_REFUSED
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(("label", "error"), errors(FULL))
async def test_a_full_context_is_said_in_one_way_and_not_tried_again(connect, label, error):
    server, account = await connect(label, maxOutputTokens=8192)
    fail(server, error, 4, probes_too=False)
    reply = await account.chat()
    assert (reply.status, json.loads(reply.body).get("error", {}).get("code")) == (400, "context_length_exceeded")
    assert sum(not request.is_probe for request in server.requests) == 1
    assert (await account.close()).calls[-1].fault.cause is Cause.CONTEXT_FULL


@pytest.mark.parametrize(("label", "error"), errors(AGENT))
async def test_one_refused_request_is_the_agents_fault(connect, label, error):
    server, account = await connect(label)
    fail(server, error, 30, probes_too=False)
    assert (await account.chat()).status == 400
    assert (await account.close()).calls[-1].fault.owner == "Agent"


@pytest.mark.parametrize(("label", "error"), errors(DECLINED, CUT_OFF))
async def test_an_empty_reply_is_paid_once_and_its_cause_is_kept(connect, label, error):
    server, account = await connect(label)
    fail(server, error, 4, probes_too=False)
    assert not text_of(await account.chat())
    (call,) = (await account.close()).calls
    assert call.is_cut_off if "length" in str(error.body) else call.is_declined
    assert strict.INPUT_TOKENS <= call.spend.tokens <= strict.INPUT_TOKENS + strict.OUTPUT_TOKENS


@pytest.mark.parametrize("label", FIRST_MODELS.values())
async def test_a_reply_that_cannot_be_read_is_booked_since_it_may_be_billed(connect, label):
    server, account = await connect(label)
    for path, field in (("chat/completions", "messages"), ("messages", "messages"), ("responses", "input")):
        unread = [strict.Reply(200, "garbage")]
        server.error_for = lambda request, unread=unread: unread.pop() if unread and "hello" in str(request) else None
        assert (await account.post(f"/v1/{path}", {field: HELLO})).status == 200
    assert [call.spend.tokens > 4096 for call in (await account.close()).calls] == [True, False] * 3


ORDINARY = {"verbosity": "low", "prompt_cache_key": "k", "service_tier": "auto", "safety_identifier": "u"}
SETTINGS = [
    {"temperature": 0.2, "top_p": 0.9},
    {"temperature": 1.5},
    {"reasoning_effort": "high"},
    {"reasoning_effort": "high", "temperature": 0, "max_tokens": 500},
    {"stop": ["\n"], "max_tokens": 128_000},
    {"messages": [{"role": "system", "content": ""}, {"role": "user", "content": "hello"}]},
    {
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}}] * 6}
        ]
    },
    ORDINARY,
]


@pytest.mark.parametrize(
    "label", ["haiku-4.5", "sonnet-5.5", "bedrock-haiku-4.5", "gpt-4.1", "gpt-5.4", "gpt-6", "codex", "azure-gpt-6"]
)
async def test_settings_that_were_written_for_another_model_do_not_fail_a_request(connect, label):
    server, account = await connect(label)
    statuses = [(await account.chat(**settings)).status for settings in SETTINGS]
    assert sorted({json.dumps(each) for each in server.refusals}) == []
    assert statuses == [200] * len(SETTINGS)


@pytest.mark.parametrize("label", ["vllm", "ollama"])
async def test_a_server_that_takes_no_tools_stalls_the_preflight(connect, label):
    server, account = await connect(label)
    server.takes_tools = False
    assert text_of(await account.chat()) == DONE
    with pytest.raises(Blocked, match="refuses every request with tools"):
        await account.client.probe("task", preflight=True, tools=True)


async def test_an_output_limit_that_fills_the_window_is_not_the_agents_fault(connect):
    _, account = await connect("vllm", maxOutputTokens=Vllm.window)
    with pytest.raises(Blocked, match="maxOutputTokens"):
        await account.chat()


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("haiku-4.5", "anthropic/claude-sonnet-4-5"),
        ("gpt-5.4", "openai/o4-mini"),
        ("bedrock-sonnet-5.5", "bedrock/anthropic.claude-sonnet-5-5"),
    ],
)
async def test_a_model_that_the_provider_does_not_serve_stalls_the_preflight(connect, label, name):
    _, account = await connect(label, name=name)
    with pytest.raises(Blocked, match=r"spec\.models\.task is refused"):
        await account.client.probe("task", preflight=True)


async def test_vertex_without_its_login_package_stalls_and_books_nothing(connect, monkeypatch):
    for name in ["google.auth", "google.oauth2", *(name for name in sys.modules if name.startswith("google."))]:
        monkeypatch.setitem(sys.modules, name, None)
    server, account = await connect("vertex")
    monkeypatch.setattr(call_faults, "PATIENCE_WITH_NOTHING_TO_LOSE", 0)
    with pytest.raises(Blocked, match=r"google-auth|\[vertex\]") as raised:
        await account.chat()
    assert raised.value.problem.reason is not Reason.PROVIDER_UNAVAILABLE
    assert ((await balance(account.client)).spent.tokens, server.requests) == (0, [])


@pytest.mark.parametrize(
    ("price", "rates"),
    [
        (None, (1, 5, 0.1, 1.25)),
        ({"inputPerMillion": 10, "outputPerMillion": 20}, (10, 20, 1, 12.5)),
        (
            {"inputPerMillion": 10, "outputPerMillion": 20, "cacheReadPerMillion": 3, "cacheWritePerMillion": 40},
            (10, 20, 3, 40),
        ),
    ],
)
async def test_cached_tokens_are_counted_and_have_their_own_rates(connect, price, rates):
    server, account = await connect("haiku-4.5", budget={"usd": 10}, price=price)
    server.usage = {"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 300}
    await account.chat(messages=[{"role": "user", "content": "word " * 1500}])
    counts = (strict.INPUT_TOKENS, strict.OUTPUT_TOKENS, 1000, 300)
    spent = (await balance(account.client)).spent
    assert spent.tokens == sum(counts)
    assert spent.usd == pytest.approx(sum(count * rate for count, rate in zip(counts, rates, strict=True)) / 1e6)


async def test_a_long_prompt_fits_a_budget_that_its_dearest_possible_cost_fits(connect):
    # At a token for each byte and $2 a million, with no cache mark, it costs $0.80, and its reply $0.04.
    _, account = await connect("sonnet-5.5", budget={"usd": 1}, maxOutputTokens=4096)
    assert text_of(await account.chat(messages=[{"role": "user", "content": "word " * 80_000}])) == DONE


# The controls: without the gateway, each provider does refuse.


def post(server, path, body, **headers):
    headers |= {"Authorization": f"Bearer {KEY}", "x-goog-api-key": KEY, "anthropic-version": "2023-06-01"}
    try:
        with urllib.request.urlopen(urllib.request.Request(server.url + path, json.dumps(body).encode(), headers)) as r:
            return json.load(r)
    except urllib.error.HTTPError as error:
        return f"{error.code} {error.read().decode()}"


HELLO = [{"role": "user", "content": "hello"}]
CLAUDE = {"model": "claude-haiku-4-5", "max_tokens": 2000, "messages": HELLO}
CHAT = "/chat/completions"


@pytest.mark.parametrize(
    ("kind", "path", "body", "change", "said"),
    [
        (Anthropic, "/v1/messages", CLAUDE, {"temperature": 0.2, "top_p": 0.9}, "cannot both"),
        (Anthropic, "/v1/messages", CLAUDE, {"model": "claude-sonnet-5-5", "temperature": 0}, "deprecated"),
        (Anthropic, "/v1/messages", CLAUDE, {"thinking": {"type": "enabled", "budget_tokens": 2000}}, "greater than"),
        (Anthropic, "/v1/messages", CLAUDE, {"stop_sequences": ["\n"]}, "non-whitespace"),
        (Anthropic, "/v1/messages", CLAUDE, {"system": [{"cache_control": {"type": "ephemeral"}}] * 5}, "maximum of 4"),
        (OpenAI, CHAT, {"model": "gpt-5.4", "messages": HELLO}, {"max_tokens": 9}, "max_completion_tokens"),
        (OpenAI, CHAT, {"model": "gpt-6-sol", "messages": HELLO}, {"tools": TOOLS}, "use /v1/responses"),
        (OpenAI, CHAT, {"model": "gpt-5.4", "messages": HELLO}, {"model": "gpt-5.3-codex"}, "only supported in"),
        (OpenAI, "/responses", {"model": "gpt-6-sol", "input": "hello"}, {"temperature": 0}, "Unsupported"),
    ],
)
def test_a_strict_provider_refuses_a_setting(kind, path, body, change, said):
    with strict.serving(kind) as server:
        assert DONE in json.dumps(post(server, path, body))
        assert said in post(server, path, body | change)


@pytest.mark.parametrize(
    ("kind", "opaque"),
    [(DeepSeek, "reasoning_content"), (OpenRouter, "reasoning_details"), (GeminiOpenAIStyle, "extra_content")],
)
def test_a_strict_provider_wants_its_reasoning_back(kind, opaque):
    with strict.serving(kind) as server:
        server.steps, body = 1, {"model": "m", "messages": HELLO, "tools": TOOLS}
        turn = post(server, CHAT, body)["choices"][0]["message"]
        result = {"role": "tool", "tool_call_id": turn["tool_calls"][0]["id"], "content": "finished-1"}
        assert DONE in json.dumps(post(server, CHAT, body | {"messages": [*HELLO, turn, result]}))
        without = json.loads(json.dumps(turn).replace(opaque, "other"))
        assert post(server, CHAT, body | {"messages": [*HELLO, without, result]}).startswith("400")


def test_strict_gemini_wants_its_signature_back():
    with strict.serving(Gemini) as server:
        server.steps, path, hello = 1, "/models/gemini-3.8-flash:generateContent", {"parts": [{"text": "hello"}]}
        turn = post(server, path, {"contents": [hello], "tools": TOOLS})["candidates"][0]["content"]
        body = {"contents": [hello, turn, {"parts": [{"functionResponse": {"response": "finished-1"}}]}]}
        assert DONE in json.dumps(post(server, path, body))
        del turn["parts"][0]["thoughtSignature"]
        assert "missing a thought_signature" in post(server, path, body)


def test_strict_claude_binds_its_thinking_to_the_history():
    with strict.serving(Anthropic) as server:
        server.steps, body = 1, CLAUDE | {"model": "claude-sonnet-5-5", "tools": [{"name": "bash"}]}
        *thinking, call = post(server, "/v1/messages", body)["content"]
        result = {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": "finished-1"}],
        }

        def go_on(first, blocks, beta="", **more):
            messages = [{"role": "user", "content": first}, {"role": "assistant", "content": [*blocks, call]}, result]
            return str(post(server, "/v1/messages", body | {"messages": messages} | more, **{"anthropic-beta": beta}))

        dropping = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        assert DONE in go_on("hello", thinking)
        assert "must remain as they were" in go_on("hello", thinking[::-1])
        assert "must remain as they were" in go_on("hello", [])
        assert "bound to a different conversation" in go_on("changed", thinking)
        assert DONE in go_on("changed", [])
        assert "not permitted" in go_on("changed", thinking, thinking=dropping)
        assert DONE in go_on("changed", thinking, BINDING_BETA, thinking=dropping)
