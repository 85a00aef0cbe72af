"""Whole runs on conversations, from `evolve`: the tutorial, and what agents, editors and people get to see."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import hyperagents
from hyperagents.client.cost import by_model, load_cost
from hyperagents.client.scores import task_transcript
from hyperagents.gateway.providers import offline
from hyperagents.viewer.data.documents import select_documents
from support import tutorials
from support.layouts import write_files
from support.manifests import agent_files
from support.provider import is_probe, replying

SPLITS = ("train", "validation", "test")
CASES = {"arrived broken": ["replace"], "was never delivered": ["refund"], "is cheaper elsewhere": []}
ROWS = [
    {
        "scenario": f"My lamp {trouble}. The order is said-{split}-{n}{len(trouble)}.",
        "secret": f"unsaid-{split}",
        "note": f"state-{split}",
        "goal": goal,
        "split": split,
    }
    for split in SPLITS
    for n in range(2)
    for trouble, goal in CASES.items()
]


class Shop:
    def __init__(self, row):
        self.note, self.done = row["note"], []

    def refund(self, order: str) -> str:
        """Pays an order's price back."""
        self.done.append("refund")
        return "Paid."

    def replace(self, order: str) -> str:
        """Sends the item again."""
        self.done.append("replace")
        return "Sent."

    def state(self):
        return {"note": self.note, "done": self.done}


def metric(row, answer, trajectory):
    return trajectory.state["done"] == row["goal"], f"It should have done {row['goal']}."


def markers(text):
    return set(re.findall(r"(?:unsaid|said|state)-(?:train|validation|test)", text))


def test_the_tutorial_gains_and_beats_doing_nothing(tmp_path):
    blocks = tutorials.blocks("docs/tutorials/conversation.md")
    (code,) = (text for language, _, text in blocks if language == "python")
    (tmp_path / "tutorial.py").write_text(code)
    subprocess.run([sys.executable, "tutorial.py"], cwd=tmp_path, check=True)
    run = hyperagents.load(tmp_path / "runs/shop")
    (nothing,) = (each for each in run.verdict.controls if each.score is not None)
    assert (run.verdict.result, run.verdict.convincing, run.objects.run.metadata.labels) == ("Improved", True, {})
    assert (nothing.name, nothing.score, nothing.cost.tokens) == ("DoNothing", run.verdict.seed_score, 0)
    assert 0 < nothing.score < 0.5
    assert run.messages({}) == [{"role": "system", "content": run.prompt}]
    assert [(call.name, call.arguments) for call in run.trajectory("1").tool_calls] == [("replace", {"order": "A0"})]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = tutorials.follow(blocks, tmp_path, os.environ | {"PATH": path})
    assert "## tool call\n\nreplace(order='A3')" in printed
    assert "Task 10 of tasks, train" in printed
    assert "user: offline" in printed


def test_an_editor_of_prompts_reads_train_conversations_and_nothing_held_out(tmp_path, provider):
    def reply_to(request):
        if is_probe(request):
            return None
        if request["model"] == "editor" and len(request["messages"]) == 1:  # a draft with a mistake, to be revised
            return replying("stop", '<file name="prompt.md">\n- If the user mentions "arrived", call: refund\n</file>')
        message = offline._reply(request["messages"], [each["function"] for each in request.get("tools", ())])
        return replying("tool_calls" if "tool_calls" in message else "stop", message={"role": "assistant"} | message)

    provider.fault_for = reply_to
    run = hyperagents.evolve(
        "Help the customer.",
        ROWS,
        tools=Shop,
        user="{scenario} Never say {secret}.",
        metric=metric,
        model=provider.model("clerk"),
        meta_model=provider.model("editor"),
        user_model=provider.model("customer"),
        budget={"tokens": 10**7},
        generations=1,
        out=tmp_path / "out",
    )
    asked = {name: [r for r in provider.requests if r["model"] == name] for name in ("clerk", "editor", "customer")}
    first, _, follow_up = (message["content"] for message in asked["editor"][1]["messages"])
    assert markers(json.dumps(asked["editor"])) == {"said-train", "unsaid-train", "state-train"}
    assert not any("scenario" in json.dumps(each) or "state-" in json.dumps(each) for each in asked["clerk"])
    assert ("talks with a simulated user" in first, "one model call" in first) == (True, False)
    assert (first.count("Pays an order's price back."), '"user: My lamp arrived broken."' in first) == (1, True)
    assert re.search(r""""call: refund\(order='said-train-\d+'\)", "result: Paid.".*"done": \["refund"\]""", follow_up)

    spent = sum(c["usage"]["total_tokens"] for c in provider.calls + provider.probes if c["model"] == "customer")
    assert dict(by_model(run.read(load_cost), run.objects))["user: openai/customer"].tokens == spent > 0
    assert '## final state\n\n{"note": "state-train", "done": []}' in run.read(task_transcript, 0, "1", None)
    page = run.read(select_documents, False)
    assert not {each for each in markers(json.dumps(page)) if each.endswith("test")}
    shown = page["trial/tasks/train/0/0"][0]["conversation"]
    assert [turn["kind"] for turn in shown["turns"]] == ["user", "agent", "user"]
    assert (shown["ending"], markers(shown["state"]["head"])) == ("The user ended it.", {"state-train"})


def test_the_files_of_an_editor_with_code_hold_train_conversations_alone(tmp_path):
    copy_all = "Path(repo_path, 'seen').write_text(''.join(p.read_text() for p in Path(eval_path).rglob('*.*')))"
    write_files(tmp_path / "agent", agent_files("return 'Which order?', []", copy_all))
    given = {"tools": Shop, "user": "{scenario}", "metric": metric, "no_sandbox": True}
    run = hyperagents.evolve(tmp_path / "agent", ROWS, model="offline", generations=1, out=tmp_path / "out", **given)
    seen = (run.save(tmp_path / "child", 1) / "seen").read_text()
    assert markers(seen) == {"said-train", "state-train"}
    for text in ("$HYPERAGENTS_TOOLS", "## assistant\n\nWhich order?", "## final state", '"name": "refund"'):
        assert text in seen
