"""`hyperagents.load`, and what importing the package costs."""

import shutil
import subprocess
import sys

import pytest

import hyperagents
from hyperagents.api.spend import Spend
from support.manifests import ROOT


@pytest.fixture
def folder(tmp_path):
    """A seed that scores 0.25, and its child that scores 0.5."""
    shutil.unpack_archive(ROOT / "tests/archives/1.tar.gz", tmp_path)
    return tmp_path / "out"


@pytest.mark.parametrize("named", [lambda path: path, str, lambda path: path.as_uri()], ids=["Path", "str", "URL"])
def test_a_loaded_run_gives_what_is_stored(folder, named):
    run = hyperagents.load(named(folder))
    assert isinstance(run, hyperagents.Run)
    assert (run.status.phase, run.spec.generations) == ("Succeeded", 1)
    assert (run.best.generation, run.best.score) == (1, 0.5)
    assert (run.verdict.generation, run.verdict.difference) == (1, 0.25)


def test_the_agents_are_a_table_with_null_where_there_is_no_figure(folder):
    table = hyperagents.load(folder).agents()
    columns = ["agent", "parent", "outcome", "score", "commit", "changed_meta_agent", "tokens", "usd", "message"]
    assert table.column_names == [
        *columns,
        "score_basis",
        "editor",
        "made_by",
        "inherits_from",
        "earlier_run",
        "earlier_agent",
    ]
    assert table.select(["agent", "parent", "outcome", "score", "changed_meta_agent"]).to_pydict() == {
        "agent": [0, 1],
        "parent": [None, 0],
        "outcome": ["Scored", "Scored"],
        "score": [0.25, 0.5],
        "changed_meta_agent": [None, False],
    }
    shutil.rmtree(folder / "objects/generations")
    empty = hyperagents.load(folder).agents()
    assert (empty.num_rows, empty.schema) == (0, table.schema)


async def test_a_run_loads_inside_a_running_event_loop(folder):
    assert hyperagents.load(folder).best.generation == 1
    with pytest.raises(hyperagents.BadInput, match="holds no run"):
        hyperagents.load(folder.parent)


def test_a_path_is_never_taken_for_a_name_in_the_cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(hyperagents.BadInput, match="there is no folder typo"):
        hyperagents.load((tmp_path / "typo").relative_to(tmp_path))


@pytest.mark.parametrize("module", ["hyperagents", "hyperagents.cli.app"])
def test_importing_loads_no_slow_library(module):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"asyncio", "git", "litellm", "pyarrow", "pydantic", "rich", "yaml"} & set(loaded)


def test_a_copy_refuses_a_field_that_the_model_lacks():
    assert Spend(usd=1).but(tokens=2) == Spend(usd=1, tokens=2)
    with pytest.raises(TypeError, match="Spend has no field 'token'"):
        Spend().but(token=2)
