"""The embedded engine's folder of unpacked images, which all runs on this machine share.

Each entry has a lock file. Using the entry takes a shared lock, and making or removing it takes an exclusive one.
"""

import asyncio
import contextlib
import fcntl
import json
import math
import os
import secrets
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked, Reason
from hyperagents.sandbox.guest.server import wipe
from hyperagents.sandbox.images import lookup, portable_python
from hyperagents.sandbox.images.lookup import ImageError, tool

LIMIT_VARIABLE, DEFAULT_GIB = "HYPERAGENTS_CACHE_GIB", 50
PULL_SECONDS = 3600
WAIT_SECONDS = 0.2
SIZE = "size"
"""This file is written last, so it marks an entry as complete. Its modification time is the entry's last use."""


@dataclass(frozen=True)
class Unpacked:
    rootfs: Path
    variables: dict[str, str]
    workdir: str


def most_bytes() -> int:
    given = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_GIB)
    with contextlib.suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return int(float(given) * 2**30)
    raise BadInput(f"{LIMIT_VARIABLE} is {given!r:.40}; set it to a number of GiB, such as {DEFAULT_GIB}")


def require_usable() -> None:
    """Checks the cache's settings first, so that a mistake in them is not blamed on each image in turn."""
    try:
        most_bytes()
        tempfile.TemporaryFile(dir=_folder("images")).close()
    except BadInput as error:
        raise Blocked(Reason.SANDBOX_UNFIT, str(error)) from None
    except OSError as error:
        problem = f"images cannot be kept in {lookup.cache_folder()} ({error.strerror})"
        raise Blocked(Reason.SANDBOX_UNFIT, f"{problem}; set {lookup.CACHE_VARIABLE} to a folder of yours") from None


@contextlib.asynccontextmanager
async def unpacked(image: str) -> AsyncIterator[Unpacked]:
    """The image must be named by digest. Raises ImageError."""
    digest = lookup.digest_in(image)
    assert digest
    async with _entry(digest.replace(":", "-"), lambda folder: _pull(image, digest, folder)) as folder:
        config = json.loads((folder / "config.json").read_bytes()).get("config") or {}
        variables = dict(entry.partition("=")[::2] for entry in config.get("Env") or ())
        yield Unpacked(folder / "bundle/rootfs", variables, config.get("WorkingDir") or "/")


@contextlib.asynccontextmanager
async def python() -> AsyncIterator[Path]:
    async def make(folder: Path) -> None:
        await asyncio.to_thread(portable_python.write, folder / "home")

    async with _entry(f"python-{portable_python.identity()}", make) as folder:
        yield folder / "home"


@contextlib.contextmanager
def writable_layer() -> Iterator[Path]:
    """Yields an empty folder on the images' disk. Also removes the layers that killed workers left behind."""
    layers = _folder("layers")
    for left in (path for path in layers.iterdir() if path.is_dir()):
        if _remove_if_unused(left):
            left.with_suffix(".lock").unlink(missing_ok=True)
    folder = layers / secrets.token_hex(8)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        folder.mkdir()
        try:
            yield folder
        finally:
            _remove(folder)
            folder.with_suffix(".lock").unlink()


def _folder(name: str) -> Path:
    """Closed to other users, since an image may hold programs that run as their owner."""
    (folder := lookup.cache_folder() / name).mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@contextlib.asynccontextmanager
async def _entry(name: str, make: Callable[[Path], Awaitable[None]]) -> AsyncIterator[Path]:
    folder = _folder("images") / name
    with folder.with_suffix(".lock").open("w") as lock:
        while not (_take(lock, fcntl.LOCK_SH) and (folder / SIZE).exists()):
            fcntl.flock(lock, fcntl.LOCK_UN)
            if not _take(lock, fcntl.LOCK_EX):
                await asyncio.sleep(WAIT_SECONDS)
            elif not (folder / SIZE).exists():
                await _make(folder, make)
        (folder / SIZE).touch()
        await asyncio.to_thread(_trim, folder.parent)
        yield folder


async def _make(folder: Path, make: Callable[[Path], Awaitable[None]]) -> None:
    await asyncio.to_thread(_remove, folder)
    folder.mkdir()
    try:
        await make(folder)
    except ImageError:
        await asyncio.to_thread(_remove, folder)
        raise
    (folder / "partial").write_text(str(await asyncio.to_thread(_size, folder)))
    (folder / "partial").replace(folder / SIZE)


async def _pull(image: str, digest: str, folder: Path) -> None:
    source, layout = lookup.address(image), folder / "layout"
    if not source.startswith("docker://") and await lookup.digest_of(image) != digest:
        raise ImageError("it has changed since the run began; put the old image back, or start a new run")
    flags = ["--quiet", "--retry-times", "3", "--remove-signatures", *lookup.without_tls(image, "--src-tls-verify")]
    await tool(["skopeo", "copy", *flags, source, f"oci:{layout}:image"], PULL_SECONDS)
    (folder / "config.json").write_bytes(await tool(["skopeo", "inspect", "--config", f"oci:{layout}:image"], 60))
    await tool(["umoci", "unpack", "--rootless", "--image", f"{layout}:image", str(folder / "bundle")], PULL_SECONDS)
    await asyncio.to_thread(_remove, layout)


def _trim(cache: Path) -> None:
    """Removes the least recently used entries. Entries in use stay, even if the cache exceeds its limit."""
    found = []
    for file in cache.glob(f"*/{SIZE}"):
        with contextlib.suppress(FileNotFoundError):
            found.append((file.stat().st_mtime, int(file.read_text()), file.parent))
    excess = sum(size for _, size, _ in found) - most_bytes()
    for _, size, folder in sorted(found):
        if excess > 0 and _remove_if_unused(folder):
            excess -= size


def _take(lock: IO[str], how: int) -> bool:
    try:
        fcntl.flock(lock, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _remove_if_unused(folder: Path) -> bool:
    with folder.with_suffix(".lock").open("w") as lock:
        if is_unused := _take(lock, fcntl.LOCK_EX):
            _remove(folder)
    return is_unused


def _remove(folder: Path) -> None:
    (folder / SIZE).unlink(missing_ok=True)
    wipe(str(folder))
    with contextlib.suppress(FileNotFoundError):
        folder.rmdir()


def _size(folder: Path) -> int:
    paths = (os.path.join(top, name) for top, folders, files in os.walk(folder) for name in folders + files)
    return sum(os.lstat(path).st_blocks * 512 for path in paths)
