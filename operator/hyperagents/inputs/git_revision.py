"""Reads files as they were at a revision of the user's repository, and writes nothing there."""

import os
import shutil
import tempfile
from pathlib import Path

from git import GitCommandError

from hyperagents.api.base import BadInput
from hyperagents.archive.isolated_git import IsolatedGit

FLAG = "--baseline"
SUBMODULE = "160000"
# With an index of our own, these keep git from running hooks, skipping files, or writing into the repository.
SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
)


class GitRevision:
    """Each path is absolute, has no links in it, and names a place in the working tree."""

    def __init__(self, top: Path, commit: str, scratch: Path) -> None:
        self.top, self.commit, self._scratch = top, commit, Path(tempfile.mkdtemp(dir=scratch))
        self._run("read-tree", commit)

    @classmethod
    def named(cls, ref: str, folder: Path, scratch: Path) -> "GitRevision":
        """`ref`, in the repository that holds the folder."""
        if not ref or ref.startswith("-"):
            raise BadInput(f"{FLAG}: {ref!r:.80} is no revision; give a branch, a tag or a commit, such as origin/main")
        git = IsolatedGit(folder)
        try:
            top = Path(git.rev_parse("--show-toplevel")).resolve()
        except GitCommandError as error:
            fix = "keep the agent in a git repository, and commit it"
            raise BadInput(f"{FLAG}: git finds no repository at {folder} ({_cause(error)}); {fix}") from None
        try:
            commit = git.rev_parse("--verify", f"{git.rev_parse('--verify', ref)}^{{commit}}")
        except GitCommandError:
            fix = "check its spelling, or `git fetch` it. A remote's branch is written as origin/main"
            if git.rev_parse("--is-shallow-repository") == "true":
                fix = "the clone is shallow, so fetch that revision, or give actions/checkout `fetch-depth: 0`"
            raise BadInput(f"{FLAG}: the repository at {top} has no commit {ref!r:.80}; {fix}") from None
        if commit.startswith("^"):
            raise BadInput(f"{FLAG}: {ref!r:.80} is no single revision; leave out the ^ at its start")
        return cls(top, commit, scratch)

    def has(self, path: Path) -> bool:
        return path.is_relative_to(self.top) and bool(self._entries(path))

    def differs(self, path: Path) -> bool:
        """Whether the file or folder on disk has changed since, not counting what git ignores."""
        name = self._name(path)
        changed = self._run("diff", "--no-ext-diff", "--name-only", "--", name)
        return bool(changed or self._run("ls-files", "--others", "--exclude-standard", "--", name))

    def checkout(self, path: Path) -> Path:
        """A new copy of the file or folder, with the line endings, filters and submodules of a real checkout."""
        root = Path(tempfile.mkdtemp(dir=self._scratch))
        self._write(path, root)
        return root / path.relative_to(self.top)

    def ignored(self, folder: Path) -> list[Path]:
        """The files on disk that git ignores, such as installed packages. No revision has them."""
        listed = self._run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", self._name(folder))
        ignored = {self.top / name for name in listed.split("\0") if name}
        tracked = IsolatedGit(self.top)(c=SETTINGS).ls_files("-z", "--", f":(literal){self._name(folder)}")
        return sorted(ignored - {self.top / name for name in tracked.split("\0")})

    def _write(self, path: Path, root: Path) -> None:
        entries = self._entries(path)
        with tempfile.TemporaryFile() as names:
            names.write(b"".join(os.fsencode(name) + b"\0" for name in entries))
            names.seek(0)
            self._run("checkout-index", f"--prefix={root}/", "-z", "--stdin", istream=names)
        for name, (mode, commit) in entries.items():
            if mode == SUBMODULE and os.path.lexists(self.top / name / ".git"):
                GitRevision(self.top / name, commit, self._scratch)._write(self.top / name, root / name)

    def _entries(self, path: Path) -> dict[str, tuple[str, str]]:
        """By name, the mode and id of each file."""
        listed = self._run("ls-files", "-z", "--stage", "--", self._name(path))
        entries = (line.split("\t", 1) for line in listed.split("\0") if line)
        return {name: (about.split()[0], about.split()[1]) for about, name in entries}

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.top))

    def _run(self, *arguments: str, **keywords: object) -> str:
        git = IsolatedGit(self.top)
        git.update_environment(GIT_INDEX_FILE=str(self._scratch / "index"), GIT_LITERAL_PATHSPECS="1")
        try:
            return str(git.execute(["git", *(f for each in SETTINGS for f in ("-c", each)), *arguments], **keywords))
        except GitCommandError as error:
            raise BadInput(f"{FLAG}: {self.top} at {self.commit} cannot be read ({_cause(error)}); fetch it") from None


def add_file(original: Path, copy: Path, root: Path) -> None:
    """Adds a file to a checkout at `root`, unless something is in its way. Nothing is written through a link."""
    above = [each for each in copy.parents if each.is_relative_to(root)]
    if os.path.lexists(copy) or any(each.is_symlink() or each.is_file() for each in above):
        return
    if original.is_symlink() or original.is_file():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, copy, follow_symlinks=False)


def _cause(error: GitCommandError) -> str:
    return " ".join(error.stderr.strip().removeprefix("stderr: ").strip("'").split())
