"""Runs that a release stored open whole and go on, through the commands and the Python API alone.

tests/archives/make.py made them with that release's code, and says what is in them. The half-way ones were killed
while their first child was scored.
"""

import contextlib
import gzip
import json
import re
import runpy
import shutil
import sys
import tarfile
from collections import Counter
from operator import itemgetter
from unittest import mock

import pytest

import hyperagents
from support.command import Objects, git
from support.manifests import ROOT
from support.stored_runs import as_surface, read_whole
from support.surface import assert_keeps

pytestmark = pytest.mark.in_process
ARCHIVES = ROOT / "tests/archives"


def each_archive(pattern):
    names = sorted(file.name.removesuffix(".tar.gz") for file in ARCHIVES.glob(f"*.*.*-{pattern}.tar.gz"))
    assert names, f"no archive matches {pattern}"
    return pytest.mark.parametrize("name", names)


def unpack(workplace, name):
    """Returns what its own release read from it."""
    shutil.unpack_archive(ARCHIVES / f"{name}.tar.gz", workplace.folder)
    return json.loads((workplace.folder / "seen.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@each_archive("*")
def test_it_reads_as_it_did_and_reading_changes_nothing(workplace, name):
    seen = unpack(workplace, name)
    before = contents(workplace.out)
    now = read_whole(workplace)
    assert_keeps(name, {name.partition("-")[0]: as_surface(seen, "run")}, as_surface(now, "run"))
    assert (now["agents"].keys(), now["trials"].keys()) == (seen["agents"].keys(), seen["trials"].keys())

    assert "is whole" in workplace.command("verify", "out")
    workplace.command("export", "out", "--git", "agents", "--folder", "records")
    changed = "skill" if "manifest" in name else "prompt.md"
    assert git(workplace.folder / "agents", "show", f"gen-1:{changed}") == seen["files"]["1"][changed]
    assert changed in workplace.command("diff", "out", 1)
    assert ("What should change?" if "manifest" in name else "Which team") in workplace.command("logs", "out", 1)
    trial = next(each for each in seen["trials"].values() if each["agent"] == 0 and each["tokens"])
    asked = "number 0" if "manifest" in name else "Which team"
    assert asked in workplace.command("logs", "out", 0, "--task", trial["task"])
    workplace.command("report", "out", "--out", "report.html")
    assert f"{seen['status']['best']['score']:.3f}" in (workplace.folder / "report.html").read_text()
    assert contents(workplace.out) == before


def assert_went_on(workplace, name, seen, children):
    """Nothing that was stored is lost or done again, and nothing that was spent is forgotten."""
    run = hyperagents.load(workplace.out)
    agents = run.agents().to_pylist()
    assert run.status.phase == "Succeeded"
    limit = 4096 if name.startswith("0.2.0") else None  # later releases store one only if the user set it
    assert {model.max_output_tokens for model in run.spec.models.values()} == {limit}
    assert [agent["outcome"] is not None for agent in agents] == [True] * (children + 1)
    assert [agent["commit"] for agent in agents[:2]] == [seen["agents"][index]["commit"] for index in "01"]
    # A trial's seconds tell it from a second attempt at the same task.
    kept = itemgetter("agent", "split", "task", "answer", "tokens", "seconds")
    earlier = Counter(kept(trial) for trial in seen["trials"].values() if not trial["control"])
    assert not earlier - Counter(map(kept, run.trials().to_pylist()))
    assert run.status.spend.tokens > seen["cost"]["total"]["tokens"]
    assert "is whole" in workplace.command("verify", "out")
    return run


@pytest.mark.usefixtures("sandboxed")
@each_archive("manifest-halfway")
def test_a_manifests_run_goes_on_to_the_end(workplace, name):
    seen = unpack(workplace, name)
    assert (seen["status"]["phase"], seen["agents"]["1"]["outcome"]) == ("Running", None)
    workplace.command("run", "run.yaml", "--out", "out")
    run = assert_went_on(workplace, name, seen, children=2)
    assert run.agents()["score"].to_pylist() == [0.25, 0.5, 0.75]
    assert (run.verdict.generation, run.verdict.seed_score, run.verdict.best_score) == (2, 0.25, 0.75)
    evaluations = Objects(json.loads(workplace.command("get", "out", "-o", "json"))).evaluations
    assert evaluations["second-look"]["status"]["splits"]["validation"]["score"] == 0.25


@pytest.mark.usefixtures("sandboxed")
@each_archive("evolve-*")
def test_the_program_that_called_evolve_goes_on_to_the_end(workplace, name):
    seen = unpack(workplace, name)
    is_finished = name.endswith("finished")
    assert seen["status"]["phase"] == ("Succeeded" if is_finished else "Running")
    children = 3 if is_finished else 2
    with contextlib.chdir(workplace.folder), mock.patch.object(sys, "argv", ["program.py", str(children)]):
        returned = runpy.run_path("program.py", run_name="__main__")["run"]
    run = assert_went_on(workplace, name, seen, children)
    assert returned.verdict == run.verdict
    assert run.best.score > seen["agents"]["0"]["score"]
    assert run.prompt.startswith("Which team should get this ticket")
    if not name.startswith("0.2.0"):
        assert run.status.prepared.is_text
        return
    # It began with code in a sandbox, and keeps that code and its editor.
    assert run.status.prepared.is_text is None
    newest = max(each["agent"] for each in run.agents().to_pylist() if each["commit"])
    files = run.save(workplace.folder / "newest", newest)
    for name in ("task_agent.py", "meta_reflection.py"):
        assert (files / name).read_text() == seen["files"]["0"][name]
    assert "any name in braces, and the form" in workplace.command("logs", "out", children)


@each_archive("*")
def test_it_holds_no_path_of_the_machine_that_made_it(name):
    with tarfile.open(ARCHIVES / f"{name}.tar.gz") as packed:
        for entry in (entry for entry in packed if entry.isfile()):
            content = packed.extractfile(entry).read()
            content = gzip.decompress(content) if entry.name.endswith(".gz") else content
            assert not re.findall(rb"(?<![\w.])/(?:tmp|home|root|work|Users|var)/[\w./-]+", content), entry.name
