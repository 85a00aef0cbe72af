"""Each coding CLI, as `metaCommand`, tries its change with `try-draft` from its own shell."""

import json
from dataclasses import replace

import pytest

from agents.cases import EXAMPLES, PROVIDER_KEY
from agents.test_examples import install, point_at

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]


@pytest.mark.parametrize("name", ["codex", "claude-code"])
def test_a_coding_cli_tries_a_draft(workplace, provider, name):
    example = EXAMPLES[name]
    documents = example.copy_to(workplace.folder)
    spec = documents[0]["spec"]
    install(name, workplace.folder, spec["agent"])
    point_at(provider, example.speaks, spec["models"], is_own=True)
    script = example.script(workplace.folder, spec)
    # A CLI's shell may give up on a slow command. The model then asks again, as its briefing says.
    replace(script, edit=f"{script.edit} >/dev/null; try-draft", again=("try-draft", "Draft 1:")).direct(provider)
    provider.key = PROVIDER_KEY
    workplace.environment |= {"OPENAI_API_KEY": PROVIDER_KEY, "ANTHROPIC_API_KEY": PROVIDER_KEY}
    objects = workplace.run(documents)

    assert objects.scores == [0, 1], objects.messages
    by_editor = [request["messages"] for request in provider.requests if request["model"] == script.meta_model]
    assert "try-draft [--count N]" in json.dumps(by_editor)
    told = json.dumps([message for messages in by_editor for message in messages if message["role"] == "tool"])
    assert "Draft 1: it scores 1.000 on 2 train tasks, where the parent scores 0.000" in told
    drafts = [trial for trial in workplace.trials() if trial["purpose"] == "draft"]
    assert [(trial["split"], trial["score"]) for trial in drafts] == [("train", 1)] * 2
    assert objects.status["spend"]["tokens"] == provider.tokens
    on_editor = sum(call["usage"]["total_tokens"] for call in provider.calls if call["model"] == script.meta_model)
    assert objects.generations[1]["status"]["edit"]["spend"]["tokens"] == on_editor + sum(t["tokens"] for t in drafts)
