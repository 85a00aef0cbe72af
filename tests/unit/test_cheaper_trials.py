"""A request has its constant inputs once, and the built-in task agent marks its fixed prefix for caching."""

import json

import pytest

import task_agent
from hyperagents.agents.prompt import Prompt

LABELS = ["billing", "shipping", "accounts", "hardware", "something else"]
TASK = {"domain": "tickets", "text": "My card", "labels": LABELS}
EXAMPLES = [{"inputs": {"text": text, "labels": LABELS}, "answer": "shipping"} for text in ("A box", "A van")]
PROMPTS = ["Route.", "Choose from {labels}.", "Route {text}.", "Route {text} to {labels}."]


@pytest.fixture
def sent(tmp_path, monkeypatch, provider):
    """The messages that the built-in task agent sends."""
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setattr(task_agent, "PROMPT", tmp_path / "prompt.md")
    monkeypatch.setattr(task_agent, "EXAMPLES", tmp_path / "examples.json")

    def messages(prompt, examples=EXAMPLES, task=TASK, model="openai/hyperagents"):
        task_agent.PROMPT.write_text(prompt)
        task_agent.EXAMPLES.write_text(json.dumps(examples))
        task_agent.TaskAgent(model).forward(task)
        return provider.last["body"]["messages"]

    return messages


@pytest.mark.parametrize("prompt", PROMPTS)
def test_constant_inputs_are_sent_once_and_each_example_keeps_its_own(sent, prompt):
    for messages in (sent(prompt), Prompt(prompt, EXAMPLES).messages(TASK)):
        assert [str(messages).count(text) for text in ("hardware", "A box", "A van", "My card")] == [1] * 4


def test_an_example_keeps_its_form_and_its_text_when_it_is_the_task():
    assert [each["content"] for each in Prompt("Route.", EXAMPLES).messages(TASK)[1:3]] == [
        '{"text": "A box"}',
        "shipping",
    ]
    assert "A box" in Prompt("Route.", EXAMPLES[:1]).messages(TASK | {"text": "A box"})[1]["content"]


@pytest.mark.parametrize(("prompt", "marked"), list(zip(PROMPTS, ([4], [4], [], [3]), strict=True)))
def test_only_a_prefix_that_every_task_shares_is_marked_for_caching(sent, prompt, marked):
    messages, other = sent(prompt), sent(prompt, task=TASK | {"text": "My bill"})
    assert [n for n, each in enumerate(messages) if "cache_control" in str(each)] == marked
    assert (messages[:-1] == other[:-1]) == bool(marked)
    assert "cache_control" not in str(sent(prompt, model="gpt")), "only a run's gateway knows who takes the mark"
