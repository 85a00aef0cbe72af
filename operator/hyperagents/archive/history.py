"""The archive's git history: a commit for each agent, stored as a bundle of what it adds to its parent.

Commits are made from trees in memory, so no file of an agent's is ever read as git configuration.
"""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from git import GitCommandError

from hyperagents.archive import layout
from hyperagents.archive.isolated_git import IsolatedGit
from hyperagents.archive.packs import joined_pack
from hyperagents.archive.store import Damaged, Store, require, several
from hyperagents.archive.tree import BadTree, File, Tree

AUTHOR = "HyperAgents <agents@hyperagents.invalid>"
BRANCH = "refs/heads/main"
PLAIN, RUNNABLE, LINK = "100644", "100755", "120000"
# The user's own settings (hooks, filters, signing) must not shape an archive.
NEUTRAL = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}


class History:
    def __init__(self, folder: Path, *, bare: bool = True) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._git_dir = folder if bare else folder / ".git"
        self.git = IsolatedGit(folder)
        self.git.update_environment(**NEUTRAL)
        self.git.init(bare=bare, template="", initial_branch="main")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.git.clear_cache()  # ends the `git cat-file` that reads objects

    async def load(self, store: Store, commits: Sequence[str]) -> None:
        """Each commit's parent must come before it."""
        await self.load_bundles(store, [layout.bundle(commit) for commit in commits])

    async def load_bundles(self, store: Store, keys: Sequence[str], *, only_to_read: bool = False) -> None:
        bundles = await several(require(store, key) for key in keys)
        for number, (key, bundle) in enumerate(zip(keys, bundles, strict=True)):
            # The first may be large, so it stays packed. The others go one by one only to find a damaged one.
            if number == 1 and self._unpack_together(bundles[1:], only_to_read):
                return
            with tempfile.NamedTemporaryFile() as file:
                file.write(bundle)
                file.flush()
                try:
                    self.git.bundle("unbundle", file.name)
                except GitCommandError:
                    raise Damaged(key) from None

    def _unpack_together(self, bundles: Sequence[bytes], only_to_read: bool) -> bool:
        """Runs git once, however long the lineage is. False if a bundle is damaged."""
        if not (pack := joined_pack(bundles)):
            return False
        with tempfile.TemporaryFile() as stream:
            stream.write(pack)
            if only_to_read:
                # Far quicker than a file for each object. But an edit that undoes another puts an object into the
                # pack twice, which git may refuse, now or when it writes.
                with suppress(GitCommandError):
                    stream.seek(0)
                    self.git.index_pack("--stdin", "--fix-thin", istream=stream)
                    return True
            stream.seek(0)
            try:
                self.git.unpack_objects("-q", istream=stream)
            except GitCommandError:
                return False
        return True

    async def save(self, store: Store, commit: str, parent: str | None) -> None:
        """The patch is what the last commit changed. One before it may have given the parent another editor."""
        self.git.update_ref(BRANCH, commit)
        if parent:
            await store.put(layout.patch(commit), self.diff(f"{commit}^", commit))
        bundle = self._bytes("bundle", "create", "-", BRANCH, *([f"^{parent}"] if parent else []))
        await store.put(layout.bundle(commit), bundle)

    def commit(self, tree: Mapping[str, File], parent: str | None, message: str, *, at: int | None = None) -> str:
        def data(content: bytes) -> bytes:
            return b"data %d\n%b\n" % (len(content), content)

        with tempfile.TemporaryFile() as stream:
            stream.write(f"commit {BRANCH}\ncommitter {AUTHOR} {at or int(time.time())} +0000\n".encode())
            stream.write(data(message.encode()) + (f"from {parent}\n".encode() if parent else b"") + b"deleteall\n")
            for path, file in sorted(tree.items()):
                quoted = path.replace('"', '\\"')
                mode = LINK if file.is_link else RUNNABLE if file.executable else PLAIN
                stream.write(f'M {mode} inline "{quoted}"\n'.encode())
                stream.write(data(file.content))
            stream.seek(0)
            self.git.fast_import("--quiet", "--force", istream=stream)
        try:
            self.git.fsck("--strict", "--no-dangling")
        except GitCommandError as error:
            raise BadTree(f"git refuses it: {error.stderr.strip()}") from None
        return str(self.git.rev_parse(BRANCH))

    def tree(self, commit: str) -> Tree:
        tree: Tree = {}
        for line in filter(None, self._bytes("ls-tree", "-r", "-z", commit).split(b"\0")):
            details, path = line.decode().split("\t", 1)
            mode, _, blob = details.split()
            tree[path] = File(self.git.get_object_data(blob)[3], mode == RUNNABLE, mode == LINK)
        return tree

    def time_of(self, commit: str) -> int:
        return int(self.git.show("--no-patch", "--format=%ct", commit))

    def tree_id(self, commit: str) -> str:
        return str(self.git.rev_parse(f"{commit}^{{tree}}"))

    def diff(self, before: str, after: str) -> bytes:
        return self._bytes("diff", "--binary", "--no-ext-diff", "--no-textconv", before, after)

    def git_folder(self, commit: str) -> Tree:
        """The files of a `.git` folder that has this commit checked out, with its history."""
        self.git.update_ref(BRANCH, commit)
        self.git.read_tree(commit)
        self.git.repack("-adq")
        root = self._git_dir
        paths = [root / "HEAD", root / "index", root / BRANCH, *root.glob("objects/pack/*")]
        files = {path.relative_to(root).as_posix(): File(path.read_bytes()) for path in paths}
        return files | {"config": File(b"[user]\n\tname = agent\n\temail = agent@hyperagents.invalid\n")}

    def _bytes(self, *arguments: str) -> bytes:
        output = self.git.execute(["git", *arguments], stdout_as_string=False, strip_newline_in_stdout=False)
        return bytes(output)


async def load_tree(store: Store, lineage: Sequence[str]) -> Tree:
    """The files of the last of these commits."""
    with tempfile.TemporaryDirectory() as folder, History(Path(folder)) as history:
        await history.load(store, lineage)
        return history.tree(lineage[-1])
