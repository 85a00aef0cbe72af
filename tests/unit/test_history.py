import pytest

from hyperagents.archive.history import History
from hyperagents.archive.store import Bucket
from hyperagents.archive.tree import BadTree, File, check_tree, write_tree
from support.command import git

PARENT = {"a.py": File(b"one\n"), "gone": File(b"")}
CHILD = {
    "a.py": File(b"two\r\n"),
    'odd "name" é/--flag': File(b"\0\xff", executable=True),
    ".gitignore": File(b"*\n"),
    ".gitattributes": File(b"* text eol=lf -diff\n"),
}


async def test_a_child_comes_back_byte_for_byte_with_its_history(tmp_path):
    store = Bucket(tmp_path)
    with History(tmp_path / "first") as history:
        await history.save(store, parent := history.commit(PARENT, None, "seed"), None)
        await history.save(store, child := history.commit(CHILD, parent, "child"), parent)
    with History(tmp_path / "second") as history:
        await history.load(store, [parent, child])
        assert (history.tree(parent), history.tree(child)) == (PARENT, CHILD)
        assert b"+two" in history.diff(parent, child)
        write_tree(history.git_folder(child), tmp_path / "copy")
    assert git(tmp_path / "copy", "log", "--format=%s") == "child\nseed\n"


@pytest.mark.parametrize("paths", [["../x"], ["/x"], [".git/config"], ["a/.Git ./x"], ["a\x1b[2J"], ["a", "a/b"]])
def test_dangerous_names_are_refused(paths):
    with pytest.raises(BadTree):
        check_tree(dict.fromkeys(paths, File(b"")))


def test_what_git_itself_would_refuse_is_refused(tmp_path):
    modules = File(b'[submodule "x"]\n\tpath = x\n\turl = --upload-pack=true\n')
    with History(tmp_path) as history, pytest.raises(BadTree, match="git refuses"):
        history.commit({".gitmodules": modules}, None, "seed")
