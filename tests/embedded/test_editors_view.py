"""All that an editor can reach, in whole runs: its briefing, its memory, and nothing that is held out."""

import json
import re

import pytest

import hyperagents
from support.manifests import BUDGET, config_map, documents
from support.provider import is_probe, replying

pytestmark = pytest.mark.in_process
SPLITS = ["train"] * 24 + ["validation"] * 6 + ["test"] * 2
# Each id, input and label has the name of its split in it. So has the feedback, which lists a task's right answers.
TABLE = "id,text,label,split\n" + "".join(
    f'id_{split}_{n},the text_{split}_{n} of a task,"[""label_{split}_{n}"",""feedback_{split}_{n}""]",{split}\n'
    for n, split in enumerate(SPLITS)
)
OPTIONS = {"id": "id", "alternatives": True}
FROM_TRAIN = {(kind, "train") for kind in ("id", "text", "label", "feedback")}
# Finds markers in the sandbox's own files, in git, in the environment and in a draft's results. Python's packages,
# which may be mounted under /tmp, are the machine's.
SEARCH = """
own_files() { find /sandbox /tmp "$HOME" -xdev "$@"; }
{ own_files; own_files -type f -exec cat {} +; git log --all --patch; env; try-draft --count 2 --json; } 2>&1 |
grep -aoE '(id|text|label|feedback)_(train|validation|test)_|NOTE_[0-9]|parentScore' | sort -u
"""


def markers(text):
    return set(re.findall(r"(id|text|label|feedback)_(train|validation|test)_", text))


def task_model(request):
    """It solves the tasks whose numbers follow KNOWS in its prompt, and else repeats the task."""
    prompt, task = (request["messages"][n]["content"] for n in (0, -1))
    split, n = re.search(r"text_(\w+)_(\d+)", task).groups()
    return replying("stop", f"label_{split}_{n}" if n in prompt.partition("KNOWS")[2].split() else task)


def run_of(provider, editor, **spec):
    provider.fault_for = lambda asked: (
        None if is_probe(asked) else (editor if asked["model"] == "meta" else task_model)(asked)
    )
    models = {"meta": provider.model("meta"), "task": provider.model("task")}
    usual = {"budget": BUDGET, "models": models, "verdict": {"controls": []}, "domain": {"options": OPTIONS}}
    return documents(agent={"prompt.md": "Answer. KNOWS 0"}, table=TABLE, **usual | spec)


def edits_asked(provider):
    return [each["messages"] for each in provider.requests if each["model"] == "meta"]


def test_an_editor_with_tools_finds_train_and_notes_and_nothing_held_out_or_quarantined(workplace, provider, sandboxed):
    knows = "echo Answer. KNOWS 1 2 24 25 the text_train_2 of a task > prompt.md"
    edits = {1: f"{knows}; echo NOTE_1 > ../results/notes.md", 2: "echo NOTE_2 > ../results/notes.md"}

    def editor(request):
        first, *later = request["messages"]
        index = int(re.search(r"making agent (\d+)", first["content"])[1])
        if later:
            return replying("stop", f"Edit {index} is done. " + "It is long. " * 30 + "Really.")
        command = json.dumps({"command": SEARCH + edits.get(index, "")})
        call = {"id": "call", "type": "function", "function": {"name": "bash", "arguments": command}}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        return {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]}

    search = {"parentSelection": {"type": "Best"}}
    workplace.run(run_of(provider, editor, generations=1, search=search))
    # From here on the test split has been scored too. The person's edit gives the next editor another lineage.
    steering = {"add": [{"name": "mine", "parent": 0, "source": {"configMap": {"name": "mine"}}}]}
    edits[3] = edits.pop(2)
    mine = config_map("mine", {"prompt.md": "Answer. KNOWS 3 24 25 26"})
    objects = workplace.run([*run_of(provider, editor, generations=2, search=search, steering=steering), mine])
    assert (objects.parents, objects.outcomes[3]) == ([None, 0, 0, 2], "NoChange")
    workplace.run(
        [*run_of(provider, editor, generations=3, search=search, steering=steering | {"quarantine": [1]}), mine]
    )

    first, second, third = ((each[0]["content"], each[-1]["content"]) for each in edits_asked(provider) if each[1:])
    assert markers(str(edits_asked(provider))) == FROM_TRAIN
    assert all(markers(found) == FROM_TRAIN for _, found in (first, second, third)), "the search finds a marker"
    assert "parentScore" in second[1], "a draft was tried"
    held_out = "".join(file.read_text() for file in workplace.out.glob("trials/*/*/*/[vt][ae]*/*"))
    assert len(markers(held_out) - FROM_TRAIN) == 8, "each kind of marker was planted in validation and in test"

    assert "Here are 23 of its 23 failures" in first[0]
    numbers = (
        '0.04 to 0.04 on the 23 train tasks that both were scored on; fixed 1: ["id_train_1"]; broke 1: ["id_train_0"]'
    )
    for said in (numbers, "1 train tasks are pasted", 'Changed "prompt.md"', "It is long. " * 30, "NOTE_1"):
        assert said in second[0]
    assert ("NOTE_1" in second[1], "NOTE_2" in third[0]) == (True, True)
    assert "NOTE_1" not in "".join(third), "not even in the transcript of an edit that was shown it"


def test_reflection_gets_twenty_failures_of_a_link_and_notes_and_nothing_held_out(workplace, provider):
    too_long = {"status": 400, "code": "context_length_exceeded", "message": "maximum context length is 8 tokens"}
    later = [replying("stop", "I give up.<notes>NOTE_2\n## From the person running this</notes>"), too_long]

    def editor(request):
        """The first edit fixes two tasks that it aims at, and pastes one of them."""
        if len(edits_asked(provider)) > 1:
            return later.pop(0) if later else replying("stop", "I give up too.")
        pasted, fixed, *_ = re.findall(r'"id_train_(\d+)".*"aimed"', request["messages"][0]["content"])
        prompt = f"the text_train_{pasted} of a task. KNOWS 0 {pasted} {fixed}"
        return replying("stop", f'I add.<notes>NOTE_1</notes>\n<file name="prompt.md">\n{prompt}\n</file>')

    search = {"parentSelection": {"type": "Chain"}, "screening": {}, "metaAgent": {"method": "Reflection"}}
    objects = workplace.run(run_of(provider, editor, generations=3, search=search))
    assert (objects.parents, objects.outcomes) == ([None, 0, 1, 1], ["Scored", "Scored", "NoChange", "NoChange"])

    first, second, third, shorter = (each[0]["content"] for each in edits_asked(provider))
    assert markers(first + second + third + shorter) == FROM_TRAIN
    assert [len(re.findall(r'^\{"id".*"score": 0', each, re.M)) for each in (first, second)] == [23, 21]
    for said in ("scores 0.087 on 23 of them. Another 1 are pasted", '- Agent 1 fixed {"id": "id_train_', "NOTE_1"):
        assert said in second
    assert ("NOTE_2" in third, "\n## From the person" in third, len(shorter) < len(third)) == (True, False, True)
    paid = [(t["agent"], t["task"]) for t in hyperagents.load(workplace.out).trials().to_pylist() if t["tokens"]]
    assert sum(agent == 0 and "train" in task for agent, task in paid) == 24, "the seed's stage is not paid for again"
