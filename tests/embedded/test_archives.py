"""Stored runs: every format version keeps opening, and damage is found."""

import json
import shutil

import pytest
import yaml

from hyperagents.archive.layout import FORMAT_VERSION
from support.command import git
from support.manifests import ROOT

pytestmark = pytest.mark.in_process


def unpack(workplace, version=FORMAT_VERSION):
    """Each holds `run.yaml`, and `out` with a seed of skill 1 and its child of skill 2. Never make one anew."""
    shutil.unpack_archive(ROOT / f"tests/archives/{version}.tar.gz", workplace.folder)


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_archive_of_each_version_opens_whole_and_goes_on(workplace, version):
    unpack(workplace, version)
    assert json.loads((workplace.out / "format.json").read_text()) == {"version": version}
    assert "is whole" in workplace.command("verify", "out")
    run, *others = yaml.safe_load_all((workplace.folder / "run.yaml").read_text())
    run["spec"]["generations"] = 2
    assert workplace.run([run, *others]).scores == [0.25, 0.5, 0.75]
    assert git(workplace.export(), "show", "best:skill") == "3"


@pytest.mark.parametrize(
    ("pattern", "change", "said"),
    [
        ("data/*/test/0.jsonl", lambda data: data.replace(b"odd", b"even"), "the tasks of parity do not"),
        ("commits/*.bundle", lambda data: data[:-30] + bytes(30), ".bundle is damaged"),
        ("commits/*.bundle", None, ".bundle is missing"),
        ("trials/*/search/parity/validation/0.0.jsonl", lambda data: b"{", "do not add up"),
        ("trials/*/search/parity/train/3.0.jsonl", None, "do not add up"),
        ("objects/generations/1.json", None, "objects/generations/1.json is missing"),
    ],
)
def test_verify_finds_damage(workplace, pattern, change, said):
    unpack(workplace)
    path = min(workplace.out.glob(pattern))
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    assert said in workplace.command("verify", "out", code=1)


def test_a_damaged_object_is_named(workplace):
    unpack(workplace)
    (workplace.out / "objects/generations/0.json").write_text("{")
    assert "generations/0.json is damaged" in workplace.command("get", "out", code=2)
