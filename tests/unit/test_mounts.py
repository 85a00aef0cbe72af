"""What enters a mount, what stays out, and how it reaches a sandbox."""

import asyncio
import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout, parts
from hyperagents.archive.store import Bucket, Damaged
from hyperagents.archive.tree import File, read_tree, text_files, write_tree
from hyperagents.inputs import mounts, seed
from hyperagents.inputs.agent_folder import from_source
from hyperagents.inputs.privacy.private import Private
from hyperagents.runtime.settings import SourceSettings, mount_name
from hyperagents.worker import mounting
from support.command import git
from support.manifests import TABLE, run_document

FIELD = "spec.agent.mounts[0].source"
INDEX = {"bin/tool": File(b"#!/bin/sh", True), "big": File(bytes(range(256)) * 99), "to": File(b"bin", is_link=True)}
PRIVATE = {
    "run.yaml": "kind: Secret",
    "data/table.csv": TABLE,
    "backup/old.txt": TABLE,
    "prod.env": "KEY=1",
    "out/ledger.json": "{}",
    "earlier/format.json": "{}",
    "earlier/objects/run.json": "{}",
}


@pytest.fixture
def project(tmp_path):
    write_tree({f"index/{path}": file for path, file in INDEX.items()} | text_files(PRIVATE), tmp_path / "project")
    return tmp_path / "project"


def spec_with(mounted, data=None, **agent):
    agent["mounts"] = [{"name": "index", "source": mounted}]
    return RunSpec.model_validate(run_document(agent=agent, domain={"data": data or {"path": "data"}})["spec"])


def settings_of(project):
    private = [project / "run.yaml", project / "out"]
    return SourceSettings(mounts=project.parent / "sources", manifest_folder=project, private=private)


def scratch(project):
    return Path(tempfile.mkdtemp(dir=project.parent))


def read(project, source, data=None):
    return mounts.read(
        spec_with(source, data),
        FIELD,
        Private.of(settings_of(project), [project / "data"]),
        settings_of(project),
        scratch(project),
    )


def test_labels_their_copies_manifests_keys_and_outputs_stay_out_of_a_mount(project):
    found = read(project, {"path": "."})
    assert found.entries.keys() == {f"index/{path}" for path in INDEX}
    assert found.selection.private == ["backup/old.txt", "data", "earlier", "out", "prod.env", "run.yaml"]


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("data", "held-out labels"),
        ("index/../data/table.csv", "held-out labels"),
        ("backup/old.txt", "may not see data"),
        ("run.yaml", "the manifest"),
        ("out/ledger.json", "output folder"),
        ("earlier", "a run's output"),
        ("prod.env", "keys"),
        ("~", "whole home folder"),
        ("empty", "no files"),
        ("linked", "'labels' is a link to '../data/table.csv'"),
        ("piped", "'pipe' is a pipe"),
        ("huge", "8 GiB: 'weights' takes 9,216.0 MiB"),
    ],
)
def test_a_mount_that_cannot_be_shown_is_refused(project, monkeypatch, path, said):
    for name in ("empty", "linked", "piped", "huge", "home"):
        (project / name).mkdir()
    monkeypatch.setenv("HOME", str(project / "home"))
    (project / "linked/labels").symlink_to("../data/table.csv")
    os.mkfifo(project / "piped/pipe")
    (project / "huge/weights").touch()
    os.truncate(project / "huge/weights", 9 * 2**30)
    with pytest.raises(BadInput, match=said):
        read(project, {"path": path})


def test_one_repository_can_hold_the_agent_its_mount_and_the_data(project):
    for command in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b.invalid", "commit", "-ma"]):
        git(project, *command)
    whole = {"git": {"url": project.as_uri()}}
    assert "data" in read(project, whole, whole | {"subPath": "data"}).selection.private
    spec = spec_with(whole | {"subPath": "./index/"}, source=whole, command=["true"])
    files = from_source(spec, seed.FIELD, Private(), settings_of(project), scratch(project)).tree
    assert "backup/old.txt" in files
    assert not any(path.startswith("index") for path in files)


async def test_a_claim_is_not_copied_and_is_refused_if_it_holds_what_agents_may_not_see(project):
    (sources := project.parent / "sources").mkdir()
    project = project.rename(sources / mount_name(FIELD))
    claim, store = {"persistentVolumeClaim": {"claimName": "c"}}, Bucket("memory:///")

    async def save(**more):
        spec = spec_with(claim | more, claim | {"subPath": "data"})
        return (await mounts.save(spec, FIELD, Private(), SourceSettings(mounts=sources), store, scratch(sources)))[0]

    saved = await save(subPath="index/to/tool")
    assert (saved.digest, saved.sub_path, saved.file, await store.keys("")) == (None, "index/bin/tool", "tool", [])
    with pytest.raises(BadInput, match=r"it holds 'data'.*subPath"):
        await save()


async def test_a_mount_is_stored_in_parts_and_unpacked_once_for_all_workers(project, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 7001)
    store, host, unpacked = Bucket("memory:///"), mock.Mock(), scratch(project)
    saved, _ = await mounts.save(
        spec_with({"path": "index"}), FIELD, Private(), settings_of(project), store, scratch(project)
    )
    stored = await store.keys("")
    with mock.patch.object(store, "get", wraps=store.get) as get:
        await asyncio.gather(*(mounting.provide(store, [saved], host, unpacked) for _ in range(3)))
    assert 3 < len(stored) <= get.call_count <= len(stored) + 2
    assert [read_tree(call.args[1], keep_links=True) for call in host.show.call_args_list] == [INDEX] * 3

    await store.put(layout.mount(saved.digest, 1), b"x" * 7001)
    for _ in range(2):  # what was half unpacked is not taken for the mount
        with pytest.raises(Damaged):
            await mounting.provide(store, [saved], host, project)
