"""Gives a Job's sandbox the run's mounts."""

import asyncio
import fcntl
import os
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path

from hyperagents.api.run import PreparedMount
from hyperagents.archive import layout
from hyperagents.archive.parts import PartsReader
from hyperagents.archive.store import Damaged, Store
from hyperagents.inputs.unpacking import Unreadable, tar_members, unpack
from hyperagents.runtime.settings import MOUNTS
from hyperagents.sandbox.host.containers import ContainerHost
from hyperagents.sandbox.host.shared import SandboxHost


async def provide(
    store: Store, mounts: Sequence[PreparedMount], host: SandboxHost | ContainerHost, unpacked: Path | None
) -> None:
    """`unpacked` is a folder that the run's workers share. A Pod has none, but a volume for each mount."""
    for mount in mounts:
        folder = Path(MOUNTS, mount.name)
        if mount.digest and unpacked:
            await _unpack_once(store, mount.digest, folder := unpacked / mount.digest)
        elif mount.digest:
            await _unpack(store, mount.digest, folder)
        host.show(mount.name, folder, mount.file)


async def _unpack_once(store: Store, digest: str, folder: Path) -> None:
    with folder.with_suffix(".lock").open("w") as lock:
        await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)  # a stopped worker's
            partial.mkdir()
            await _unpack(store, digest, partial)
            partial.rename(folder)


async def _unpack(store: Store, digest: str, folder: Path) -> None:
    """Works part by part, so that the disk never holds two copies."""
    parts = PartsReader(store, layout.mount, digest)

    def is_unpacked() -> bool:
        try:
            with tarfile.open(fileobj=parts, mode="r|", bufsize=2**16) as tar:
                unpack(tar_members(tar), folder, "the mount", keep_links=True)
        except (tarfile.TarError, Unreadable):
            return False
        return parts.is_whole()

    mask = os.umask(0o022)  # the sandbox has another user
    try:
        if not await asyncio.to_thread(is_unpacked):
            raise Damaged(layout.mount(digest, 0).rpartition("/")[0])
    finally:
        os.umask(mask)
