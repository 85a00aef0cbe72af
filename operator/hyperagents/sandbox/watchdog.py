"""Measures what agent code uses, for the sandbox server beside it. Standard library of Python 3.9 only.

The platform's own limits would evict the whole Pod, or starve its worker. These are met first, and cost only a task.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import time
from collections.abc import Iterator

LOOK_SECONDS = 0.25
WALK_SECONDS = 10
IPC_REMOVE = 0
GVISOR_USAGE = "/sys/fs/cgroup/memory/memory.usage_in_bytes"


class Watchdog:
    def __init__(self, folders: list[str], limits: dict[str, int | None], is_init: bool) -> None:
        self.folders, self.limits, self.is_init = folders, limits, is_init
        self.walked_at, self.free_then = 0.0, 0
        self.began, self.last_free, self.taken = time.time(), 0, 0

    def overrun(self) -> str | None:
        """The limit that has been passed, if one has. Only PID 1 can tell which processes are the sandbox's."""
        processes = [name for name in os.listdir("/proc") if name.isdigit()] if self.is_init else []
        most, memory, disk = (self.limits[name] for name in ("processes", "memory", "disk"))
        if most and len(processes) > most:
            return f"{most} processes"
        if memory and all(figure > memory for figure in _memory_figures(processes)):
            return f"{memory >> 20} MiB of memory"
        if disk and self._may_have_grown(disk // 20) and sum(map(_disk, self.folders)) > disk:
            return f"{disk >> 20} MiB of disk"
        if (layer := self.limits.get("layer")) and self._layer_may_have_grown(layer // 4):
            return f"{layer >> 20} MiB of disk" if _written_since(self.began) > layer else None
        return None

    def _layer_may_have_grown(self, by: int) -> bool:
        """An image has too many files for a walk now and then. Space that others free must hide no growth."""
        free = (found := os.statvfs("/")).f_bfree * found.f_frsize
        self.taken, self.last_free = self.taken + max(0, self.last_free - free), free
        if self.taken < by:
            return False
        self.taken = 0
        return True

    def _may_have_grown(self, by: int) -> bool:
        """Free space is cheap to read, but others change it too."""
        free = sum(each.f_bfree * each.f_frsize for each in map(os.statvfs, filter(os.path.isdir, self.folders)))
        self.free_then = max(self.free_then, free)
        if self.free_then - free < by and time.monotonic() - self.walked_at < WALK_SECONDS:
            return False
        self.walked_at, self.free_then = time.monotonic(), free
        return True


def _memory_figures(processes: list[str]) -> Iterator[int]:
    """Each may be too high, so memory is over a limit only if all are. The first is the cheapest."""

    def total(file: str, *fields: str) -> int:
        kibibytes = 0
        for pid in processes:
            with contextlib.suppress(OSError), open(f"/proc/{pid}/{file}", errors="replace") as figures:
                kibibytes += sum(int(line.split()[1]) for line in figures if line.startswith(fields))
        return kibibytes << 10

    yield total("status", "VmRSS:")
    if os.path.exists("/proc/self/smaps_rollup"):
        yield total("smaps_rollup", "Pss_Anon:", "Pss_Shmem:")
        return
    # gVisor has no exact figure. One counts cached files, and the other the pages that forks share, for each of them.
    with contextlib.suppress(OSError), open(GVISOR_USAGE) as usage:
        yield int(usage.read())
    yield total("smaps", "Anonymous:")


def _disk(top: str) -> int:
    used, pending = 0, [top]
    while pending:
        with contextlib.suppress(OSError):
            if not os.access(folder := pending.pop(), os.R_OK | os.X_OK):
                os.chmod(folder, 0o700)
            for entry in list(os.scandir(folder)):
                with contextlib.suppress(OSError):
                    used += entry.stat(follow_symlinks=False).st_blocks * 512
                    if entry.is_dir(follow_symlinks=False) and not os.path.ismount(entry.path):
                        pending.append(entry.path)
    return used


def _written_since(moment: float) -> int:
    """The size of a container's writable layer. No process can set a file's time of change back."""
    used, pending = 0, ["/"]
    while pending:
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(pending.pop())):
                with contextlib.suppress(OSError):
                    info = entry.stat(follow_symlinks=False)
                    used += info.st_blocks * 512 if info.st_ctime >= moment else 0
                    if entry.is_dir(follow_symlinks=False) and not os.path.ismount(entry.path):
                        pending.append(entry.path)
    return used


def remove_shared_memory() -> None:
    """System V objects outlive their processes, and are in no folder. Call it only in a namespace of your own."""
    for kind, arguments in (("shm", (IPC_REMOVE, None)), ("msg", (IPC_REMOVE, None)), ("sem", (0, IPC_REMOVE))):
        with contextlib.suppress(OSError), open(f"/proc/sysvipc/{kind}") as table:
            for line in list(table)[1:]:
                getattr(ctypes.CDLL(None), f"{kind}ctl")(int(line.split()[1]), *arguments)
