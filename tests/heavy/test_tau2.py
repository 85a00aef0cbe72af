"""The domain tau2 on the real benchmark. It needs Python 3.12 or 3.13, and installs what tau2 requires."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile
from functools import partial
from pathlib import Path

import pytest

from support.command import Workplace
from support.manifests import config_map, run_document, wheel
from support.tau2_scripts import all_scripts, played

# tau2's own agent, user, orchestrator and evaluator. It prints the reward for each domain and task that it reads.
THEIRS = """
import json, site, sys
sys.path.insert(0, sys.argv[1])
site.addsitedir(sys.argv[1])
from tau2 import EvaluationType, TextRunConfig
from tau2.runner import get_tasks, run_single_task

rewards = []
for domain, id in json.load(sys.stdin):
    config = TextRunConfig(domain=domain, llm_agent="openai/agent", llm_user="openai/user")
    (task,) = get_tasks(domain, task_ids=[id])
    rewards.append(run_single_task(config, task, evaluation_type=EvaluationType.ALL).reward_info.reward)
print(json.dumps(rewards))
"""

# It replays the tool calls of its script over MCP, and speaks through message_user.
MCP_AGENT = """
import json, os, re, urllib.request
from pathlib import Path

def call(name, arguments):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    urllib.request.urlopen(urllib.request.Request(os.environ["HYPERAGENTS_TOOLS"], json.dumps(body).encode(), headers))

class TaskAgent:
    def __init__(self, *_, **__):
        pass

    def forward(self, inputs):
        assert set(inputs) == {"domain", "policy", "messages", "conversation"}
        scripts = json.loads(Path(__file__).with_name("scripts.json").read_text())
        for step in scripts[re.search("<(.*)>", inputs["conversation"])[1]]:
            for each in step.get("tool_calls", ()):
                call(each["function"]["name"], json.loads(each["function"]["arguments"]))
            if "tool_calls" not in step:
                call("message_user", {"message": step["content"]})
        return "", []
"""


@pytest.fixture(scope="module")
def bench():
    if not (folder := os.environ.get("TAU2_BENCH")):
        pytest.skip("set TAU2_BENCH to a checkout of sierra-research/tau2-bench")
    if sys.version_info < (3, 12):
        pytest.skip("tau2-bench needs Python 3.12 or later")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("tau2")


@pytest.fixture(scope="module")
def requirement(bench, shared):
    """A wheel that points at the checkout and requires what that does, so that nothing of it is built."""
    needs = tomllib.loads((bench / "pyproject.toml").read_text())["project"]["dependencies"]
    with zipfile.ZipFile(path := wheel(shared / "wheels", "checkout", "", needs), "a") as packed:
        packed.writestr("checkout.pth", str(bench / "src"))
    return f"checkout @ {path.as_uri()}"


@pytest.fixture
def workplace(tmp_path, shared):
    made = Workplace(tmp_path)
    made.environment |= {"HYPERAGENTS_CACHE": str(shared / "cache")}
    return made


@pytest.fixture
def documents(bench, requirement, provider, tmp_path):
    def documents(names, scripts=(), agent=None):
        provider.fault_for = partial(played, scripts)
        common = {"type": "tau2", "requirements": [requirement], "data": {"path": str(bench / "data")}, "stages": [{}]}
        domains = [common | {"name": name, "options": {"domain": name}} for name in names]
        for domain in domains if scripts else ():
            ids = [each.task["id"] for each in scripts if each.domain == domain["name"]]
            (tmp_path / f"{domain['name']}.txt").write_text("\n".join(ids))
            domain["taskList"] = {"path": f"{domain['name']}.txt"}
        roles = {"meta": "meta", "task": "agent", "user": "user", "judge": "assessor"}
        run = run_document(
            "tau2",
            generations=0,
            domains=domains,
            budget={"tokens": 10**9},
            models={role: provider.model(name) for role, name in roles.items()},
            agent={"source": {"configMap": {"name": "agent"}}},
            search={"metaAgent": {"method": "Reflection"}},
        )
        return [run, config_map("agent", {"prompt.md": "Keep to this policy: {policy}"} | (agent or {}))]

    return documents


def rewards_of(workplace, scripts):
    trials = {(row["domain"], row["task"]): row for row in workplace.trials()}
    found = {each.name: trials[each.domain, each.task["id"]] for each in scripts}
    return {name: row["score"] for name, row in found.items()}, {name: row["feedback"] for name, row in found.items()}


@pytest.mark.parametrize(("name", "tasks"), [("retail", 114), ("airline", 50), ("telecom", 114)])
def test_domain_check_passes(workplace, documents, name, tasks):
    workplace.write(documents([name]))
    print(said := workplace.command("domain", "check", "run.yaml"))
    assert f"{name}: {tasks} of {tasks} reference answers get full marks" in said
    assert name != "airline" or "doing nothing passes" in said


def test_our_rewards_equal_those_of_tau2s_own_orchestrator(workplace, documents, bench, shared, provider):
    scripts = all_scripts(bench)
    workplace.run(documents(["retail", "airline", "telecom"], scripts))
    ours, feedback = rewards_of(workplace, scripts)
    our_requests, provider.requests = provider.requests, []

    workplace.command("validate", "run.yaml")
    (packages,) = (shared / "cache/packages").iterdir()
    variables = {"OPENAI_API_BASE": provider.url, "OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "none"}
    variables |= {"TAU2_DATA_DIR": str(bench / "data"), "LOGURU_LEVEL": "ERROR", "PYTHON_DOTENV_DISABLED": "1"}
    done = subprocess.run(
        [sys.executable, "-c", THEIRS, packages],
        input=json.dumps([(each.domain, each.task["id"]) for each in scripts]),
        env=workplace.environment | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    theirs = dict(zip(ours, json.loads(done.stdout.splitlines()[-1]), strict=True))
    print(*(f"{name}: {ours[name]} and {theirs[name]}. {feedback[name]:.200}" for name in ours), sep="\n")
    assert ours == theirs
    assert ours == {each.name: each.reward for each in scripts}

    def sent(requests, model, part):
        return {json.dumps(part(each), sort_keys=True) for each in requests if each["model"] == model}

    for model, part in [("user", lambda r: [r["messages"][0], r.get("tools")]), ("agent", lambda r: r["tools"])]:
        assert sent(our_requests, model, part) == sent(provider.requests, model, part)
    assert not any("<scenario>" in each for each in sent(our_requests, "agent", lambda r: r["messages"]))
    parts = {"nothing done": "DB", "judge objects": "NL_ASSERTION", "phrase left out": "COMMUNICATE"}
    parts |= {"transfer left out": "ACTION", "agent uses the phone": "ENV_ASSERTION"}
    assert {name: feedback[name].partition(":")[0] for name in parts} == parts


def test_an_agent_with_code_gets_the_same_rewards_over_mcp(workplace, documents, bench, sandboxed):
    scripts = [each for each in all_scripts(bench) if each.domain == "retail" and "never" not in each.name]
    agent = {"task_agent.py": MCP_AGENT, "scripts.json": json.dumps({each.name: each.agent for each in scripts})}
    workplace.run(documents(["retail"], scripts, agent))
    assert rewards_of(workplace, scripts)[0] == {each.name: each.reward for each in scripts}
