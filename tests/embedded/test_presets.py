"""Each preset from end to end, and what the two cheap meta agents are shown."""

import json
import re

import pytest
import yaml

import hyperagents
from hyperagents.search.presets import PRESETS
from support.manifests import OFFLINE, ROOT, documents
from support.provider import replying

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]
PROMPT = "Route this support ticket. Answer with one word: billing, shipping, accounts or hardware."
TICKETS = ROOT / "examples/tickets.csv"


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_improves_a_prompt_with_the_offline_model(tmp_path, preset):
    quick = {"verdict": {"controls": []}}
    given = {
        "label": "team",
        "model": "offline",
        "generations": 3 if "screening" in PRESETS[preset] else 1,
        "options": {"perSplit": 20},
        "progress": False,
        "spec": quick,
    }
    run = hyperagents.evolve(PROMPT, TICKETS, preset=preset, out=tmp_path / "out", **given)
    assert run.verdict.difference > 0
    saved = yaml.safe_load((tmp_path / "out/project/run.yaml").read_text())
    assert saved["spec"]["search"] == PRESETS[preset]
    assert sum(run.agents()["tokens"].to_pylist()) <= run.status.spend.tokens, "no trial is booked to two children"
    if preset == "examples":
        examples = json.loads((run.save(tmp_path / "best") / "examples.json").read_text())
        assert (run.prompt.strip(), bool(examples)) == (PROMPT, True)


def test_a_misspelt_preset_is_refused(tmp_path):
    with pytest.raises(hyperagents.BadInput, match="did you mean 'prompt'"):
        hyperagents.evolve(PROMPT, TICKETS, label="team", model="offline", preset="promt", out=tmp_path / "out")


def test_reflection_is_one_call_that_sees_failed_train_trials_hints_and_earlier_tries(workplace, provider):
    provider.faults = [
        replying("stop", 'I ask for care.\n<file name="prompt.md">\nBe careful.\n</file><file name="x.py">\n</file>'),
        replying("stop", "I have no idea."),
    ]
    search = {"metaAgent": {"method": "Reflection"}, "screening": {"tasks": 2}}
    models = {"meta": provider.model("plain"), "task": OFFLINE}
    spec = {"generations": 2, "parallelism": 1, "budget": {"tokens": 10**6}, "steering": {"hints": ["Count."]}}
    objects = workplace.run(documents(search=search, models=models, **spec))
    assert objects.outcomes == ["Scored", "NoGain", "NoChange"]
    first, second = (request["messages"][0]["content"] for request in provider.requests)
    assert "tools" not in provider.probe_requests[0]
    for shown in (first, second):
        assert '<file name="prompt.md">' in shown
        assert "Count." in shown
        assert any(f"number {n:03}" in shown for n in range(4))
        assert not any(f"number {n:03}" in shown for n in range(4, 16)), "these are held out"
    assert "- Agent 1, from 0, NoGain (" in second
    assert "I ask for care." in second
    child = hyperagents.load(workplace.out).save(workplace.folder / "child", 1)
    assert ((child / "prompt.md").read_text(), (child / "x.py").exists()) == ("Be careful.\n", False)


def test_reflection_rewrites_itself_if_its_file_is_editable(workplace, provider):
    def rewrite(request):
        asked = request["messages"][0]["content"]
        if not (own := re.search(r'<(file[-\d]*) name="meta_reflection.py">\n(.*?)</\1>', asked, re.DOTALL)):
            return None
        prompt = "Is {text} odd? End with </file> now.\n" if len(request["messages"]) > 1 else "Is {ticket} odd?\n"
        files = {"meta_reflection.py": f"{own[2]}# changed\n", "prompt.md": f"```\n{prompt}```\n"}
        return replying("stop", "".join(f'<{own[1]} name="{n}">\n{text}</{own[1]}>\n' for n, text in files.items()))

    provider.fault_for = rewrite
    spec = {"search": {"metaAgent": {"method": "Reflection"}}, "budget": {"tokens": 10**6}}
    spec |= {"models": {"meta": provider.model("plain"), "task": OFFLINE}}
    editable = {"editablePaths": ["prompt.md", "meta_reflection.py"]}
    objects = workplace.run(documents(agent={"prompt.md": "{text}? End with </file>."}, agent_spec=editable, **spec))
    assert objects.generations[1]["status"]["changedMetaAgent"]
    child = hyperagents.load(workplace.out).save(workplace.folder / "child", 1)
    assert (child / "prompt.md").read_text() == "Is {text} odd? End with </file> now.\n"


def test_a_cheap_meta_agent_with_no_text_to_edit_is_refused_with_the_fix(workplace):
    agent = {"task_agent.py": "class TaskAgent: ...\n"}
    workplace.write(documents(agent=agent, search={"metaAgent": {"method": "Examples"}}))
    assert "spec.agent.editablePaths" in workplace.command("validate", "run.yaml", code=2)
