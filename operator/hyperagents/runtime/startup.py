"""How the main process of one of our containers begins."""

import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    # Handles SIGTERM during the slow imports. PID 1 never gets a signal that it does not handle, so a worker deleted
    # this early would keep running beside its replacement.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))
    gc.disable()  # importing is most of a short Job's work, and makes no garbage
    yield
    gc.freeze()
    gc.enable()
