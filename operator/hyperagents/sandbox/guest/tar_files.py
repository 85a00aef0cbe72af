"""Packs and unpacks files in a task's container, for the sandbox server beside it. Standard library only."""

from __future__ import annotations

import contextlib
import io
import os
import shutil
import tarfile
from fnmatch import fnmatchcase

MOST_MEMBERS = 100_000
# Limits the unpacked size, so that highly compressed files cannot fill the verifier's disk.
MOST_GROWTH = 32
# To look up an owner's name, libc would load what the container's nsswitch.conf names, which agent code can write.
vars(tarfile).update(pwd=None, grp=None)


def pack(paths: list[str], exclude: list[str], most_bytes: int) -> bytes:
    """Links that lead out of these paths are left out, since in another container they could lead to its tests."""
    packed, members, size, tops = io.BytesIO(), 0, 0, tuple(f"{os.path.normpath(path)}/" for path in paths)

    def admitted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        nonlocal members, size
        if any(fnmatchcase(f"/{member.name}", f"*/{pattern.strip('/')}") for pattern in exclude):
            return None
        members, size = members + 1, size + member.size
        if members > MOST_MEMBERS or size > MOST_GROWTH * most_bytes or packed.tell() > most_bytes:
            raise ValueError(over)
        if member.issym():
            member.linkname = os.path.realpath(f"/{member.name}")
        is_stray = member.issym() and not f"{member.linkname}/".startswith(tops)
        return None if member.isdev() or is_stray else member

    over = f"they are over the limit of {MOST_MEMBERS:,} files, or {most_bytes >> 20} MiB when packed"
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3) as tar:
        for path in filter(os.path.lexists, paths):
            tar.add(path, os.path.normpath(path).lstrip("/"), filter=admitted)
    if packed.tell() > most_bytes:
        raise ValueError(over)
    return packed.getvalue()


def unpack(packed: bytes, folder: str) -> None:
    """Links come last, so that nothing is written through one that the tar file itself brought."""
    try:
        with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
            links: set[str] = set()
            for member in sorted(tar, key=tarfile.TarInfo.issym):
                path = os.path.normpath(os.path.join(folder, member.name))
                if ".." in member.name.split("/") or any(path.startswith(f"{link}/") for link in links):
                    raise ValueError(f"{member.name!r} leads out of its folder")
                _write(tar, member, path)
                links.update([path] if member.issym() else [])
    except (tarfile.TarError, EOFError, KeyError) as error:
        raise ValueError(f"it is not a whole tar file: {error}") from None


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> None:
    os.makedirs(path if member.isdir() else os.path.dirname(path), exist_ok=True)
    if member.isdir():
        return
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    if member.issym():
        os.symlink(member.linkname, path)
    elif content := tar.extractfile(member):
        with open(path, "xb") as file:
            shutil.copyfileobj(content, file)
        os.chmod(path, member.mode & 0o777)
