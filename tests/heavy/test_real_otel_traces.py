"""Real OpenTelemetry exports of other projects give the conversations that those projects show."""

import json
import os
from pathlib import Path

import pytest

from hyperagents.domain import BadInput
from hyperagents_domains.traces.export import Export


def checkout(variable, repository):
    if not (folder := os.environ.get(variable)):
        pytest.skip(f"set {variable} to a checkout of {repository}")
    return Path(folder)


def turns_in(path):
    return [turn for each in Export(path).conversations() for turn in each.turns]


@pytest.mark.parametrize(
    "name",
    [
        "hand/ext_eval_otel_event_name",
        "hand/mcp_tool_call",
        "hand/strands_span_events",
        "samples/tempo_export_with_batches",
    ],
)
def test_the_ground_truth_of_agentevals(name):
    folder = checkout("AGENTEVALS", "agentevals-dev/agentevals") / "tests/fixtures/otlp"
    truths = json.loads((folder / f"{name}.truth.json").read_text())["turns"]
    for turn, truth in zip(turns_in(folder / f"{name}.json"), truths, strict=True):
        assert turn.before[-1]["content"] == truth["user_text"]
        assert turn.reply.messages[-1]["content"] == truth["final_text"]
        for call, true in zip(turn.reply.tool_calls, truth["tool_calls"], strict=True):
            # We keep a result as the model got it, which for an MCP tool is its text.
            result = true["result"]["content"][0]["text"] if "isError" in true["result"] else true["result"]
            assert (call.name, call.arguments, call.result) == (true["name"], true["args"], result)
        rated = [(each["name"], each["score_value"]) for each in truth.get("external_evaluations", ())]
        assert [(rating.name, rating.value) for rating in turn.ratings] == rated


@pytest.fixture
def strands():
    return checkout("STRANDS_EVALS", "strands-agents/evals") / "tests/strands_evals/mappers/fixtures"


@pytest.mark.parametrize(
    ("name", "question", "tools", "reply"),
    [
        ("adk_live", "What is 15 multiplied", ["calculator"], "15 multiplied by 37 is 555."),
        ("claude_adot", "What is 42 * 7", ["Agent"] * 2, "Here are your results"),
        ("claude_live", "Look up the weather", ["Agent"] * 3, "New York is 89°F"),
        (
            "openai_agents_genai_live",
            "Look up the stock price",
            ["ask_research_specialist", "ask_math_specialist"],
            "The current stock price",
        ),
        ("openai_agents_openinference_live", "What is 42 multiplied", ["ask_math_specialist"], "The result of"),
        ("openinference_live", "What is the weather difference", ["get_weather"], "I'll check the weather"),
        ("otel_genai_convention", "What's the weather in Paris", ["get_weather"] * 2, "The weather in Paris is rainy"),
        ("pydantic_ai_live", "What's the weather like", ["get_weather"], "The current weather in Seattle"),
    ],
)
def test_the_recordings_of_strands(strands, name, question, tools, reply):
    (turn,) = turns_in(strands / f"{name}_spans.json")
    assert turn.before[-1]["content"].startswith(question)
    assert [call.name for call in turn.reply.tool_calls] == tools
    assert turn.reply.messages[-1]["content"].startswith(reply)


def test_a_recording_without_content_names_the_variable(strands):
    with pytest.raises(BadInput, match="OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"):
        turns_in(strands / "autogen_live_spans.json")
