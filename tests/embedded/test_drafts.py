"""`try-draft` in whole runs."""

import json
import os
import signal
import threading

import pytest

import hyperagents
from hyperagents.records.ledger import Balance
from support.command import Workplace, until
from support.container_tasks import DOUBLE, domain, write_task
from support.manifests import (
    ANSWERS,
    BUDGET,
    SPLITS,
    TRAIN_ONLY,
    agent_files,
    config_map,
    documents,
    run_document,
)
from support.provider import is_probe, replying

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]
NAMED = "id,text,label,split\n" + "".join(
    f"{split}-{n},{text},{label},{split}\n"
    for n, (split, (text, label)) in enumerate(zip(SPLITS, ANSWERS.items(), strict=True))
)
# The editor keeps what each command printed in the child, where a test reads it.
TRY = """
def attempt(*arguments):
    ended = subprocess.run(["try-draft", "--json", *arguments], capture_output=True, text=True)
    seen.append(json.loads(ended.stdout) | {"code": ended.returncode})
def task_agent(line):
    head = "import time\\nclass TaskAgent:\\n def __init__(s, **_): pass\\n def forward(s, inputs): "
    Path("task_agent.py").write_text(f"{head}n = int(inputs['text'][-1]); {line}")
seen = []
"""
KEEP = '\nPath("seen.json").write_text(json.dumps(seen))'


def seen_by_editor(workplace):
    return json.loads((hyperagents.load(workplace.out).save(workplace.folder / "child", 1) / "seen.json").read_text())


def calling(name, **arguments):
    call = {"id": "call", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return replying("tool_calls", message={"role": "assistant", "content": None, "tool_calls": [call]})


def test_drafts_that_fail_give_results_and_what_is_not_train_is_refused(workplace):
    meta = """
Path("task_agent.py").write_text("import absent"); attempt()
task_agent('return (time.sleep(999) if n == 0 else "odd" if n == 1 else 1 / 0), []')
attempt("--task=train-0", "--task=train-1", "--task=train-2")
for id in ("validation-4", "test-9", "nowhere"): attempt("--task=train-0", f"--task={id}")
task_agent('return ("even", "odd")[n % 2], []')
Path("protected").write_text("changed")
attempt("--count=2"); attempt("--count=2"); attempt("--count=4"); attempt("--count=0")
Path("protected").write_text(""); attempt("--count=2")
"""
    spec = {
        "search": {"drafts": {"trials": 7}},
        "maxJobs": 1,
        "domain": {"taskTimeoutSeconds": 5, "options": {"id": "id", "inputs": ["text"]}},
    }
    agent = agent_files(meta=TRY + meta + KEEP) | {"protected": ""}
    objects = workplace.run(documents(agent=agent, table=NAMED, agent_spec={"protectedPaths": ["protected"]}, **spec))
    assert objects.scores == [0.5, 1]
    unimportable, failing, *held_out, right, again, too_many, none, undone = seen_by_editor(workplace)
    assert (unimportable["score"], unimportable["parentScore"], unimportable["trialsLeft"]) == (0, 0.5, 6)
    assert "No module named 'absent'" in unimportable["problem"]
    tasks = {task["id"]: task for task in failing["tasks"]}
    assert {id: (t["parentScore"], t["score"]) for id, t in tasks.items()} == {
        "train-0": (1, 0),
        "train-1": (0, 1),
        "train-2": (1, 0),
    }
    assert "limit of 5 s" in tasks["train-0"]["feedback"]
    assert "ZeroDivisionError" in tasks["train-2"]["feedback"]
    assert held_out == [held_out[0]] * 3
    assert (held_out[0]["code"], "only train tasks" in held_out[0]["error"]) == (1, True)
    assert (right["score"], right["parentScore"], right["dropped"], right["trialsLeft"]) == (1, 0.5, "protected", 1)
    assert (again, undone) == (right, right | {"dropped": None})
    assert "has 1 of its 7 trials left, and this draft needs 2" in too_many["error"]
    assert "--count" in none["error"]

    trials = [trial for trial in workplace.trials() if trial["purpose"] == "draft"]
    assert [(t["agent"], t["edit"], t["draft"], t["split"]) for t in trials] == [
        (None, 1, n, "train") for n in (2, 2, 2, 3, 3)
    ]
    assert objects.generations[1]["status"]["domains"]["parity"]["train"]["scored"] == 4
    workplace.command("verify", "out")
    (workplace.out / "drafts/1/2.json").unlink()
    assert "drafts/1/2.json is missing" in workplace.command("verify", "out", code=1)


def test_without_drafts_the_command_says_so(workplace):
    workplace.run(documents(agent=agent_files(meta=f"{TRY}attempt(){KEEP}"), table=TRAIN_ONLY))
    assert "spec.search.drafts" in seen_by_editor(workplace)[0]["error"]


def test_a_draft_runs_in_its_tasks_own_containers(containers, plain_image):
    write_task(containers.folder / "tasks/double", plain_image.name)
    files = {
        "solve.sh": "true",
        "edit.sh": f"echo '{DOUBLE}' >solve.sh; said=$(try-draft --json); echo \"$said\" >seen.json",
    }
    agent = {
        "source": {"configMap": {"name": "agent"}},
        "command": ["sh", "solve.sh"],
        "metaCommand": ["sh", "edit.sh"],
    }
    run = run_document(domains=[domain("harbor", {"path": "tasks"})], agent=agent, search={"drafts": {}}, maxJobs=1)
    assert containers.run([run, config_map("agent", files)]).scores == [0, 1]
    seen = seen_by_editor(containers)
    assert [(task["id"], task["parentScore"], task["score"]) for task in seen["tasks"]] == [("double", 0, 1)]


def test_a_run_that_is_killed_in_the_seeds_draft_pays_for_nothing_twice(tmp_path, provider):
    workplace, held, killed = Workplace(tmp_path), threading.Event(), threading.Event()
    steps = [calling("bash", command="echo USE ANSWERS >>prompt.md"), calling("try_draft"), replying("stop", "Done.")]

    def meta(request):
        if request["model"] == "meta" and not is_probe(request):
            return steps[sum(message["role"] == "tool" for message in request["messages"])]
        return None

    def by_draft():
        return [
            request for request in provider.requests if "USE ANSWERS" in json.dumps(request) and "tools" not in request
        ]

    def hold_the_third(reply):
        if len(by_draft()) == 3 and not held.is_set():
            held.set()
            killed.wait()
        return reply

    provider.answers, provider.fault_for, provider.amend = ANSWERS, meta, hold_the_third
    models = {"meta": provider.model("meta"), "task": provider.model("lookup")}
    spec = {"budget": BUDGET, "models": models, "search": {"drafts": {"trials": 4}}, "domain": {"concurrency": 1}}
    workplace.write(run := documents(table=TRAIN_ONLY, **spec))
    with workplace.start("run", "run.yaml", "--out", "out") as engine:
        try:
            until(held.is_set, "the draft's third call")
            until(lambda: len(list(workplace.out.glob("trials/*/draft/*/train/*"))) == 2, "two stored trials")
        finally:
            os.kill(engine.pid, signal.SIGKILL)
            killed.set()
    lost = provider.calls[-1]["usage"]["total_tokens"]

    objects = workplace.run(run)
    assert objects.scores == [0, 1]
    ledger = Balance.model_validate_json((workplace.out / "ledger.json").read_text())
    # The open call was billed, and counts at its worst case.
    assert sum(each.tokens for each in ledger.by_role.values()) == provider.tokens - lost
    assert ledger.lost.tokens >= lost
    assert len(by_draft()) == 4 + 1 + 4  # the draft's, the one that was lost, and the child's own
    by_editor = [request for request in provider.requests if request["model"] == "meta"]
    assert len(by_editor) == len(steps)
    assert "try-draft [--count N]" in json.dumps(by_editor[0])
    said = json.dumps(by_editor[-1]["messages"][-1])
    assert "it scores 1.000 on 4 train tasks, where the parent scores 0.000" in said
    assert "Trials left: 0" in said
    on_drafts = sum(trial["tokens"] for trial in workplace.trials() if trial["purpose"] == "draft")
    on_editor = sum(call["usage"]["total_tokens"] for call in provider.calls if call["model"] == "meta")
    assert objects.generations[1]["status"]["edit"]["spend"]["tokens"] == on_drafts + on_editor
