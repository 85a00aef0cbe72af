"""File trees as plain values. A tree is the only form in which files cross a trust boundary."""

import hashlib
import os
import re
import stat
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hyperagents.archive.links import resolved, stray_link

MOST_FILES = 10_000
MOST_BYTES = 64 * 2**20
LONGEST_PATH = 1024
DEEPEST_PATH = 64
# Never part of an agent: history comes from the worker, and bytecode could hide code from a reader of the diff.
LEFT_OUT_NAMES = (".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv")
LEFT_OUT_SUFFIXES = (".pyc", ".pyo")
# Such files hold keys: .env, .env.local, .envrc, production.env. Their templates, such as .env.example, do not.
ENV_FILE = re.compile(r"\.(env|envrc|direnv|flaskenv)([-_.~].*)?|.*\.env", re.IGNORECASE)
ENV_TEMPLATE = re.compile(r"\b(example|sample|template|dist)\b", re.IGNORECASE)
# Enough to tell where the bulk of a folder lies, without walking a whole home folder.
MOST_FILES_MEASURED = 20 * MOST_FILES


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False
    is_link: bool = False
    """If so, `content` is the link's target."""


Tree = dict[str, File]


class BadTree(Exception):
    pass


def text_files(files: Mapping[str, str]) -> Tree:
    return {path: File(text.encode(errors="replace")) for path, text in files.items()}


def digest_of(tree: Mapping[str, File]) -> str:
    digest = hashlib.sha256()
    for path, file in sorted(tree.items()):
        digest.update(f"{path}\0{file.executable:d}{file.is_link:d}".encode() + hashlib.sha256(file.content).digest())
    return digest.hexdigest()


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
    links = links_of(tree)
    for path, target in links.items():
        if not (0 < len(target) <= LONGEST_PATH and target.isprintable()) or "\\" in target:
            raise BadTree(f"{path!r} is a link to {target[:200]!r}, which is not an allowed file name")
    if stray := stray_link(links):
        raise BadTree(stray)


def links_of(tree: Mapping[str, File]) -> dict[str, str]:
    return {path: os.fsdecode(file.content) for path, file in tree.items() if file.is_link}


def file_at(tree: Mapping[str, File], path: str) -> File | None:
    """The file at this path, after following links."""
    return tree.get(resolved(path, links_of(tree)) or "")


def is_left_out(name: str) -> bool:
    """Whether a file or folder of this name stays on the user's machine."""
    return holds_keys(name) or name in LEFT_OUT_NAMES or name.endswith(LEFT_OUT_SUFFIXES)


def entries_to_upload(folder: Path) -> Iterator[Path]:
    """Lists a folder recursively. Links are followed, except broken ones and those to a folder above them."""
    for path in sorted(folder.iterdir()):
        if not is_left_out(path.name) and os.path.exists(path) and not leads_back(path):
            yield path
            yield from entries_to_upload(path) if path.is_dir() else ()


def leads_back(path: Path) -> bool:
    """Whether the path is a link to a folder above it, which would make a walk loop for ever."""
    return path.is_symlink() and any(each.resolve().is_relative_to(path.resolve()) for each in path.absolute().parents)


def holds_keys(name: str) -> bool:
    return bool(ENV_FILE.fullmatch(name)) and not ENV_TEMPLATE.search(name)


def read_tree(root: Path, *, keep_links: bool = False) -> Tree:
    """Reads one of our own folders. For a user's folder, `inputs.privacy.selection` decides which files are read."""
    return read_files(root, dict(islice(_files_under(root), MOST_FILES_MEASURED)), keep_links=keep_links)


def read_files(root: Path, found: Mapping[str, os.stat_result], *, keep_links: bool = False) -> Tree:
    sizes = {path: info.st_size for path, info in found.items()}
    over = f"it is over the limit of {MOST_FILES:,} files or {MOST_BYTES >> 20} MiB"
    if sum(sizes.values()) > MOST_BYTES:
        raise BadTree(f"{over}: {name_largest(sizes)}")
    if len(found) > MOST_FILES:
        fullest = _by_top_folder(dict.fromkeys(found, 1)).most_common(3)
        raise BadTree(f"{over}: " + ", ".join(f"{folder!r} has {count:,} files" for folder, count in fullest))
    tree: Tree = {}
    for path, info in found.items():
        if stat.S_ISREG(info.st_mode):
            tree[path] = File((root / path).read_bytes(), bool(info.st_mode & stat.S_IXUSR))
        elif stat.S_ISLNK(info.st_mode) and keep_links:
            tree[path] = File(os.readlink(bytes(root / path)), is_link=True)
        else:
            raise BadTree(f"{path!r} is {'a link' if stat.S_ISLNK(info.st_mode) else 'a pipe or a device'}, not a file")
    check_tree(tree)
    return tree


def _files_under(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Links count as files, and are not followed."""
    for folder, folders, files in os.walk(root):
        for names in (folders, files):
            names[:] = [name for name in names if not is_left_out(name)]
        for path in (Path(folder, name) for name in folders + files):
            if not stat.S_ISDIR((info := path.lstat()).st_mode):
                yield path.relative_to(root).as_posix(), info


def name_largest(sizes: Mapping[str, int]) -> str:
    """Lists, for a message, the files and top-level folders that take the most bytes."""
    entries = Counter(sizes) + _by_top_folder(sizes)
    del entries["./"]
    return ", ".join(f"{path!r} takes {size / 2**20:,.1f} MiB" for path, size in entries.most_common(4))


def _by_top_folder(amounts: Mapping[str, int]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for path, amount in amounts.items():
        top, is_nested, _ = path.partition("/")
        totals[f"{top}/" if is_nested else "./"] += amount
    return totals


def write_tree(tree: Mapping[str, File], root: Path) -> None:
    check_tree(tree)
    for relative, file in tree.items():
        path = root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        if not file.is_link:
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)
    for relative, target in links_of(tree).items():  # links come last, so that nothing is written through one
        (root / relative).symlink_to(target)


def without_style(content: bytes) -> bytes:
    """Without the line endings, byte order mark and last newline, which `ship` keeps as the repository has them."""
    return content if b"\0" in content else content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n").removesuffix(b"\n")
