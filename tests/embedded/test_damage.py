"""A damaged archive is named, with its fix, by `verify` and by a run that goes on."""

import asyncio
import json
import shutil
import subprocess
import sys

import pytest
import yaml

from hyperagents.api.spend import Spend
from hyperagents.archive.journal import recover
from hyperagents.archive.layout import FORMAT_VERSION
from hyperagents.archive.store import Bucket
from support.manifests import ROOT

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]
# Runs the command, and kills it at its n-th write to the archive.
KILLED_AT = """
import os, sys
from hyperagents.archive.store import Bucket
from hyperagents.cli.main import main
left, put = int(sys.argv.pop()), Bucket.put
async def dying_put(self, key, data):
    global left
    left -= 1
    if not left: os._exit(9)
    await put(self, key, data)
Bucket.put = dying_put
main()
"""


def raised(workplace, name=FORMAT_VERSION):
    """Unpacks a stored run, and gives its manifest with one more child."""
    shutil.unpack_archive(ROOT / f"tests/archives/{name}.tar.gz", workplace.folder)
    run, *others = yaml.safe_load_all((workplace.folder / "run.yaml").read_text())
    run["spec"]["generations"] += 1
    return [run, *others]


@pytest.mark.parametrize(
    "pattern",
    [
        "format.json",
        "objects/run.json",
        "ledger.json",
        "commits/*.bundle",
        "data/*/facts.json",
        "data/*/train/0.jsonl",
        "trials/*/search/parity/test/3.0.jsonl",
    ],
)
def test_an_emptied_file_is_named(workplace, pattern):
    run, paths = raised(workplace), []
    for path in workplace.out.glob(pattern):
        path.write_bytes(b"")
        paths.append(str(path.relative_to(workplace.out)))
    workplace.run(run, code=2)
    assert any(f"{path} is damaged; " in workplace.output for path in paths), workplace.output
    with workplace.start("verify", "out") as verify:
        assert "Traceback" not in verify.communicate()[0]
    assert verify.returncode in (1, 2)


def test_deleted_test_results_are_named(workplace):
    run = raised(workplace)
    for folder in workplace.out.glob("trials/*/search/parity/test"):
        shutil.rmtree(folder)
    assert "8 of the 8 test results of parity" in workplace.command("verify", "out", code=1)
    workplace.run(run, code=2)
    assert "8 of the 8 test results of parity" in workplace.output


def test_a_missing_ledger_is_made_again_and_spend_never_falls(workplace):
    run = raised(workplace)
    spent = json.loads((workplace.out / "ledger.json").read_text())["byRole"]["task"]["tokens"]
    (workplace.out / "ledger.json").unlink()
    assert "ledger.json is missing" in workplace.command("verify", "out", code=1)
    assert (
        workplace.run(run).status["spend"]["tokens"] == sum(trial["tokens"] for trial in workplace.trials()) > spent > 0
    )


def test_a_missing_ledger_of_format_1_is_refused(workplace):
    run = raised(workplace, "1-ensemble")
    (workplace.out / "ledger.json").unlink()
    spend = workplace.get().status["spend"]
    workplace.run(run, code=2)
    assert ("ledger.json is missing" in workplace.output, workplace.get().status["spend"]) == (True, spend)


def test_killing_the_migration_at_each_of_its_writes_loses_nothing(workplace):
    workplace.write(run := raised(workplace, "1-halfway"))
    before = workplace.trials()
    assert {trial["tokens"] for trial in before} == {None}
    for writes in range(1, 8):
        shutil.rmtree(workplace.out)
        workplace.write(raised(workplace, "1-halfway"))
        command = [sys.executable, "-c", KILLED_AT, "run", "run.yaml", "--out", "out", str(writes)]
        assert subprocess.run(command, cwd=workplace.folder, capture_output=True, check=False).returncode == 9
        assert workplace.trials() == before
        # What the next gateway starts from: the lease that was open, counted once.
        assert asyncio.run(recover(Bucket(workplace.out), Spend())).balance.lost.tokens == 9281
    assert (workplace.out / "ledger/0.json").exists()
    assert workplace.run(run).status["phase"] == "Succeeded"
    assert "is whole" in workplace.command("verify", "out")
