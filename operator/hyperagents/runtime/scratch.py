"""Temporary folders that are cleaned up even after a kill.

Each folder is locked while its process lives. A later process removes the folders that are not locked.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

MARK = ".hyperagents-scratch"
# `pymp-` starts the name of the folder that multiprocessing makes for its sockets.
PREFIXES = ("hyperagents-", "pymp-")
FULL_BELOW_BYTES = 8 * 2**20


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    remove_abandoned()
    require_room(Path(tempfile.gettempdir()))
    with tempfile.TemporaryDirectory(prefix=PREFIXES[0], ignore_cleanup_errors=True) as folder, held(Path(folder)):
        yield Path(folder)


def held(folder: Path) -> IO[bytes]:
    """Locks the folder. It counts as abandoned once the returned file is closed."""
    lock = (folder / f"{MARK}-new").open("wb")
    fcntl.flock(lock, fcntl.LOCK_EX)
    os.rename(lock.name, folder / MARK)  # only now, so that nobody finds it unlocked
    return lock


def remove_abandoned() -> None:
    for folder in (each for prefix in PREFIXES for each in Path(tempfile.gettempdir()).glob(f"{prefix}*")):
        with contextlib.suppress(OSError):  # it is in use, or is not one of these
            if folder.is_symlink() or folder.stat().st_uid != os.getuid():
                continue
            with (folder / MARK).open("r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(folder)


def _remove(folder: Path) -> None:
    for parent, folders, _ in os.walk(folder):  # agent code may have made some read-only
        for path in (Path(parent, name) for name in folders):
            if not path.is_symlink():
                path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def require_room(folder: Path) -> None:
    if shutil.disk_usage(folder).free < FULL_BELOW_BYTES:
        raise OSError(no_room(folder))


def lack_of_room(error: BaseException, folder: Path) -> str | None:
    """A message about a full disk, if that explains the error. Git and other programs give no error code for it."""
    is_said = any(words in str(error) for words in ("No space left on device", "Disk quota exceeded"))
    return no_room(folder) if is_said or shutil.disk_usage(folder).free < FULL_BELOW_BYTES else None


def no_room(folder: Path) -> str:
    return f"there is too little room in {folder}; free some, or set TMPDIR to a larger folder, and start again"
