import asyncio

import pytest

from hyperagents.archive import layout
from hyperagents.archive.history import History, load_tree
from hyperagents.archive.isolated_git import IsolatedGit
from hyperagents.archive.store import Bucket, Damaged
from hyperagents.archive.tree import File

# Long enough for git to store an edit as a delta. Some edits go back, so some objects are in several bundles.
TEXT = "".join(f"rule {n}\n" for n in range(300))
TREES = [{"prompt.md": File(f"{TEXT}edit {n}\n".encode())} for n in (0, 1, 2, 1, 0, 3)]


@pytest.fixture
def archive(tmp_path):
    store, lineage = Bucket(tmp_path), []
    with History(tmp_path / "history") as history:
        for tree in TREES:
            parent = lineage[-1] if lineage else None
            lineage.append(history.commit(tree, parent, "An edit"))
            asyncio.run(history.save(store, lineage[-1], parent))
    return store, lineage


def test_a_long_lineage_runs_git_no_more_often_than_a_short_one(archive, monkeypatch):
    (store, lineage), commands, execute = archive, [], IsolatedGit.execute
    monkeypatch.setattr(IsolatedGit, "execute", lambda *given, **more: commands.append(1) or execute(*given, **more))
    counts = set()
    for length in range(2, len(TREES) + 1):
        commands.clear()
        assert asyncio.run(load_tree(store, lineage[:length])) == TREES[length - 1]
        counts.add(len(commands))
    assert len(counts) == 1


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda bundle: bundle[:-30], lambda bundle: bundle[:-1] + bytes([bundle[-1] ^ 1])],
    ids=["empty", "cut off", "one bit"],
)
def test_the_damaged_bundle_of_a_lineage_is_named(archive, tmp_path, damage):
    store, lineage = archive
    file = tmp_path / layout.bundle(lineage[3])
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(Damaged, match=lineage[3]):
        asyncio.run(load_tree(store, lineage))
