"""`hyperagents eval --editor` on editors that are code, and whose quality the test decides."""

import json
import signal
import threading

import pytest

from support.command import QuickWorkplace
from support.container_tasks import DOUBLE, domain, write_task
from support.manifests import (
    ASK_THE_MODEL,
    BUDGET,
    BY_SKILL,
    OFFLINE,
    ROWS,
    agent_files,
    config_map,
    documents,
    run_document,
)
from support.provider import is_probe, replying

pytestmark = pytest.mark.usefixtures("sandboxed")
# It tells the meta model who it is and what it can see, and runs the reply in the repository.
EDITOR = """
import json, os, urllib.request as u
from pathlib import Path
import style
root = Path(repo_path).parent
seen = {"skills": sorted(each.read_text() for each in root.glob("*/skill")), "who": style.WHO}
seen["records"] = sorted(each.name for each in root.glob("results/gen_*"))
body = json.dumps({"messages": [{"role": "user", "content": json.dumps(seen)}]}).encode()
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
reply = json.load(u.urlopen(u.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)))
os.chdir(repo_path)
exec(reply["choices"][0]["message"]["content"])
"""
# Three of four tasks would be too few to show that an editor is better.
TABLE = "text,label,split\n" + "".join(
    f"{text},{label},{'train' if split == 'train' else 'validation'}\n" for text, label, split in ROWS[:12]
)
SOLVE_ALL = 'Path("skill").write_text("4")'
RENAME = """Path("style.py").write_text('WHO = "better"')"""
# It keeps its edit only if a draft shows that it beats the seed.
TRY_FIRST = """
import subprocess
Path("skill").write_text("3")
tried = json.loads(subprocess.check_output(["try-draft", "--count", "8", "--json"]))
assert (tried["score"], tried["parentScore"]) == (0.75, 0.25), tried
"""
LOSE_THE_IMPORT, CRASH_ALWAYS = 'Path("task_agent.py").write_text("(")', 'Path("skill").unlink()'


def editors_reply(provider, **replies):
    """Each editor's next request gets the next of its replies. Returns what the editors saw."""
    seen = []

    def answer(request):
        if is_probe(request):
            return None
        seen.append(json.loads(request["messages"][0]["content"]))
        return replying("stop", replies[seen[-1]["who"]].pop(0))

    provider.fault_for = answer
    return seen


def finished_run(workplace, provider, agent, **spec):
    """Its agent 1 has the better editor, and the skill 2."""
    editors_reply(provider, first=[f'{RENAME}; Path("skill").write_text("2")'])
    models = {"meta": provider.model("meta"), "task": OFFLINE}
    agent |= {"skill": "1", "style.py": 'WHO = "first"'}
    run = documents(agent=agent, table=TABLE, budget=BUDGET, models=models, verdict={"controls": []}, **spec)
    assert QuickWorkplace(workplace.folder).run(run).scores == [0.25, 0.5]
    provider.calls.clear()
    return run


def compared(workplace, children):
    said = QuickWorkplace(workplace.folder).command("eval", "out", 1, "--editor", "--children", children, "-o", "json")
    return json.loads(said[said.index("{") :])


def results(editor):
    return sorted((child["outcome"], child["gain"]) for child in editor["children"])


def test_a_meta_agent_is_compared_across_ctrl_c_and_failed_children_gain_nothing(workplace, provider):
    agent = agent_files(BY_SKILL, EDITOR)
    finished_run(workplace, provider, agent, agent_spec={"editorPaths": ["meta_agent.py", "style.py"]})
    seen = editors_reply(
        provider, better=[SOLVE_ALL] * 5, first=["pass", RENAME, LOSE_THE_IMPORT, CRASH_ALWAYS, "pass"]
    )
    answer, is_under_way = provider.fault_for, threading.Event()
    provider.fault_for = lambda request: (len(seen) == 2 and is_under_way.set()) or answer(request)
    with workplace.start("eval", "out", 1, "--editor", "--children", 5) as command:
        assert is_under_way.wait(300)
        command.send_signal(signal.SIGINT)
        command.communicate()
    assert command.returncode

    found = compared(workplace, 5)
    assert (found["result"], found["difference"], found["seedScore"]) == ("Improved", 0.75, 0.25)
    assert results(found["editor"]) == [("Scored", 0.75)] * 5
    assert results(found["seedEditor"]) == [("Broken", 0)] * 2 + [("NoChange", 0)] * 3
    assert "every child of the seed's editor was broken or unchanged" in found["cautions"][0]
    assert len(provider.calls) == 10
    assert all((each["skills"], each["records"]) == (["1"], ["gen_initial"]) for each in seen)


def test_a_meta_command_without_editor_paths_tries_drafts_and_is_compared_on_every_domain(workplace, provider):
    agent = {
        "task_agent.py": agent_files(ASK_THE_MODEL + BY_SKILL)["task_agent.py"],
        "edit.py": f"import os\nrepo_path = os.getcwd(){EDITOR}",
    }
    (parity,) = run_document()["spec"]["domains"]
    spec = {"domains": [parity, parity | {"name": "again"}], "agent_spec": {"metaCommand": ["python3", "edit.py"]}}
    run = finished_run(workplace, provider, agent, search={"drafts": {"trials": 8}}, **spec)
    # As after a search that ran out of money, only the share for later scoring is left.
    run[0]["spec"]["budget"] = BUDGET | {"verdictShare": 1 - 1e-7}
    QuickWorkplace(workplace.folder).run(run)
    seen = editors_reply(provider, better=[TRY_FIRST, "pass", "pass"], first=["pass"] * 3)
    found = compared(workplace, 3)
    assert (found["result"], found["editor"]["impAtK"], found["tasks"]) == ("Inconclusive", 0.5, 16)
    assert results(found["editor"]) == [("NoChange", 0), ("NoChange", 0), ("Scored", 0.5)]
    assert [each["skills"] for each in seen] == [["1"]] * 6
    drafts = [row for row in workplace.trials() if row["purpose"] == "draft"]
    assert (len(drafts), {row["edit"] for row in drafts} & {1, 2, 3}) == (8, set())  # no agent's edit is credited


@pytest.mark.in_process
def test_children_are_scored_in_their_tasks_own_containers(containers, plain_image):
    for n in range(3):
        write_task(containers.folder / f"tasks/{n}", plain_image.name, f"Double the number in n, task {n}.")
    # The seed's editor only writes a better one.
    files = {"solve.sh": "true", "edit.sh": "cp better.sh next.sh; mv next.sh edit.sh"}
    files["better.sh"] = f"echo '{DOUBLE}' >solve.sh"
    agent = {"source": {"configMap": {"name": "agent"}}, "editorPaths": ["edit.sh"]}
    agent |= {"command": ["sh", "solve.sh"], "metaCommand": ["sh", "edit.sh"]}
    tasks = domain("harbor", {"path": "tasks"}, {"validation": 2, "test": 0})
    assert containers.run([run_document(domains=[tasks], agent=agent), config_map("agent", files)]).scores == [0, 0]
    said = containers.command("eval", "out", 1, "--editor", "--children", 3, "-o", "json")
    found = json.loads(said[said.index("{") :])
    assert (results(found["editor"]), results(found["seedEditor"])) == ([("Scored", 1)] * 3, [("NoChange", 0)] * 3)
