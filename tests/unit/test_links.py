"""Links that stay inside an agent's folder survive from every source. No other does, and none is written through."""

import io
import os
import shutil
import stat
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.spec import RunSpec
from hyperagents.archive.history import History
from hyperagents.archive.tree import BadTree, File, check_tree, read_tree, write_tree
from hyperagents.inputs import seed
from hyperagents.inputs.agent_folder import from_source
from hyperagents.inputs.privacy.private import Private
from hyperagents.runtime.settings import SandboxSettings, SourceSettings
from hyperagents.sandbox.host.shared import SandboxHost
from support.command import git
from support.manifests import run_document


def link(target):
    return File(target.encode(), is_link=True)


AGENT = {
    "node_modules/tsx/cli.js": File(b"#!/bin/sh\necho ran", True),
    "node_modules/.bin/tsx": link("../tsx/cli.js"),
    "modules": link("node_modules"),
    "run": link("modules/.bin/../.bin/tsx"),
    "dangling": link("later/file"),
}
LEAVING = [
    {"a": "/etc/passwd"},
    {"a": "../outside"},
    {"a": "../agent/run"},
    {"a": "b", "b": "c/../../outside"},
    {"deep/er/top": "../..", "a": "deep/er/top/../outside"},
    {"a": "b", "b": "a"},
]


def packed_as(kind, folder):
    """A source with the folder's files."""
    if kind == "git":
        for command in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b.invalid", "commit", "-ma"]):
            git(folder, *command)
        return {"git": {"url": folder.as_uri()}}
    if kind == "zip":  # as `zip --symlinks` does it
        with zipfile.ZipFile(folder.with_suffix(".zip"), "w") as packed:
            for path in (path for path in folder.rglob("*") if path.is_symlink() or path.is_file()):
                entry = zipfile.ZipInfo(str(path.relative_to(folder)))
                entry.external_attr = path.lstat().st_mode << 16
                packed.writestr(entry, os.readlink(path) if path.is_symlink() else path.read_bytes())
        return {"path": "agent.zip"}
    return {"path": shutil.make_archive(folder, "gztar", folder.parent, "agent") if kind == "tar" else "agent"}


def loaded(source, tmp_path):
    spec = RunSpec.model_validate(run_document(agent={"source": source, "command": ["./run"]})["spec"])
    settings = SourceSettings(mounts=tmp_path, manifest_folder=tmp_path)
    return from_source(spec, seed.FIELD, Private(), settings, Path(tempfile.mkdtemp(dir=tmp_path))).tree


@pytest.mark.parametrize("kind", ["path", "git", "tar", "zip"])
def test_a_source_keeps_its_run_bits_and_inner_links_and_one_that_leaves_is_refused(tmp_path, kind):
    write_tree(AGENT, folder := tmp_path / "agent")
    os.link(folder / "node_modules/tsx/cli.js", folder / "hard")
    assert loaded(packed_as(kind, folder), tmp_path) == AGENT | {"hard": AGENT["node_modules/tsx/cli.js"]}
    (folder / "keys").symlink_to(__file__)
    with pytest.raises(BadInput, match=r"'keys' is a link to .* inside the folder"):
        loaded(packed_as(kind, folder), tmp_path)


@pytest.mark.parametrize("links", [*LEAVING, {"a": ".git/config"}, {"a": ""}, {"a": "\x1b[2J"}, {"a": "b", "a/c": "d"}])
def test_a_tree_with_a_link_that_leaves_it_is_refused(links):
    with pytest.raises(BadTree):
        check_tree(AGENT | {path: link(target) for path, target in links.items()})


TARGETS = st.lists(st.sampled_from(["a", "b", "c", "d", "..", "..", "."]), min_size=1, max_size=4).map("/".join)


@given(st.dictionaries(st.sampled_from(["a", "b", "d/a", "d/c/b"]), TARGETS, min_size=1))
def test_the_system_agrees_that_every_accepted_link_stays_inside(links):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "root").resolve()
        try:
            write_tree({path: link(target) for path, target in links.items()}, root)
        except BadTree:
            assert not root.exists()
        else:
            assert all((root / path).resolve().is_relative_to(root) for path in links)


@pytest.mark.parametrize("second", [tarfile.REGTYPE, tarfile.SYMTYPE])
def test_a_packed_file_cannot_write_through_a_link_of_its_own(tmp_path, second):
    (outside := tmp_path / "outside").mkdir()
    with tarfile.open(tmp_path / "agent.tar", "w") as tar:
        for name, kind in (("door", tarfile.SYMTYPE), ("door/planted", second)):
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, str(outside)
            tar.addfile(entry, io.BytesIO())
    with pytest.raises(Blocked, match="'door' that is also a file or folder"):
        loaded({"path": "agent.tar"}, tmp_path)
    assert not os.listdir(outside)


def test_neither_a_wrapping_link_nor_a_sub_path_leads_out_of_a_source(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "key").write_text("secret")
    with zipfile.ZipFile(tmp_path / "agent.zip", "w") as packed:
        entry = zipfile.ZipInfo("only")
        entry.external_attr = stat.S_IFLNK << 16
        packed.writestr(entry, str(outside))
    with pytest.raises(BadInput, match="'only' is a link"):
        loaded({"path": "agent.zip"}, tmp_path)
    with pytest.raises(Blocked, match="leads out"):
        loaded({"path": "agent.zip", "subPath": "only"}, tmp_path)


def test_history_keeps_links_and_a_domains_code_may_have_none(tmp_path):
    with History(tmp_path / "history") as history:
        assert history.tree(history.commit(AGENT, None, "")) == AGENT
    write_tree(AGENT, tmp_path / "code")
    with pytest.raises(BadTree, match="is a link"):
        read_tree(tmp_path / "code")


@pytest.mark.usefixtures("sandboxed")
async def test_links_work_in_a_sandbox_and_only_inner_ones_come_out():
    async with SandboxHost(SandboxSettings(isolation="bubblewrap"), None) as host:
        for links in [{}, *LEAVING]:
            sandbox = await host.fresh()
            await sandbox.put(folder := f"{sandbox.root}/agent", AGENT)
            script = "".join(f"mkdir -p $(dirname {path}); ln -s {target} {path}; " for path, target in links.items())
            assert (await sandbox.run(["sh", "-c", f"{script}./run"], folder, 60)).output == "ran\n"
            if not links:
                assert await sandbox.get(folder) == AGENT
                continue
            with pytest.raises(BadTree, match="inside the folder"):
                await sandbox.get(folder)
