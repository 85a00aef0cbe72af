"""Steering stores nothing that cannot be read back, and loses nothing to a second writer."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

import hyperagents
from hyperagents.api.base import BadInput
from hyperagents.api.steering import Change
from hyperagents.archive import layout
from hyperagents.client.blocking import run_blocking
from hyperagents.embedded import steering as inbox
from hyperagents.embedded.engine import steer_at_rest
from hyperagents.inputs.manifest import load_manifest
from support.layouts import write_files
from support.manifests import agent_files, documents

HINTS = [f"Hint {number}." for number in range(32)]
ADD = "import hyperagents, sys; hyperagents.load(sys.argv[1]).add(sys.argv[2], 0)"


def run(out, **spec):
    return hyperagents.run(documents(generations=0, **spec), out, progress=False, no_sandbox=True)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run(out := tmp_path_factory.mktemp("finished") / "out")
    return out


@pytest.fixture
def out(finished, tmp_path):
    subprocess.run(["cp", "-r", finished, tmp_path / "out"], check=True)
    return tmp_path / "out"


@pytest.fixture
def full(out):
    for hint in HINTS:
        run_blocking(inbox.leave(out, Change(kind="Hint", hint=hint)))
    assert run_blocking(steer_at_rest(out))
    return out


def test_one_hint_too_many_is_refused_wherever_it_comes_from(full, tmp_path):
    refused = "33 hints, and a run may have 32 at most; withdraw one first"
    with pytest.raises(BadInput, match=refused):
        run(full, steering={"hints": ["One more."]})
    with pytest.raises(BadInput, match=refused):
        hyperagents.load(full).hint("One more.")

    left = run_blocking(inbox.leave(full, Change(kind="Hint", hint="One more.")))  # as when the manifest came first
    run_blocking(steer_at_rest(full))
    with pytest.raises(BadInput, match=refused):
        inbox.raise_if_refused(left)

    (file := tmp_path / "run.yaml").write_text(yaml.safe_dump_all(documents(generations=0)))
    watch, stored = inbox.ManifestWatch(load_manifest(file), (said := []).append), hyperagents.load(full).objects.run
    watch.take_up(stored)
    file.write_text(yaml.safe_dump_all(documents(generations=0, steering={"hints": ["One more."]})))
    assert watch.take_up(stored) is None
    assert refused in said[0]
    assert stored.spec.steering.hints == HINTS


def test_a_run_that_was_stored_with_33_hints_opens_and_goes_on(full):
    stored = json.loads((full / layout.RUN).read_text())
    stored["spec"]["steering"]["hints"].append("One more.")
    stored["status"]["localSteering"] = json.dumps({"steering": {"hints": ["One more."]}})
    stored["status"]["steeringSeen"] = json.dumps({"steering": stored["spec"]["steering"]})
    (full / layout.RUN).write_text(json.dumps(stored))
    assert hyperagents.load(full).spec.steering.hints == HINTS
    hyperagents.load(full).unhint(HINTS[0])
    ended = run(full, steering={"hints": ["One more."]})
    assert (ended.status.phase, ended.spec.steering.hints) == ("Succeeded", [*HINTS[1:], "One more."])


def test_folders_of_one_name_are_all_kept_when_threads_and_processes_add_them_at_once(out, tmp_path):
    folders = [tmp_path / str(number) / "edit" for number in range(6)]
    for folder in folders:
        write_files(folder, agent_files() | {"where": str(folder)})

    def add(folder):
        if folder in folders[:2]:
            subprocess.run([sys.executable, "-c", ADD, out, folder], check=True)
        else:
            hyperagents.load(out).add(folder, 0)

    with ThreadPoolExecutor(len(folders)) as threads:
        list(threads.map(add, folders))
    added = hyperagents.load(out).spec.steering.add
    assert len({each.name for each in added}) == len({each.source.upload for each in added}) == len(folders)

    with pytest.raises(BadInput, match="already has an edit named 'edit'"):
        run(out, steering={"add": [{"name": "edit", "parent": 0, "source": {"path": str(folders[0])}}]})
