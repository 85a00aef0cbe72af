"""Which of a user's files enter the archive or an upload, and in what state."""

import contextlib
import os
import shutil

import pytest
import yaml

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.source import Source
from hyperagents.archive import layout, tree
from hyperagents.archive.parts import get_file
from hyperagents.archive.store import Bucket
from hyperagents.client.cluster.kubectl import Kubectl
from hyperagents.client.cluster.submit import submit_manifest
from hyperagents.inputs import seed
from hyperagents.inputs.agent_folder import from_folder
from hyperagents.inputs.manifest import load_manifest
from hyperagents.inputs.privacy.private import Private
from hyperagents.inputs.sources import fetch, uploaded
from hyperagents.runtime.settings import SourceSettings
from support.manifests import run_document

WITH_KEYS = [".env", ".env.local", ".env.production", ".envrc", ".env-test", "prod.env", "lib/.env.development.local"]
KEPT = ["task_agent.py", "tool.sh", ".env.example", ".env.local.sample", "env.py", ".environment/notes.md"]


def make(folder, sizes):
    for name, size in sizes.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
        os.truncate(folder / name, size)
    return folder


@pytest.fixture
def folder(tmp_path):
    folder = make(tmp_path / "agent", dict.fromkeys(WITH_KEYS + KEPT, 1))
    (folder / "tool.sh").chmod(0o755)
    return folder


def fetched(source, tmp_path):
    return fetch(source, "spec.data", SourceSettings(mounts=tmp_path, manifest_folder=tmp_path), tmp_path).path


def runnable(folder):
    return {str(path.relative_to(folder)): os.access(path, os.X_OK) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_a_seed_has_no_env_files_and_keeps_its_run_bits(folder, tmp_path, packing):
    path = shutil.make_archive(tmp_path / "packed", packing, folder) if packing else folder
    files = from_folder(fetched(Source(path=str(path)), tmp_path), Private(), seed.FIELD).tree
    assert {name: file.executable for name, file in files.items()} == {name: name == "tool.sh" for name in KEPT}


@pytest.mark.parametrize("field", ["spec.agent.source", "spec.domains[0].code"])
async def test_an_upload_has_no_env_files_and_keeps_its_run_bits(folder, tmp_path, monkeypatch, field):
    bucket, sent = Bucket("memory:///"), []
    monkeypatch.setattr(Kubectl, "home", lambda _: "home")
    monkeypatch.setattr(Kubectl, "store", lambda _: contextlib.nullcontext(lambda _: bucket))
    monkeypatch.setattr(Kubectl, "send", lambda _, verb, documents: sent.extend(documents) or "")
    run = run_document(agent={"source": {"path": "agent"}})
    if field != seed.FIELD:
        run = run_document(domain={"type": "mine:Mine", "code": {"path": "agent"}})
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(run))
    submit_manifest(load_manifest(tmp_path / "run.yaml"), None, print)

    (tmp_path / "sent.yaml").write_text(yaml.safe_dump_all(sent))
    source = load_manifest(tmp_path / "sent.yaml").run.spec.sources()[field]
    with uploaded(source.upload, tmp_path).open("w+b") as file:
        assert await get_file(bucket, layout.upload, source.upload, file)
    assert runnable(fetched(source, tmp_path)) == {name: name == "tool.sh" for name in KEPT}


@pytest.mark.parametrize(
    ("sizes", "said"),
    [
        ({"models/big.bin": 70 * 2**20}, "'models/big.bin' takes 70.0 MiB"),
        ({f"cache/{n}/part": 2**20 for n in range(65)}, "64 MiB: 'cache/' takes 65.0 MiB"),
        ({f"node_modules/{n}": 0 for n in range(101)}, "64 MiB: 'node_modules/' has 101 files"),
    ],
)
def test_a_folder_over_the_limit_names_its_bulk(folder, monkeypatch, sizes, said):
    monkeypatch.setattr(tree, "MOST_FILES", 100)
    with pytest.raises(BadInput, match=said):
        from_folder(make(folder, sizes), Private(), seed.FIELD)


def test_a_folder_too_large_to_fetch_names_its_bulk(folder, tmp_path):
    with pytest.raises(Blocked, match=r"8 GiB: 'weights' takes 9,216\.0 MiB"):
        fetched(Source(path=str(make(folder, {"weights": 9 * 2**30}))), tmp_path)
