"""Unpacks zip and tar files, whatever is in them, into a new folder and nowhere else."""

import io
import os
import stat
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

MOST_BYTES = 8 * 2**30
MOST_FILES = 1_000_000
LONGEST_LINK = 4096
Member = tuple[str, int, IO[bytes]]
"""A name, a mode and the content, which for a link is its target."""


class Unreadable(Exception):
    pass


def unpack(members: Iterable[Member], target: Path, name: str, *, keep_links: bool) -> None:
    """Links are made last, after all files and folders, so that nothing is written through a link."""
    size, links, top = 0, dict[Path, bytes](), target.resolve()
    for number, (member, mode, content) in enumerate(members):
        if stat.S_ISLNK(mode) and not keep_links:
            continue
        file = Path(os.path.normpath(top / member))
        if top not in file.parents or number >= MOST_FILES:
            raise Unreadable(f"{name} has {member!r}, which leads out of it or is past {MOST_FILES:,} files")
        file.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(mode):
            links[file] = content.read(LONGEST_LINK)
        else:
            size += copy(content, file, size)
            file.chmod(0o755 if mode & stat.S_IXUSR else 0o644)
    for file, leads_to in links.items():
        try:
            file.symlink_to(os.fsdecode(leads_to))
        except (OSError, ValueError):
            link = str(file.relative_to(top))
            raise Unreadable(f"{name} has a link {link!r} that is also a file or folder, or is damaged") from None


def members_of(path: Path) -> Iterator[Member]:
    if path.name.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as packed:
            refuse_oversize(sum(member.file_size for member in packed.infolist()))
            for entry in packed.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.external_attr >> 16, packed.open(entry)
    else:
        with tarfile.open(path) as tar:
            yield from tar_members(tar)


def tar_members(tar: tarfile.TarFile) -> Iterator[Member]:
    for member in tar:
        if member.issym():
            yield member.name, stat.S_IFLNK, io.BytesIO(os.fsencode(member.linkname))
        elif member.isfile() or member.islnk():
            try:
                file = tar.extractfile(member)  # for a hard link, the member that it names
            except (KeyError, RecursionError):
                raise Unreadable(f"{member.name!r} is a hard link to a file that is not packed with it") from None
            if file:
                yield member.name, stat.S_IMODE(member.mode), file


def copy(content: IO[bytes], path: Path, already: int) -> int:
    with path.open("wb") as file:
        while block := content.read(2**20):
            refuse_oversize(already + file.tell() + len(block))
            file.write(block)
        return file.tell()


def refuse_oversize(size: int) -> None:
    if size > MOST_BYTES:
        raise Unreadable(f"it is over the limit of {MOST_BYTES >> 30} GiB; give a smaller part")
