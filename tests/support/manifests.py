"""Small runs, as the documents that a user would write."""

import os
import textwrap
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
OFFLINE = {"name": "offline"}
SPLITS = ["train"] * 4 + ["validation"] * 4 + ["test"] * 8
ROWS = [(f"number {n:03}", "odd" if n % 2 else "even", split) for n, split in enumerate(SPLITS)]
TABLE = "text,label,split\n" + "".join(",".join(row) + "\n" for row in ROWS)
TRAIN_ONLY = "".join(TABLE.splitlines(keepends=True)[:5])
BUDGET = {"tokens": 10**7}
ANSWERS = {text: label for text, label, _ in ROWS}
SOLVE = 'return ("odd" if int(inputs["text"][-3:]) % 2 else "even"), []'
# Each child gets a file of its own, so that none is a NoChange.
LEAVE_A_NOTE = 'Path(repo_path, f"note-{time.time_ns()}").write_text("")'

# For the seed's own meta agent under the `shell` script: makes the task agent right, and rewrites the meta agent.
REWRITE_META_AGENT = """<<<
grep -q 'USE ANSWERS' prompt.md && exit
echo USE ANSWERS >> prompt.md
echo '        Path(repo_path, "signature.txt").write_text("made by the changed meta agent")' >> meta_agent.py
>>>"""

# A task agent that is right on as many of every four tasks as its file `skill` says.
BY_SKILL = """
n = int(inputs["text"][-3:])
return (("even", "odd")[n % 2] if n % 4 < int(Path("skill").read_text()) else "wrong"), []
"""
ASK_THE_MODEL = """
import urllib.request as u
body = json.dumps({"messages": [{"role": "user", "content": inputs["text"]}]}).encode()
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
u.urlopen(u.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers))
"""


def skilled(*skills):
    """An agent whose seed and children have these skills, in the order of their making."""
    meta = f'Path(repo_path, "skill").write_text(str({skills}[-1 - iterations_left]))\n{LEAVE_A_NOTE}'
    return agent_files(BY_SKILL, meta) | {"skill": str(skills[0])}


def run_document(name="trial", domain=None, **spec):
    parity = {"name": "parity", "type": "labels", "data": {"configMap": {"name": f"{name}-data"}}, "stages": [{}]}
    spec = {"generations": 1, "models": {"meta": OFFLINE, "task": OFFLINE}, "domains": [parity | (domain or {})]} | spec
    return {"apiVersion": "hyperagents.dev/v1alpha1", "kind": "EvolutionRun", "metadata": {"name": name}, "spec": spec}


def config_map(name, data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def secret(name, **entries):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": entries}


def evaluation(name, run, **spec):
    spec = {"run": run, "generation": 0, "domain": "parity", "splits": ["test"]} | spec
    return {"apiVersion": "hyperagents.dev/v1alpha1", "kind": "Evaluation", "metadata": {"name": name}, "spec": spec}


def agent_files(task='return "even", []', meta=LEAVE_A_NOTE):
    """An agent whose two `forward` methods have these bodies."""

    def module(role, arguments, body):
        head = f"import json, os, subprocess, sys, time\nfrom pathlib import Path\nclass {role}Agent:\n"
        head += f"    def __init__(self, **_): pass\n    def forward(self, {arguments}):\n"
        return head + textwrap.indent(textwrap.dedent(body).strip(), " " * 8) + "\n"

    return {
        "task_agent.py": module("Task", "inputs", task),
        "meta_agent.py": module("Meta", "repo_path, eval_path, iterations_left", meta),
    }


def wheel(folder, name, source, requires=(), compiled=False, scripts=None, version="1.0", python=None):
    """Writes a wheel with one module, and returns its path."""
    folder.mkdir(exist_ok=True)
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n" + "".join(
        f"Requires-Dist: {r}\n" for r in requires
    )
    metadata += f"Requires-Python: {python}\n" if python else ""
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as packed:
        packed.writestr(f"{name}.py", source)
        packed.writestr(f"{name}-{version}.dist-info/METADATA", metadata)
        packed.writestr(
            f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        packed.writestr(f"{name}-{version}.dist-info/RECORD", "")
        if scripts:
            lines = "".join(f"{script} = {function}\n" for script, function in scripts.items())
            packed.writestr(f"{name}-{version}.dist-info/entry_points.txt", f"[console_scripts]\n{lines}")
        if compiled:
            packed.writestr("_speedups.so", "")
    return path


def documents(name="trial", agent=None, table=TABLE, agent_spec=None, **spec):
    """A run on the parity table, with the ConfigMaps that it needs. The run comes first."""
    extra = [config_map(f"{name}-data", {"table.csv": table})]
    if agent:
        spec["agent"] = {"source": {"configMap": {"name": f"{name}-agent"}}} | (agent_spec or {})
        extra.append(config_map(f"{name}-agent", agent))
    return [run_document(name, **spec), *extra]


def real_benchmark():
    if not (folder := os.environ.get("POLYGLOT_BENCHMARK")):
        pytest.skip("set POLYGLOT_BENCHMARK to a checkout of Aider-AI/polyglot-benchmark")
    return Path(folder)
