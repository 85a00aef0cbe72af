"""The user's repository, through git's plumbing, so that the working tree and the index are never written.

Unlike an archive's history, it follows the user's own settings: identity, signing, line endings and filters.
"""

import os
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from hyperagents.api.base import BadInput
from hyperagents.archive.history import AUTHOR, LINK, PLAIN, RUNNABLE
from hyperagents.archive.isolated_git import INHERITED_PREFIXES
from hyperagents.archive.tree import File

SUBMODULE = "160000"
INHERITED = (*INHERITED_PREFIXES, "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CEILING_", "GIT_CONFIG_", "GIT_TERMINAL_PROMPT")
SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",
    "core.safecrlf": "false",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "i18n.commitEncoding": "UTF-8",
    "log.showSignature": "false",
}
CONVERSIONS = ("filter", "working-tree-encoding", "ident")


class GitFailed(BadInput):
    pass


class Entry(NamedTuple):
    mode: str
    id: str


Listing = dict[str, Entry]
"""A commit's files, by their paths from the repository's top."""


class Repository:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise BadInput(f"--repo: there is no folder {folder}; name a clone of your repository")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(INHERITED)}
        self.top = self.given = folder.resolve()
        try:
            self.top = Path(self.text("rev-parse", "--show-toplevel")).resolve()
        except GitFailed as error:
            raise BadInput(f"--repo: {folder} is no git working tree ({error}); name a clone of yours") from None
        self.head = self.commit_of("HEAD")
        self.branch = self.text("symbolic-ref", "-q", "HEAD", may_say_no=True).removeprefix("refs/heads/")
        self._listings: dict[str | None, Listing] = {None: {}}

    def _run(
        self, arguments: Collection[str], stdin: bytes, env: Mapping[str, str]
    ) -> subprocess.CompletedProcess[bytes]:
        settings = [word for name, value in SETTINGS.items() for word in ("-c", f"{name}={value}")]
        command, environment = ["git", *settings, *arguments], self.environment | dict(env)
        return subprocess.run(command, cwd=self.top, env=environment, input=stdin, capture_output=True, check=False)

    def git(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}, may_say_no: bool = False) -> bytes:
        """With `may_say_no`, the exit code 1 is an answer, and no failure."""
        done = self._run(arguments, stdin, env)
        if done.returncode not in (0, int(may_say_no)):
            raise GitFailed(f"git {arguments[0]} failed: {' '.join(done.stderr.decode(errors='replace').split())}")
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}, may_say_no: bool = False) -> str:
        return os.fsdecode(self.git(*arguments, stdin=stdin, env=env, may_say_no=may_say_no)).removesuffix("\n")

    def succeeds(self, *arguments: str) -> bool:
        return self._run(arguments, b"", {}).returncode == 0

    def setting(self, *name: str) -> str:
        return self.text("config", "--get", *name, may_say_no=True)

    def commit_of(self, revision: str) -> str | None:
        return self.text("rev-parse", "-q", "--verify", f"{revision}^{{commit}}", may_say_no=True) or None

    def listing(self, commit: str | None) -> Listing:
        if commit not in self._listings:
            rows = (row.split("\t", 1) for row in self.text("ls-tree", "-r", "-z", str(commit)).split("\0") if row)
            self._listings[commit] = {path: Entry(*details.split()[::2]) for details, path in rows}
        return self._listings[commit]

    def files(self, entries: Listing) -> dict[str, File]:
        """As they are stored, but for a filter or an encoding, which is undone."""
        stream = self.git("cat-file", "--batch", stdin="".join(f"{each.id}\n" for each in entries.values()).encode())
        converted, found, position = self.conversions(entries), {}, 0
        for path, entry in entries.items():
            start = stream.index(b"\n", position) + 1
            if not (size := stream[position:start].split()[-1]).isdigit():
                raise GitFailed(f"the repository lacks the content of {path}; run `git fsck`")
            content, position = stream[start : start + int(size)], start + int(size) + 1
            if path in converted and entry.mode != LINK:
                content = self.git("cat-file", "--filters", f"--path={path}", entry.id)
            found[path] = File(content, entry.mode == RUNNABLE, entry.mode == LINK)
        return found

    def conversions(self, paths: Collection[str]) -> dict[str, dict[str, str]]:
        """For each path that git converts in more than its line endings, the attributes that say so."""
        words = self.text("check-attr", "-z", "--stdin", *CONVERSIONS, stdin=_listed(paths)).split("\0")[:-1]
        found: dict[str, dict[str, str]] = {}
        for path, name, value in zip(words[::3], words[1::3], words[2::3], strict=True):
            if value not in ("unspecified", "unset"):
                found.setdefault(path.removeprefix("./"), {})[name] = value
        return found

    def ignored(self, paths: Collection[str]) -> set[str]:
        found = self.text("check-ignore", "-z", "--stdin", "--no-index", stdin=_listed(paths), may_say_no=True)
        return {path.removeprefix("./") for path in found.split("\0") if path}

    def on_disk(self, path: str) -> File | None:
        if (place := self.top / path).is_symlink():
            return File(os.readlink(bytes(place)), is_link=True)
        return File(place.read_bytes()) if place.is_file() else None

    def ever_had(self, commit: str | None, folder: str) -> set[str]:
        """The files under the folder that were deleted on the way to this commit."""
        if not commit:
            return set()
        return set(self._changed_paths(commit, "--diff-filter=D", "--", f":(literal){folder}" if folder else "."))

    def paths_that_held(self, blobs: Collection[str]) -> list[str]:
        return self._changed_paths(self.head, *(f"--find-object={each}" for each in blobs), "--") if self.head else []

    def _changed_paths(self, commit: str, *filters: str) -> list[str]:
        listed = self.text("log", "--format=", "--name-only", "-z", "--no-renames", "--root", commit, *filters)
        return [path for path in listed.split("\0") if path]

    @property
    def is_shallow(self) -> bool:
        return self.text("rev-parse", "--is-shallow-repository") == "true"

    def blob_id(self, content: bytes) -> str:
        return self.text("hash-object", "--stdin", "--no-filters", stdin=content)

    def merged_text(self, theirs: bytes, base: bytes, ours: bytes) -> bytes | None:
        """None for a conflict, or for files that are not text."""
        with tempfile.TemporaryDirectory() as scratch:
            names = [os.path.join(scratch, str(number)) for number in range(3)]
            for name, content in zip(names, (theirs, base, ours), strict=True):
                Path(name).write_bytes(content)
            done = self._run(["merge-file", "-p", *names], b"", {})
        return None if done.returncode else done.stdout

    def entries(
        self, parent: str | None, changes: Mapping[str, File | None], *, write: bool
    ) -> dict[str, Entry | None]:
        """What `git add` would make of each changed file."""
        before, converted, made = self.listing(parent), self.conversions(changes), dict[str, Entry | None]()
        for path, file in changes.items():
            if not file:
                made[path] = None
                continue
            # `git add` leaves the CRLF in a file that was stored with it, and hash-object cannot know of that.
            is_stored_with_crlf = path in before and b"\r\n" in self.git("cat-file", "blob", before[path].id)
            is_raw = file.is_link or (is_stored_with_crlf and path not in converted)
            flags = ["--no-filters" if is_raw else f"--path={path}", *(["-w"] if write else [])]
            mode = LINK if file.is_link else RUNNABLE if file.executable else PLAIN
            made[path] = Entry(mode, self.text("hash-object", "--stdin", *flags, stdin=file.content))
        return made

    def commit(self, changes: Mapping[str, File | None], message: str) -> str:
        """A commit on top of HEAD, which no branch has yet."""
        before, made = self.listing(self.head), self.entries(self.head, changes, write=True)
        rows = [f"0 {before[path].id}\t{path}\0" for path, entry in made.items() if not entry]
        rows += [f"{entry.mode} {entry.id}\t{path}\0" for path, entry in made.items() if entry]
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            self.git("read-tree", self.head or "--empty", env=index)
            self.git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(rows)), env=index)
            tree = self.text("write-tree", "--missing-ok", env=index)  # a partial clone need not fetch anything
        # git drops a path that it finds unsafe with no more than a warning.
        if dropped := [path for path, entry in made.items() if self.listing(tree).get(path) != entry]:
            raise BadInput(f"git refuses the agent's file {dropped[0]!r}; ship another agent")
        flags = ["-p", self.head] if self.head else []
        flags += ["-S"] if self.setting("--type=bool", "commit.gpgSign") == "true" else []
        return self.text("commit-tree", *flags, tree, stdin=message.encode(), env=self._missing_identity())

    def _missing_identity(self) -> dict[str, str]:
        """CI seldom has one."""
        name, email = AUTHOR.removesuffix(">").split(" <")
        lacking = [role for role in ("AUTHOR", "COMMITTER") if not self.succeeds("var", f"GIT_{role}_IDENT")]
        return {f"GIT_{role}_{part}": value for role in lacking for part, value in (("NAME", name), ("EMAIL", email))}

    def create_branch(self, name: str, commit: str) -> None:
        """The empty old value makes git refuse a branch that has appeared meanwhile."""
        try:
            self.git("update-ref", "--no-deref", "-m", "hyperagents ship", f"refs/heads/{name}", commit, "")
        except GitFailed as error:
            raise BadInput(f"--branch: {name} cannot be made ({error}); name another") from None


def _listed(paths: Collection[str]) -> bytes:
    """The `./` keeps a name that begins with a colon from being read as a pattern."""
    return b"".join(os.fsencode(f"./{path}\0") for path in paths)
