"""Whole runs in a line, counted at the provider: nothing is paid for twice, and nothing is reused that differs."""

import json
import re
import shutil
from collections import Counter

import pytest

import hyperagents
from hyperagents.client.cost import in_words, load_cost_with_drafts
from hyperagents.client.scores import task_transcript
from hyperagents.client.verify import verify_archive
from support.chat_logs import chat, used, write
from support.conversations import calls
from support.manifests import BUDGET
from support.provider import is_probe, replying, serving

pytestmark = pytest.mark.in_process
SPLITS = ["train"] * 4 + ["validation"] * 3 + ["test"] * 8
ROWS = [{"text": f"question {n}", "label": f"code-{n}", "split": split} for n, split in enumerate(SPLITS)]
ALL = set(range(len(ROWS)))


def reply(request):
    text, model = "\n".join(each["content"] for each in request["messages"]), request["model"]
    if is_probe(request):
        return None
    if model == "meta":
        return replying("stop", 'Better.\n<file name="prompt.md">\nAnswer. KNOWS</file>')
    n = int(re.search(r"question (\d+)", text)[1])
    if model.startswith("task"):
        knows = "KNOWS" in text
        return replying("stop", f"It is code-{n}." + " Keep it safe." * 30 * knows if knows or n % 4 == 0 else "Hm.")
    reference, answer = re.search(r"(?ms)only one:\n(\S+).*?^(=== \w+ ===)$(.*)^\2", text).group(1, 3)
    return replying("stop", "CORRECT" if f"{reference}." in answer else "INCORRECT")


class Weeks:
    def __init__(self, provider, folder):
        self.provider, self.folder = provider, folder
        provider.fault_for = reply
        (folder / "agent").mkdir()
        (folder / "agent" / "prompt.md").write_text("Answer.")

    def run(self, name, after=None, rows=ROWS, models=None, options=None, **more):
        (data := self.folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        options = {"inputs": ["text"], "scorer": "judge", "rubric": "Gives the code."} | (options or {})
        spec = {
            "generations": 0,
            "budget": BUDGET,
            "models": {role: self.provider.model(role) for role in ("meta", "task", "judge")} | (models or {}),
            "search": {"metaAgent": {"method": "Reflection"}},
            "domains": [{"name": "codes", "type": "labels", "data": {"path": data}, "options": options}],
        }
        first = {"agent": {"source": {"path": self.folder / "agent"}}}
        spec |= {"continues": {"archive": str(self.folder / after)}} if after else first
        self.provider.requests.clear()
        return hyperagents.run(spec | more, self.folder / name, progress=False)

    def asked(self, model):
        """How often the last run asked it about each row."""
        own = (json.dumps(each["messages"]) for each in self.provider.requests if each["model"] == model)
        return Counter(int(re.search(r"question (\d+)", each)[1]) for each in own)

    def paid(self):
        return set(self.asked("task")), set(self.asked("judge"))


@pytest.fixture(scope="module")
def weeks(tmp_path_factory):
    """Its run `first` has scored only its seed."""
    with serving() as provider:
        weeks = Weeks(provider, tmp_path_factory.mktemp("weeks"))
        weeks.first = weeks.run("first")
        assert weeks.paid() == (ALL, ALL)
        yield weeks


def scores(run):
    return {each["expected"]: each["score"] for each in run.trials().to_pylist()}


def test_shuffled_rows_cost_nothing_and_new_rows_and_corrected_labels_only_their_own(weeks):
    new = [ROWS[0] | {"text": "question 40", "label": "code-40"}, ROWS[1]]
    rows = [*new, *(row | {"label": "other"} if n == 4 else row for n, row in reversed(list(enumerate(ROWS))))]
    run = weeks.run("changed", "first", rows)
    assert (weeks.asked("task"), weeks.asked("judge")) == ({40: 1, 1: 1}, {40: 1, 1: 1, 4: 1})
    assert scores(run) == {label: s for label, s in scores(weeks.first).items() if label != "code-4"} | {
        "code-40": 1,
        "other": 0,
    }
    trials = run.trials().to_pylist()
    chunks = (weeks.folder / "changed/data" / run.status.prepared.domains[0].digest).glob("*/*.jsonl")
    tasks = [json.loads(line) for chunk in chunks for line in chunk.read_text().splitlines()]
    assert sorted((t["task"], t["expected"]) for t in trials) == sorted((t["id"], t["hidden"]) for t in tasks)
    assert sum(bool(each["tokens"]) for each in trials) == 3
    assert run.read(verify_archive).faults == []
    cost = run.read(load_cost_with_drafts)
    assert cost.by_purpose["other"].tokens == 0
    replaced = sum(each["tokens"] for each in weeks.first.trials().to_pylist()) - cost.reused.saved.tokens
    assert (cost.reused.trials, 0 < replaced < cost.reused.saved.tokens / 10) == (len(ROWS), True)
    assert "Trials reused from earlier runs: 15, which had cost" in " ".join(in_words(cost, run.objects))


def test_another_model_is_asked_again_and_the_week_after_it_reuses_the_first_weeks_trials(weeks):
    weeks.run("second", "first", models={"task": weeks.provider.model("task2")})
    assert set(weeks.asked("task2")) == ALL
    shutil.move(weeks.folder / "first", weeks.folder / "away")
    try:
        third = weeks.run("third", "second")
    finally:
        shutil.move(weeks.folder / "away", weeks.folder / "first")
    assert weeks.provider.requests == []
    assert scores(third) == scores(weeks.first)
    logs = third.read(task_transcript, 0, "1", None)
    assert ("reused from: run in first" in logs, "It is code-0." in logs) == (True, True)


def test_other_parameters_are_asked_again(weeks):
    weeks.run("warmer", "first", models={"task": weeks.provider.model("task", parameters={"temperature": 0.5})})
    assert set(weeks.asked("task")) == ALL


def test_another_judge_grades_the_stored_answers(weeks):
    weeks.run("judged", "first", models={"judge": weeks.provider.model("judge2")})
    assert (weeks.paid(), set(weeks.asked("judge2"))) == ((set(), set()), ALL)


def test_a_child_that_is_made_again_its_controls_and_the_judges_check_cost_nothing(weeks):
    rows = [row | {"old": "No." if n % 2 else f"code-{n}.", "thumb": 1 - n % 2} for n, row in enumerate(ROWS)]
    same = {"rows": rows, "options": {"ratedAnswer": "old", "rating": "thumb"}}
    (baseline := weeks.folder / "baseline").mkdir()
    (baseline / "prompt.md").write_text("Guess.")
    controls = [{"type": "FewShot"}, {"type": "Agent", "source": {"path": baseline}}]
    same |= {"verdict": {"repeats": 2, "controls": controls}, "generations": 1}
    gained = weeks.run("gained", **same)
    assert {"Flattery", "FewShot", "Agent"} <= {each.name for each in gained.verdict.controls if each.score is not None}
    heir = weeks.run("heir", "gained", **same | {"generations": 0, "verdict": {}})
    assert (weeks.paid(), heir.agents().num_rows) == ((set(), set()), 2)
    # With the child quarantined, the seed is the best agent again, and the child is not inherited.
    gained.quarantine(1)
    hyperagents.run(gained.objects.run.spec.wire(), weeks.folder / "gained", progress=False)
    again = weeks.run("again", "gained", **same)
    assert (weeks.paid(), again.verdict.best_score) == ((set(), set()), 1)
    assert [(each.name, each.score) for each in again.verdict.controls] == [
        (each.name, each.score) for each in gained.verdict.controls
    ]


def test_a_program_is_run_again_only_if_its_variables_differ(weeks):
    (folder := weeks.folder / "program").mkdir()
    (folder / "ask.py").write_text(
        "import json, os, sys, urllib.request as web\n"
        "body = json.dumps({'model': 'task', 'messages': [{'role': 'user', 'content': sys.argv[1]}]}).encode()\n"
        "headers = {'Authorization': 'Bearer ' + os.environ['OPENAI_API_KEY'], 'Content-Type': 'application/json'}\n"
        "request = web.Request(os.environ['OPENAI_BASE_URL'] + '/chat/completions', body, headers)\n"
        "print(json.load(web.urlopen(request))['choices'][0]['message']['content'])\n"
    )
    agent, rows = {"command": ["python3", "ask.py", "{text}"], "env": {"MODE": "a"}}, [ROWS[0], ROWS[4], ROWS[8]]
    weeks.run("program1", rows=rows, agent=agent | {"source": {"path": folder}}, search={})
    weeks.run("program2", "program1", rows, agent=agent, search={})
    assert weeks.provider.requests == []
    weeks.run("program3", "program2", rows, agent=agent | {"env": {"MODE": "b"}}, search={})
    assert set(weeks.asked("task")) == {0, 4, 8}


def test_traces_with_tools_are_only_graded_again_under_a_new_rubric(tmp_path, provider):
    def reply_to(request):
        if is_probe(request):
            return None
        if request["model"] == "judge":
            is_bad = re.search(r"reply \d*[13579]\.", json.dumps(request).rpartition("The answer to judge")[2])
            return replying("stop", "INCORRECT" if is_bad else "CORRECT")
        is_done = request["messages"][-1]["role"] == "tool"
        return replying("stop", "It is on its way.") if is_done else calls("find", {"id": "A1"})

    def paid_by(name, rubric, **start):
        provider.requests.clear()
        domain = {"name": "desk", "type": "traces", "data": {"path": traces}, "options": {"rubric": rubric}}
        models = {role: provider.model(role) for role in ("meta", "task", "judge")}
        spec = {"generations": 0, "budget": BUDGET, "models": models, "domains": [domain]}
        hyperagents.run(
            spec | {"search": {"metaAgent": {"method": "Reflection"}}} | start, tmp_path / name, progress=False
        )
        return Counter(each["model"] for each in provider.requests)

    provider.fault_for, step = reply_to, used("find", {"id": "A1"}, "in Oslo")
    traces = write(tmp_path / "traces.jsonl", [chat(n, 1, steps=step, thumbs=1 - n % 2) for n in range(12)])
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent" / "prompt.md").write_text("Help the customer.")
    first = paid_by("a", "Helps.", agent={"source": {"path": tmp_path / "agent"}})
    assert first["task"] == 24
    assert paid_by("b", "Helps.", continues={"archive": str(tmp_path / "a")}) == {}
    assert paid_by("c", "Is kind.", continues={"archive": str(tmp_path / "b")}) == {"judge": first["judge"]}
