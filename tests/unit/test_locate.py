"""What the name of a run stands for."""

from pathlib import Path

from hyperagents.archive import layout
from hyperagents.client.locate import InArchive, InCluster, locate


def test_an_agents_folder_does_not_hide_the_clusters_run_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "router").mkdir()
    assert locate("router", None) == InCluster("router", None)
    assert locate("./router", None) == locate(Path("router"), None) == InArchive(folder.resolve())
    (folder / layout.FORMAT).touch()
    assert locate("router", None) == InArchive(folder.resolve())
