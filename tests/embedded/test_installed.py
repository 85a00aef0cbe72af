"""The demo as a user gets it: installed into an environment of its own, far from the checkout."""

import shutil
import subprocess
import sys

import pytest

from support.command import git
from support.manifests import ROOT


def uv(*arguments):
    subprocess.run([ROOT / "hack/uv", "--quiet", *arguments], check=True)


@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.thorough
def test_the_demo_runs_outside_the_checkout(tmp_path, origin):
    copy, home = tmp_path / "copy", tmp_path / "home"
    for name in ("operator", "domains", "seed-agent"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    if origin == "wheel":
        uv("build", "--out-dir", tmp_path / "dist", copy)
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        git(copy, "init", "-q")
        git(copy, "add", ".")
        git(copy, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "all")
        package = f"git+{copy.as_uri()}"
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", "--constraint", ROOT / "requirements/worker.txt", package)
    shutil.rmtree(copy)
    home.mkdir()

    command = [tmp_path / "venv/bin/hyperagents", "demo", "--generations", "1"]
    output = subprocess.run(command, cwd=home, capture_output=True, text=True, check=True).stdout
    assert "synthetic" in output
    assert "on 60 test tasks agent 1 scores" in output
    assert "+- If the input mentions" in subprocess.getoutput(f"cd {home} && {output.splitlines()[-4]}")
