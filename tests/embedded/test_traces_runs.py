"""Whole runs on traces: the tutorial, and what the editor, the agent and the judge get to see."""

import json
import os
import re
import sys
from pathlib import Path

import hyperagents
from hyperagents.inputs.init.models import PROVIDERS, key_variable
from support import tutorials
from support.chat_logs import SYSTEM, chat, used, write
from support.conversations import calls
from support.manifests import ROOT
from support.provider import is_probe, replying
from support.shipping import Repo, own_git_settings

TUTORIAL = "docs/tutorials/traces.md"


def lines_of(page, language):
    return [line for kind, _, text in tutorials.blocks(page) if kind == language for line in text.splitlines()]


def test_the_tutorial_ships_twice_with_no_key_and_prints_what_it_says(tmp_path, monkeypatch):
    own_git_settings(tmp_path / "home", monkeypatch)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = {name: value for name, value in os.environ.items() if name not in map(key_variable, PROVIDERS)}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = " ".join(tutorials.follow(tutorials.blocks(TUTORIAL), tmp_path, environment).split())
    quoted = lines_of(TUTORIAL, "text")
    assert "check exited with 1" in quoted
    assert [line for line in quoted if line not in printed] == []
    assert all(f"hyperagents ship runs/{week} --repo desk --unconvincing" in printed for week in ("week1", "week2"))
    desk = Repo(tmp_path / "desk")
    for week in ("week1", "week2"):
        run = hyperagents.load(tmp_path / "runs" / week)
        assert (run.verdict.result, run.verdict.convincing) == ("Improved", False)
        assert run.prompt.startswith("You work at the help desk of Lamplight")
        assert desk.file(week, "agent/prompt.md").decode() == run.prompt
        assert desk.git("diff", "--name-only", f"{week}^", week).split() == ["agent/prompt.md"]
    assert desk.git("rev-parse", "week2^") == desk.git("rev-parse", "week1")


def test_the_readme_has_the_tutorials_commands():
    commands = [line for line in lines_of("README.md", "sh") if not line.startswith("#")]
    assert commands == [line for line in lines_of(TUTORIAL, "sh") if " show " not in line]


def test_the_editor_reads_the_rubric_the_calls_and_only_the_complaints_of_train(tmp_path, provider):
    def reply_to(request):
        text = json.dumps(request["messages"])
        if is_probe(request):
            return None
        if request["model"] == "editor":
            return replying("stop", '<file name="prompt.md">\nLook the order up.\n</file>')
        if request["model"] == "judge":
            answer = text.rpartition("The answer to judge")[2]
            is_bad = "calls refund" in answer or re.search(r"reply \d*[13579]\.", answer)
            return replying("stop", "It refunds too soon.\nINCORRECT" if is_bad else "Fine.\nCORRECT")
        if request["messages"][-1]["role"] == "tool":
            return replying("stop", "It is on its way.")
        is_hasty = "Look the order up" not in text and not re.search(r"question \d*[147]\.1", text)
        return calls("refund", {"id": "A1"}) if is_hasty else calls("find", {"id": "A1"})

    provider.fault_for = reply_to
    steps = [used("find", {"id": "A1"}, "in Oslo"), used("refund", {"id": "B2"}, "paid")]
    lines = [
        chat(n, 2, steps=steps[n == 0], thumbs=1 - n % 2, comment=f"gripe-{n}-", system=f"{SYSTEM}\nToday is {n} May.")
        for n in range(12)
    ]
    run = hyperagents.evolve(
        "Help the customer.",
        write(tmp_path / "traces.jsonl", lines),
        rubric="Finds the order first.",
        model=provider.model("clerk"),
        meta_model=provider.model("editor"),
        judge_model=provider.model("judge"),
        budget={"tokens": 10**7},
        generations=1,
        out=tmp_path / "out",
    )
    asked = {name: [r for r in provider.requests if r["model"] == name] for name in ("clerk", "editor", "judge")}
    briefing = next(each for each in asked["editor"] if not is_probe(each))["messages"][0]["content"]
    shown = {int(n) for n in re.findall(r"question (\d+)\.", json.dumps(asked["editor"]))}
    assert len(shown) == 4
    assert max(shown) < 8
    assert {int(n) for n in re.findall(r"gripe-(\d+)-", json.dumps(asked["editor"]))} == {n for n in shown if n % 2}
    for needed in ("Finds the order first.", "call: refund(id='A1')", "It refunds too soon.", "That reply was"):
        assert needed in briefing
    assert '"label": "[calls ' in briefing
    assert not re.search(r"gripe|lamp shop|reply \d+\.1", json.dumps(asked["clerk"]))
    assert run.prompt.strip() == "Look the order up."


def test_a_successor_on_a_few_traces_hands_the_shipped_prompt_to_no_other_agent(tmp_path, provider):
    def reply_to(request):
        text = json.dumps(request["messages"])
        if is_probe(request):
            return None
        if request["model"] == "editor":
            prompt = "Be brief." if "Name the order" in text else "Name the order. Then stop."
            return replying("stop", f'<file name="prompt.md">\n{prompt}\n</file>')
        if request["model"] == "judge":
            is_good = re.search(r"Order A1|reply \d*[02468]\.", text.rpartition("The answer to judge")[2])
            return replying("stop", "CORRECT" if is_good else "INCORRECT")
        is_right = "Name the order" in text or re.search(r"question \d*[147]\.", text)
        return replying("stop", "Order A1." if is_right else "Hm.")

    def recorded(numbers, prompt, day):
        return [chat(n, system=f"{prompt}\nToday is {day} May.", thumbs=1 - n % 2) for n in numbers]

    provider.fault_for = reply_to
    models = {"model": "clerk", "meta_model": "editor", "judge_model": "judge"}
    models = {argument: provider.model(name) for argument, name in models.items()}
    limits = {"budget": {"tokens": 10**7}, "generations": 1, "progress": False}
    old = recorded(range(12), SYSTEM, 1)
    first = hyperagents.evolve(SYSTEM, old, out=tmp_path / "a", **models, **limits)
    assert first.prompt.strip() == "Name the order. Then stop."
    provider.requests.clear()
    second = hyperagents.evolve(first, recorded((12, 13), first.prompt.strip(), 8), out=tmp_path / "b", **limits)
    (domain,) = second.status.prepared.domains
    assert "12 turns kept, 2 new" in domain.notes[0]
    assert (sum(domain.sizes.values()), domain.fresh_test_tasks, second.verdict.test_looks) == (14, 1, 2)
    sent = {
        each["messages"][0]["content"] for each in provider.requests if each["model"] == "clerk" and not is_probe(each)
    }
    assert {" ".join(each.split()) for each in sent if "Be brief." in each} == {
        f"Be brief. Today is {day} May." for day in (1, 8)
    }
