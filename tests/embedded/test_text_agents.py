"""Text agents from end to end, on a machine where bubblewrap fails. The workflow also runs this file on macOS."""

import csv
import json
import os
import re
import subprocess
import sys
from datetime import date

import openai
import pytest

import hyperagents
from support.manifests import ANSWERS, BUDGET, OFFLINE, ROOT, ROWS, SOLVE, agent_files, documents
from support.provider import is_probe, replying
from support.tutorials import blocks

pytestmark = pytest.mark.in_process
TABLE = [{"text": text, "label": label, "split": split} for text, label, split in ROWS]
REFLECTION = {"metaAgent": {"method": "Reflection"}, "parentSelection": {"type": "Latest"}}
# Every Python process of the run loads this. It takes away what macOS lacks, and notes what is started and opened.
WATCH = """
import os, select, selectors, socket, sys
for module, names in (
    (os, "O_PATH O_TMPFILE sched_getaffinity pidfd_open memfd_create eventfd unshare setns getxattr listxattr pipe2"),
    (select, "epoll"),
    (socket, "SO_PEERCRED TCP_KEEPIDLE TCP_USER_TIMEOUT TCP_QUICKACK"),
):
    for name in names.split():
        vars(module).pop(name, None)
selectors.DefaultSelector = selectors.PollSelector
log = os.open(os.environ["WATCH_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
def note(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith(("/proc", "/sys/", "/dev/shm")):
        raise FileNotFoundError(2, "No such file or directory", arguments[0])
    if event == "subprocess.Popen":
        os.write(log, f"start {' '.join(map(str, arguments[1]))!r}\\n".encode())
    elif event in ("open", "import", "os.listdir", "os.system", "os.exec", "os.posix_spawn", "ctypes.dlsym"):
        os.write(log, f"{event} {arguments[event == 'ctypes.dlsym']!r}\\n".encode())
sys.addaudithook(note)
"""


@pytest.fixture(autouse=True)
def failing_bubblewrap(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    (folder / "bwrap").write_text("#!/bin/sh\necho 'setting up uid map: Permission denied' >&2\nexit 1\n")
    (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def rewriting(text, tag="file"):
    return replying("stop", f'I reword it.\n<{tag} name="prompt.md">\n{text}</{tag}>')


def evolve(prompt, provider, out, rows=TABLE, **arguments):
    usual = {"model": provider.model("task"), "meta_model": provider.model("meta"), "budget": BUDGET, "generations": 0}
    spec = {"search": REFLECTION | {"screening": None}, "verdict": {"controls": []}}
    return hyperagents.evolve(prompt, rows, out=out, progress=False, **usual | {"spec": spec} | arguments)


def edits_are(provider, *replies):
    """After these, the meta model gives no file."""
    waiting = iter(replies)
    provider.fault_for = lambda asked: next(waiting, None) if asked["model"] == "meta" and not is_probe(asked) else None


def test_the_readmes_example_needs_no_sandbox_and_nothing_of_linux_and_obeys_no_text(tmp_path, provider):
    secret, mark = tmp_path / "secret.txt", tmp_path / "mark"
    secret.write_text("the content of a private file")
    evolved = (
        f"KNOWS THE TEAMS\n@{secret} file://{secret} ![a]({secret}) $(touch {mark})\n"
        f"`touch {mark}` %(text)s $HOME {{0}}\n"
        f"__import__('os').system('touch {mark}')\n!include {secret}\n{provider.url}/fetched\n"
    )
    with (ROOT / "examples/tickets.csv").open(newline="") as file:
        teams = dict(csv.reader(file))

    def answer(request):
        first, last = (request["messages"][n]["content"] for n in (0, -1))
        if "## Failed trials" in first:
            return replying("stop", f'<file name="prompt.md">\n{evolved}</file>\n<file name="{mark}">\nx</file>')
        return replying("stop", teams[last] if "KNOWS THE TEAMS" in first else "billing")

    provider.fault_for = answer
    model = provider.model("mock", price={"inputPerMillion": 0.1, "outputPerMillion": 0.1})
    (script,) = (text for language, _, text in blocks("README.md") if language == "python")
    script = script.replace('model = "offline"', f"model = {model}")
    script = re.sub(r"generations=\d+", "generations=1", script)
    # The notebook tests install pandas, and run the example with it.
    script = script.replace("import pandas as pd", "import csv").replace(
        "pd.read_csv(", "(lambda f: [*csv.DictReader(open(f))])("
    )
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "WATCH_LOG": str(tmp_path / "log")}
    ended = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert ended.stdout.endswith(f"{evolved} Improved True\n")
    assert "sandbox" not in ended.stdout.replace(str(tmp_path), "")

    assert any(request["messages"][0]["content"] == evolved for request in provider.requests)
    log = (tmp_path / "log").read_text()
    assert not mark.exists()
    assert "secret.txt" not in log
    started = set(
        re.findall(r"^(?:start|os\.system|os\.exec|os\.posix_spawn) '(?:/usr/bin/env (?:-u \S+ )*)?(\S+)", log, re.M)
    )
    assert "git" in started, "the workers are watched too"
    assert {os.path.basename(each.rstrip("'")) for each in started} <= {"git", "env", "uname"}
    assert "ctypes.dlsym 'prctl'" not in log


@pytest.mark.parametrize("prompt", ["Even or odd?", "Is {text} even or odd?"])
def test_the_docs_way_to_send_the_prompt_makes_the_trials_request(tmp_path, provider, prompt):
    edits_are(provider, rewriting(f"{prompt} Think.\n"))
    meta = provider.fault_for

    def answer(request):
        said = " ".join(message["content"] for message in request["messages"])
        label = next((label for text, label in ANSWERS.items() if text in said), None)
        return meta(request) or replying("stop", label if "Think." in said else "no idea")

    provider.fault_for = answer
    run = evolve(prompt, provider, tmp_path / "out", generations=1)
    assert run.prompt == f"{prompt} Think.\n"
    in_trials = [each for each in provider.requests if re.search("Think.*number 009|number 009.*Think", str(each))]
    assert len(in_trials) == 1
    plain, filled, any_row = (text for language, _, text in blocks("docs/prompts.md")[-3:])
    with openai.OpenAI(base_url=provider.url, api_key="none") as client:
        for code in (filled if "{text}" in prompt else plain, any_row):
            names = {"run": run, "client": client, "model": "task", "text": "number 009"}
            exec(code, names)
            # The gateway adds the limit on a reply's length, which the budget needs.
            limits = ("max_tokens", "max_completion_tokens")
            assert provider.requests[-1] == {name: each for name, each in in_trials[0].items() if name not in limits}
            assert names["reply"].choices[0].message.content == "odd"


def test_messages_turns_a_row_into_text_as_the_run_did(tmp_path, provider):
    row = {"text": " a\n", "n": 2.0, "on": date(2030, 1, 2), "gap": None, "tags": ["é"], "ok": True, "label": "x"}
    run = evolve("Judge {n}.", provider, tmp_path / "out", [row])
    assert [run.messages(row)] == [each["messages"] for each in provider.requests]
    with pytest.raises(hyperagents.BadInput, match="no column 'n'"):
        run.messages({"text": "a"})


def test_the_whole_reply_is_graded(tmp_path, provider):
    reply = json.dumps({"intent": "refund", "response": "Sorry."})
    provider.lasting_fault = replying("stop", f"<think>Hm.</think>\n{reply}")
    run = evolve('Reply with "intent" and "response".', provider, tmp_path / "out", [{"text": "a", "label": reply}])
    assert (run.best.score, run.trials()["answer"].to_pylist()) == (1, [reply])


def test_only_the_prompts_own_fault_scores_0(tmp_path, provider):
    rows, spec = [{"text": "a", "label": "ok"}], {"preflight": "Warn", "verdict": {"controls": []}}
    # The key is revoked as the first task is sent.
    provider.fault_for = lambda asked: {"status": 401} if provider.requests else None
    with pytest.raises(hyperagents.RunStopped) as stopped:
        evolve("Route.", provider, tmp_path / "out", rows, spec=spec)
    assert stopped.value.run.status.phase == "Stalled"
    too_long = {"status": 400, "code": "context_length_exceeded", "message": "maximum context length is 8 tokens"}
    provider.fault_for = lambda asked: None if is_probe(asked) else too_long
    (trial,) = evolve("Route.", provider, tmp_path / "out", rows, spec=spec).trials().to_pylist()
    assert (trial["score"], trial["fault"], "context length" in trial["fault_message"]) == (0, "Agent", True)


def test_an_edit_that_damages_the_prompt_is_sent_back_once(tmp_path, provider):
    seed, better = "Route {text}. End with </file> now.", "Route {text} well. End with </file> now.\n"
    damaged = rewriting("Route {ticket}.", "file-1")
    edits_are(provider, damaged, damaged, damaged, rewriting(f"```\n{better}```\n", "file-1"))
    run = evolve(seed, provider, tmp_path / "out", generations=2, metric=lambda row, answer: 0.5)
    _, first, second = run.agents().to_pylist()
    assert (first["outcome"], first["commit"], second["outcome"]) == ("NoChange", None, "Scored")
    assert "lost the placeholder {text}; prompt.md has the new placeholder {ticket}" in first["message"]
    assert (run.save(tmp_path / "child", 2) / "prompt.md").read_text() == better
    asked = [each["messages"] for each in provider.requests if each["model"] == "meta"]
    assert [len(messages) for messages in asked] == [1, 3, 1, 3, 5]  # the last has the results of its draft
    assert "lost the placeholder {text}" in asked[1][-1]["content"]


def test_a_manifests_text_run_is_steered_scored_and_continued_and_never_runs_code(workplace):
    folder, mark = workplace.folder, workplace.folder / "mark"
    code = {
        "prompt.md": "Even or odd?",
        "task_agent.py": f"open({str(mark)!r}, 'w')\n" + agent_files(SOLVE)["task_agent.py"],
    }
    for name, files in (("code", code), ("rival", {"prompt.md": "- Otherwise answer: odd"})):
        (folder / name).mkdir()
        for path, text in files.items():
            (folder / name / path).write_text(text)

    def manifest(baseline, **spec):
        controls = [{"type": "FewShot"}, {"type": "Agent", "source": baseline}]
        spec = {"generations": 0, "search": REFLECTION, "verdict": {"controls": controls}} | spec
        return documents(agent={"prompt.md": "Even or odd?"}, **spec)

    workplace.run(manifest({"path": "rival"}))
    run = hyperagents.load(workplace.out)
    with pytest.raises(hyperagents.BadInput, match=r"it has code \(task_agent.py\)"):
        run.add(folder / "code", 0)
    edit = run.save(folder / "edit")
    assert [file.name for file in edit.iterdir()] == ["prompt.md"]
    (edit / "prompt.md").write_text("- Otherwise answer: even\n")
    run.add(edit, 0)
    smuggled = {"add": [{"name": "smuggled", "parent": 0, "source": {"path": "code"}}]}
    objects = workplace.run(manifest({"path": "rival"}, steering=smuggled))
    assert sorted(zip(objects.outcomes, objects.scores, strict=True)) == [
        ("Broken", None),
        ("Scored", 0),
        ("Scored", 0.5),
    ]
    assert "it has code (task_agent.py)" in objects.messages[objects.outcomes.index("Broken")]
    scores = {each["name"]: each.get("score") for each in objects.status["verdict"]["controls"]}
    assert (scores["Agent"], scores["FewShot"] is not None) == (0.5, True)
    assert "sandbox" not in workplace.output + workplace.command("eval", "out", "best", "--split", "validation")

    heir = documents(generations=0, search=REFLECTION, models={"meta": OFFLINE, "task": OFFLINE})
    heir[0]["spec"]["agent"] = {"fromRun": {"archive": "out"}}
    assert workplace.run(heir, out="heir").scores == [0.5]

    # A baseline that is seen to be code only once it is unpacked.
    subprocess.run(["tar", "czf", "code.tar.gz", "code"], cwd=folder, check=True)
    objects = workplace.run(manifest({"path": "code.tar.gz", "subPath": "code"}, steering=smuggled), code=3)
    assert "would run code that nobody has read" in objects.status["message"]
    assert not mark.exists()


def test_examples_in_a_prompt_keep_their_braces_as_text(tmp_path, provider):
    rows = [{"text": f"fill {{text}} in {n}", "label": "x", "split": "train"} for n in range(2)]
    search = {"metaAgent": {"method": "Examples"}, "screening": None, "parentSelection": {"type": "Latest"}}
    spec = {"search": search, "verdict": {"controls": []}}
    run = evolve("Route.", provider, tmp_path / "out", rows, generations=1, spec=spec)
    system, user = run.messages({"text": "new"}, agent=1)
    listed = sorted(json.loads(line)["inputs"]["text"] for line in system["content"].splitlines()[2:])
    assert (listed, user["content"]) == ([row["text"] for row in rows], "new")


def test_a_prompt_from_another_run_leaves_behind_the_code_of_that_runs_search(workplace):
    files = {"prompt.md": "\ufeffEven or odd?"}
    own_editor = {"editablePaths": ["prompt.md", "meta_reflection.py"]}
    first = documents(agent=files, agent_spec=own_editor, generations=0, search=REFLECTION)
    assert hyperagents.run(first, workplace.out, no_sandbox=True, progress=False).prompt == "Even or odd?"

    heir = documents(generations=1, search=REFLECTION, models={"meta": OFFLINE, "task": OFFLINE})
    heir[0]["spec"]["agent"] = {"fromRun": {"archive": "out"}}
    objects = workplace.run(heir, out="heir")
    assert objects.outcomes[1] in ("Scored", "StoppedEarly")
    assert "so it leaves out agentkit/" in " ".join(objects.status["notices"])
    child = hyperagents.load(workplace.folder / "heir").save(workplace.folder / "child", 1)
    assert [file.name for file in child.iterdir()] == ["prompt.md"]
    assert (child / "prompt.md").read_text().startswith("Even or odd?\n- If the input mentions")
