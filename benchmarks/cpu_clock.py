"""The CPU time of a whole tree of processes, whatever else the machine does.

`getrusage` would miss a sandbox's processes, since nobody waits for them. The kernel's task clock does not.
"""

import contextlib
import ctypes
import os
import platform
import struct
import sys
from collections.abc import Callable, Iterator

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
SOFTWARE, TASK_CLOCK, SIZE = 1, 1, 64
# A user may count only with EXCLUDE_KERNEL. The task clock includes the time in the kernel all the same.
INHERIT, EXCLUDE_KERNEL = 1 << 1, 1 << 5


@contextlib.contextmanager
def cpu_clock() -> Iterator[Callable[[], float]]:
    """Tells the seconds of this thread, and of all threads and processes that descend from it from now on."""
    settings = struct.pack("IIQ24xQ16x", SOFTWARE, SIZE, TASK_CLOCK, INHERIT | EXCLUDE_KERNEL)
    this_thread, any_core, no_group = 0, -1, -1
    libc = ctypes.CDLL(None, use_errno=True)
    counter = libc.syscall(PERF_EVENT_OPEN[platform.machine()], settings, this_thread, any_core, no_group, 0)
    if counter < 0:
        sys.exit(
            f"CPU time cannot be counted ({os.strerror(ctypes.get_errno())}); it needs kernel.perf_event_paranoid=2"
        )
    try:
        yield lambda: int.from_bytes(os.read(counter, 8), sys.byteorder) / 1e9
    finally:
        os.close(counter)
