"""Finds the files that a run includes even though git ignores them, which the user may not expect."""

import tempfile
from collections.abc import Iterator
from pathlib import PurePath

from git import GitCommandError

from hyperagents.archive.isolated_git import IsolatedGit
from hyperagents.inputs.privacy.selection import Selection, named

LISTING = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")


def notices(found: Selection, what: str, *, in_full: bool = False) -> Iterator[str]:
    """Every notice about a selection: the files left out, and the ignored files that were included."""
    yield from found.notices(what, in_full=in_full)
    if names := _ignored_but_taken(found):
        fix = "move out any that agents and their models should not read"
        yield f"taken into {what}, though git ignores them: {named(names, in_full=in_full)}; {fix}"


def _ignored_but_taken(found: Selection) -> set[str]:
    ignored = {name.rstrip("/") for name in _ignored(found).split("\0")} - {"."}
    return {
        str(each) for name in found.taken for each in (PurePath(name), *PurePath(name).parents) if str(each) in ignored
    }


def _ignored(found: Selection) -> str:
    if not found.top.is_dir():
        return ""
    git = IsolatedGit(found.top)
    try:
        return str(git(c="core.fsmonitor=false").ls_files(*LISTING))
    except GitCommandError:  # it is in no repository, and may still have a .gitignore
        if ".gitignore" not in found.taken:
            return ""
    with tempfile.TemporaryDirectory() as empty:
        IsolatedGit(empty).init("--bare", "--template=")
        return str(git(git_dir=empty, work_tree=".").ls_files(*LISTING))
