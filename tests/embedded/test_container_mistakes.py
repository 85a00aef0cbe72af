"""What a machine, a row or an image lacks is named as such."""

import importlib.metadata
import os
import shutil

import pytest

from support.container_tasks import domain, row, write_rows, write_task
from support.manifests import run_document

CHECK = ("domain", "check", "run.yaml", "--write", "sound.txt")


@pytest.fixture
def say(containers):
    """Runs a command on rows, beside a list from an earlier check that none of these faults may erase."""

    def say(*arguments, code, rows=None):
        write_rows(containers.folder / "rows.jsonl", rows or [row("a-1", "oci:nowhere")])
        containers.write([run_document(domains=[domain("swebench", {"path": "rows.jsonl"})])])
        (listed := containers.folder / "sound.txt").write_text("a-1\n")
        said = containers.command(*arguments, code=code)
        assert listed.read_text() == "a-1\n"
        assert "Traceback" not in said
        return " ".join(said.split())

    return say


@pytest.mark.in_process
def test_without_the_swebench_package_no_image_is_even_looked_up(say, monkeypatch):
    installed = importlib.metadata.version
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "4.1.0" if name == "swebench" else installed(name))
    assert "cannot grade here: grading needs version 5 of the swebench package" in say(*CHECK, code=3)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("HYPERAGENTS_CACHE_GIB", "50G", "HYPERAGENTS_CACHE_GIB is '50G'; set it to a number"),
        ("HYPERAGENTS_CACHE", "run.yaml", "(Not a directory); set HYPERAGENTS_CACHE to a folder"),
    ],
)
@pytest.mark.in_process
def test_a_cache_that_cannot_be_used_stops_the_check(containers, say, variable, value, message):
    containers.environment[variable] = value
    assert message in say(*CHECK, code=3)


def test_without_skopeo_a_run_stalls_for_that_and_not_for_an_image(containers, say):
    """Not in this process, whose server of workers would keep this PATH for every later test."""
    (programs := containers.folder / "bin").mkdir()
    for name in ("git", "bwrap", "umoci"):
        (programs / name).symlink_to(shutil.which(name))
    containers.environment["PATH"] = str(programs)
    said = say("run", "run.yaml", "--out", "out", code=3)
    assert "Stalled: tasks' images cannot be pulled and unpacked here; install skopeo" in said


@pytest.mark.in_process
def test_rows_that_cannot_be_graded_are_not_counted_as_graded(say, repository_image):
    rows = [row("a-1", repository_image.name, log_parser="mine"), row("a-2", repository_image.name, eval_type="both")]
    said = say(*CHECK, code=1, rows=rows)
    assert "swebench: 2 of 2 tasks could not be tried a-" in said
    assert "it knows no log_parser 'mine'; fix the row" in said
    assert "it knows no eval_type 'both'; fix the row" in said
    assert "No task is sound, so sound.txt is not written" in said


@pytest.mark.parametrize("script", ["tests/test.sh", "solution/solve.sh"])
@pytest.mark.in_process
def test_a_script_whose_interpreter_the_image_lacks_is_not_merely_not_found(containers, plain_image, script):
    (write_task(containers.folder / "task", plain_image.name) / script).write_text("#! /bin/bash -e\ntrue\n")
    containers.write([run_document(domains=[domain("harbor", {"path": "task"})])])
    assert f"the image has no /bin/bash, which /{script} starts with" in containers.command(*CHECK, code=1)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
@pytest.mark.in_process
def test_a_list_that_cannot_be_written_is_refused_before_the_check(containers, say):
    (containers.folder / "closed").mkdir(0o500)
    assert "--write: you may not write to closed/list" in say(*CHECK[:-1], "closed/list", code=2)
