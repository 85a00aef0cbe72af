"""The README and the tutorials, from a wheel in a new environment, as a script and in a real notebook kernel."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from support.manifests import ROOT
from support.tutorials import blocks, follow

pytestmark = pytest.mark.usefixtures("sandboxed")
EXECUTE = """
import json, sys, nbclient, nbformat.v4 as v4
book = v4.new_notebook(cells=[v4.new_code_cell(cell) for cell in json.load(sys.stdin)])
nbclient.NotebookClient(book, timeout=500).execute()
print("".join(output.get("text", "") for cell in book.cells for output in cell.outputs))
"""
TO_MLFLOW = """
import mlflow
logged = mlflow.MlflowClient().get_run(run.to_mlflow("routing"))
assert logged.data.metrics["test.best_score"] == run.verdict.best_score
assert mlflow.artifacts.load_text(logged.info.artifact_uri + "/best-agent/prompt.md") == run.prompt
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    home = tmp_path_factory.mktemp("installed")
    pins = ["--constraint", ROOT / "requirements/worker.txt", "--requirement", ROOT / "requirements/notebook.txt"]
    subprocess.run([ROOT / "hack/uv", "--quiet", "build", "--wheel", "--out-dir", home, ROOT], check=True)
    subprocess.run([ROOT / "hack/uv", "--quiet", "venv", "--python", sys.executable, home / "venv"], check=True)
    install = [ROOT / "hack/uv", "--quiet", "pip", "install", "--python", home / "venv", *pins, *home.glob("*.whl")]
    subprocess.run(install, check=True)
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    return environment | {"PATH": f"{home}/venv/bin:{os.environ['PATH']}", "MLFLOW_DISABLE_TELEMETRY": "true"}


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "examples").mkdir()
    shutil.copy(ROOT / "examples/tickets.csv", tmp_path / "examples")
    return tmp_path


def python(*arguments, folder, environment, stdin=None):
    ended = subprocess.run(
        ["python", *arguments], cwd=folder, env=environment, input=stdin, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def test_the_readme_as_a_script_that_ctrl_c_interrupts(installed, clone):
    (script,) = (each for each in blocks("README.md") if each[0] == "python")
    commands = [each for each in blocks("docs/runs.md") if "hyperagents steer runs/tickets" in each[2]]
    assert len(script[2].splitlines()) <= 10
    (clone / "improve.py").write_text(script[2])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    roundabout = os.path.relpath(shutil.which("python", path=installed["PATH"]), clone)
    with subprocess.Popen([roundabout, "improve.py"], cwd=clone, env=installed, **pipes) as first:
        assert any(line.startswith("The seed") for line in first.stdout), first.stderr.read()
        first.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in first.communicate()[1]
    said = python("improve.py", folder=clone, environment=installed)
    assert ("- If the input mentions" in said, said.split()[-2]) == (True, "Improved")
    said = follow(commands, clone, installed)
    for shown in (
        "Hint: Look at the refund",
        "Agent 2 and its descendants",
        "added as my-edit",
        "a person quarantined",
    ):
        assert shown in said


def test_the_prompt_tutorial_in_a_notebook(installed, clone):
    page = blocks("docs/tutorials/prompt.md")
    cells = [*(text for language, _, text in page if language == "python"), TO_MLFLOW]
    environment = installed | {"MLFLOW_TRACKING_URI": f"sqlite:///{clone}/mlflow.db"}
    said = python("-c", EXECUTE, folder=clone, environment=environment, stdin=json.dumps(cells))
    has_improved = "Improved True []" in said or "Improved False [" in said
    assert ("Running: " in said, has_improved, "pickled" in said) == (True, True, False), said
    assert "30 tasks" in follow(page, clone, installed)


@pytest.mark.thorough
def test_the_agent_tutorial(installed, clone):
    said = follow(blocks("docs/tutorials/agent.md"), clone, installed)
    assert "+- Otherwise answer" in said
    assert (clone / "evolved/agent.py").read_text() == (clone / "my-agent/agent.py").read_text()
