"""Measures what agent code uses, for the sandbox server beside it. Standard library of Python 3.9 only.

Exceeding the platform's own limits would evict the whole Pod, or starve its worker. The watchdog's limits are reached
first, and cost only one task.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import time
from collections.abc import Collection, Iterator

LOOK_SECONDS = 0.25
WALK_SECONDS = 10
IPC_REMOVE = 0
CGROUP = "/sys/fs/cgroup"
GVISOR_USAGE = f"{CGROUP}/memory/memory.usage_in_bytes"
# For cgroup v2 and v1: the file with the limit, and the fields of memory.stat beside it that the kernel cannot reclaim.
# The lists of anonymous pages include shared memory and tmpfs, and leave out the page cache.
CGROUP_MEMORY = {
    "memory.max": (
        *("active_anon", "inactive_anon", "unevictable"),
        *("slab_unreclaimable", "kernel_stack", "pagetables", "percpu", "sock"),
    ),
    "memory/memory.limit_in_bytes": ("total_active_anon", "total_inactive_anon", "total_unevictable"),
}
MARGIN_SHARE, MOST_MARGIN_BYTES = 1 / 16, 256 * 2**20
# The cgroup is checked again before a process that fills memory this fast could reach the limit.
FILL_BYTES_PER_SECOND, LEAST_LOOK_SECONDS = 4 * 2**30, 0.005
DYING_SECONDS = 10


class Watchdog:
    def __init__(self, folders: list[str], limits: dict[str, int | None], is_init: bool) -> None:
        self.folders, self.limits, self.is_init = folders, limits, is_init
        self.walked_at, self.free_then = 0.0, 0
        self.began, self.last_free, self.taken = time.time(), 0, 0
        self.pause, self.looked_at = LOOK_SECONDS, 0.0
        self.victim, self.killed_at = 0, 0.0

    def overrun(self, spared: Collection[int] | None) -> str | None:
        """The limit that has been exceeded, if any. Call this again after `pause` seconds.

        If `spared` is given, using too much memory kills only the largest process, unless that process is in `spared`.
        """
        is_due = time.monotonic() - self.looked_at >= LOOK_SECONDS
        # Only PID 1 can tell which processes are the sandbox's, and that the cgroup is its own.
        if self.is_init and not self._victim_is_dying():
            memory = self._cgroup_limit_near() or (is_due and self._own_limit_passed())
            if memory and (spared is None or not self._kill_largest(spared)):
                return f"{memory >> 20} MiB of memory"
        if not is_due:
            return None
        self.looked_at = time.monotonic()
        return self._other_overrun()

    def _cgroup_limit_near(self) -> int | None:
        """The cgroup's memory limit, if usage is near it. At the limit, cgroup v2 kills the whole container."""
        self.pause = LOOK_SECONDS
        if not (found := cgroup_memory()):
            return None
        used, limit = found
        room = limit - min(limit * MARGIN_SHARE, MOST_MARGIN_BYTES) - used
        self.pause = min(max(room / FILL_BYTES_PER_SECOND, LEAST_LOOK_SECONDS), LOOK_SECONDS)
        return limit if room < 0 else None

    def _own_limit_passed(self) -> int | None:
        """The memory limit, if it is exceeded. This is for bubblewrap and gVisor, where the kernel enforces none."""
        limit = self.limits["memory"]
        return limit if limit and all(figure > limit for figure in _memory_figures(_processes())) else None

    def _kill_largest(self, spared: Collection[int]) -> bool:
        """False if the largest process is the server or is spared."""
        statuses = {pid: _status(pid) for pid in _processes()}
        # A running process with no memory is exiting, perhaps killed by the kernel. That may free enough memory.
        if any(status.get("State") == "R" and "VmRSS" not in status for status in statuses.values()):
            return True
        largest = max(statuses, key=lambda pid: int(statuses[pid].get("VmRSS", 0)))
        if largest == 1 or largest in spared:
            return False
        with contextlib.suppress(ProcessLookupError):
            os.kill(largest, signal.SIGKILL)
        self.victim, self.killed_at = largest, time.monotonic()
        return True

    def _victim_is_dying(self) -> bool:
        """Whether the last killed process is still exiting. Its memory counts until then, so no other is killed."""
        if self.victim:
            status = _status(self.victim)
            has_ended = not status or (status.get("State"), status.get("Threads")) == ("Z", "1")
            if has_ended or time.monotonic() - self.killed_at > DYING_SECONDS:
                self.victim = 0
        return bool(self.victim)

    def _other_overrun(self) -> str | None:
        most, disk = self.limits["processes"], self.limits["disk"]
        if most and self.is_init and len(_processes()) > most:
            return f"{most} processes"
        if disk and self._may_have_grown(disk // 20) and sum(map(_disk, self.folders)) > disk:
            return f"{disk >> 20} MiB of disk"
        if (layer := self.limits.get("layer")) and self._layer_may_have_grown(layer // 4):
            return f"{layer >> 20} MiB of disk" if _written_since(self.began) > layer else None
        return None

    def _layer_may_have_grown(self, by: int) -> bool:
        """Whether the disk has lost `by` bytes of free space since the last walk, which is too slow to repeat often.

        Only decreases are added up, so that space freed by others cannot hide growth.
        """
        free = (found := os.statvfs("/")).f_bfree * found.f_frsize
        self.taken, self.last_free = self.taken + max(0, self.last_free - free), free
        if self.taken < by:
            return False
        self.taken = 0
        return True

    def _may_have_grown(self, by: int) -> bool:
        """Whether a walk of the folders is due. Free space is a cheap hint, but other processes change it too."""
        free = sum(each.f_bfree * each.f_frsize for each in map(os.statvfs, filter(os.path.isdir, self.folders)))
        self.free_then = max(self.free_then, free)
        if self.free_then - free < by and time.monotonic() - self.walked_at < WALK_SECONDS:
            return False
        self.walked_at, self.free_then = time.monotonic(), free
        return True


def cgroup_memory(cgroup: str = CGROUP) -> tuple[int, int] | None:
    """The bytes that count towards an out-of-memory kill, and the limit. None without a cgroup that has a limit."""
    for name, fields in CGROUP_MEMORY.items():
        path = os.path.join(cgroup, name)
        stat_path = os.path.join(os.path.dirname(path), "memory.stat")
        with contextlib.suppress(OSError, ValueError), open(path) as limit, open(stat_path) as stat:
            used = sum(int(amount) for field, amount in map(str.split, stat) if field in fields)
            return used, int(limit.read())  # cgroup v2 writes "max" for no limit
    return None


def _processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _status(pid: int) -> dict[str, str]:
    """The first word of each field, or nothing if the process is gone."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/status", errors="replace") as lines:
        return {words[0].rstrip(":"): words[1] for words in map(str.split, lines) if len(words) > 1}
    return {}


def _memory_figures(processes: list[int]) -> Iterator[int]:
    """Yields estimates of memory use, cheapest first. Each may be too high, so all must exceed a limit."""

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
    # gVisor has no exact figure. The first counts cached files, and the second counts a shared page once for each fork.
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
    """The size of a container's writable layer, found by ctime, which no process can set back."""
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
