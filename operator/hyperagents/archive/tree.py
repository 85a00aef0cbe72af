"""File trees as plain values. A tree is the only form in which files cross a trust boundary."""

import os
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

MOST_FILES = 10_000
MOST_BYTES = 64 * 2**20
LONGEST_PATH = 1024
DEEPEST_PATH = 64
# Never part of an agent: history comes from the worker, and bytecode could hide code from a reader of the diff.
LEFT_OUT_NAMES = (".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv")
LEFT_OUT_SUFFIXES = (".pyc", ".pyo")


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False


Tree = dict[str, File]


class BadTree(Exception):
    pass


def text_files(files: Mapping[str, str]) -> Tree:
    return {path: File(text.encode(errors="replace")) for path, text in files.items()}


def check_path(path: str) -> None:
    """Refuses what could leave a folder, pose as git's own files on any file system, or garble a terminal."""
    parts = path.split("/")
    if len(path) > LONGEST_PATH or len(parts) > DEEPEST_PATH:
        raise BadTree(f"{path[:80]!r} is over the limit of {LONGEST_PATH} characters or {DEEPEST_PATH} levels")
    for part in parts:
        like_git = part.lower().split(":")[0].rstrip(". ") in (".git", "git~1")
        if part in ("", ".", "..") or like_git or "\\" in part or not part.isprintable() or len(part.encode()) > 255:
            raise BadTree(f"{path[:200]!r} is not an allowed file name")


def check_tree(tree: Mapping[str, File]) -> None:
    for path in tree:
        check_path(path)
    if clash := {str(folder) for path in tree for folder in Path(path).parents} & tree.keys():
        raise BadTree(f"{min(clash)!r} is both a file and a folder")


def read_tree(root: Path, left_out: Collection[Path] = ()) -> Tree:
    tree: Tree = {}
    size = 0
    for folder, folders, files in os.walk(root):
        for names in (folders, files):
            names[:] = [name for name in names if name not in LEFT_OUT_NAMES and Path(folder, name) not in left_out]
        for name in folders + [name for name in files if not name.endswith(LEFT_OUT_SUFFIXES)]:
            path = Path(folder, name)
            info, relative = path.lstat(), path.relative_to(root).as_posix()
            if stat.S_ISDIR(info.st_mode):
                continue
            if not stat.S_ISREG(info.st_mode):
                raise BadTree(f"{relative!r} is a link or a device; only plain files are allowed")
            size += info.st_size
            if size > MOST_BYTES or len(tree) >= MOST_FILES:
                raise BadTree(f"it is over the limit of {MOST_FILES:,} files or {MOST_BYTES >> 20} MiB")
            tree[relative] = File(path.read_bytes(), bool(info.st_mode & stat.S_IXUSR))
    check_tree(tree)
    return tree


def write_tree(tree: Mapping[str, File], root: Path) -> None:
    check_tree(tree)
    for relative, file in tree.items():
        path = root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        path.chmod(0o755 if file.executable else 0o644)
