"""Public exports, against what their own tools or ground truth show. benchmarks/README.md says where they come from."""

import json
import os
from pathlib import Path

import pytest

from hyperagents_domains.traces.export import format_of, is_fine_tuning_file
from hyperagents_domains.traces.formats.messages import text_of
from support.exports import read

# The tools that the agent calls in each trace, and whether the trace records a system prompt.
LANGFUSE_TRACES = {
    "agno-2025-06-11": ([], True),
    "autogen-2025-06-06": ([], True),
    "claude-agent-2025-12-22": (["mcp__weather__get_weather"] * 2, True),
    "crewai-2025-07-11": ([], True),
    "csharp-agent-with-gemini-2026-03-09": (["get_custom_report"], False),
    "google-adk-2025-08-28": (["say_hello"], True),
    "google-gemini-2025-08-01": ([], False),
    "koog-2025-08-26": (["HelloTool", "ByeTool"], True),
    "langgraph-js-2025-10-30": (["get_weather"], False),
    "langgraph-python-2025-08-22": (["Web-Search"], False),
    "llamaindex-2025-06-05": ([], False),
    "microsoft-agent-2025-12-17": (["get_weather"], True),
    "openai-agents-2025-09-30": (["get_weather"], True),
    "pydantic-ai-2025-06-06": ([], True),
    "pydantic-ai-with-gemini-2025-12-24": ([], False),
    "vercel-aisdk-2025-11-17": (["getWeather"], False),
    "vertex-ai-2025-08-01": ([], False),
}
# Where Langfuse shows no such message: it cannot parse the call, or the turn ends with a tool or is formatted again.
NO_QUESTION = ("agno", "autogen", "claude-agent", "llamaindex")
NO_ANSWER = ("autogen", "crewai", "csharp", "llamaindex", "vercel")


def checkout(variable, repository):
    if not (folder := os.environ.get(variable)):
        pytest.skip(f"set {variable} to a checkout of {repository}")
    return Path(folder)


def texts_in(value):
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in texts_in(each)]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize("name", LANGFUSE_TRACES)
def test_langfuse_traces_give_what_langfuse_shows(name):
    folder = checkout("LANGFUSE_SOURCE", "langfuse/langfuse") / "worker/src/__tests__/chatml/framework-traces"
    [recording], _ = read(folder / f"{name}.trace.json")
    [turn] = recording.turns
    tools, has_system = LANGFUSE_TRACES[name]
    assert ([call.name for call in turn.reply.tool_calls], bool(turn.system)) == (tools, has_system)
    assert all(call.result is not None for call in turn.reply.tool_calls)
    shown = json.loads((folder / f"{name}.chatml.json").read_text()).values()  # as its page shows each observation
    for side, message, unlike in (
        ("input", turn.before[-1], NO_QUESTION),
        ("output", turn.reply.messages[-1], NO_ANSWER),
    ):
        texts = texts_in([each.get(side, {}).get("data") for each in shown])
        assert any(text_of(message) in text for text in texts) == (not name.startswith(unlike))


def test_langsmith_runs_give_the_expected_trajectories():
    folder = checkout("SKILLS_BENCHMARKS", "langchain-ai/skills-benchmarks") / "tasks/ls-multiskill-basic/data"
    examples = json.loads((folder / "expected_dataset.json").read_text())["examples"]
    expected = {
        each["trace_id"]: [(each["inputs"]["messages"][0]["content"], each["outputs"]["expected_trajectory"])]
        for each in examples
    }
    found = {
        recording.id: [(t.before[-1]["content"], [call.name for call in t.reply.tool_calls]) for t in recording.turns]
        for path in folder.glob("trace_*.jsonl")
        for recording in read(path)[0]
    }
    assert (found, len(found)) == (expected, 5)


@pytest.mark.parametrize("pattern", ["Chat_Data*/Training/chat_train.jsonl", "Multimodal*/Training/*_0_100.jsonl"])
def test_fine_tuning_files_give_their_own_lines(pattern):
    [path] = checkout("FOUNDRY_DATASETS", "Azure-Samples/AIFoundry-Customization-Datasets").glob(pattern)
    lines = [json.loads(line)["messages"] for line in dict.fromkeys(path.read_text(encoding="utf-8-sig").splitlines())]
    found = [(turn.before[-1], text_of(turn.reply.messages[0])) for each in read(path)[0] for turn in each.turns]
    assert found == [(messages[-2], text_of(messages[-1])) for messages in lines]
    assert is_fine_tuning_file(path)


@pytest.mark.parametrize("pattern", ["Text_RFT/Med MCQ/Validation/*", "Text_RFT/Clause*/Validation/*", "DPO*/*.jsonl"])
def test_files_with_messages_and_references_stay_tables(pattern):
    [path] = checkout("FOUNDRY_DATASETS", "Azure-Samples/AIFoundry-Customization-Datasets").glob(pattern)
    assert format_of(path) is None
