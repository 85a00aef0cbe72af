"""Places for Unix sockets, whose paths may have only about 100 bytes, however long TMPDIR is."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# This length leaves room for a temporary folder and a socket inside it.
LONGEST_TEMP_FOLDER = 60


def short_temp_folder() -> str:
    for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"):
        if len(os.fsencode(folder)) <= LONGEST_TEMP_FOLDER and os.access(folder, os.W_OK):
            return folder
    raise OSError("TMPDIR is too long for a socket, and /tmp cannot be written; set TMPDIR to a shorter path")


@contextmanager
def short_link_to(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=short_temp_folder()) as place:
        (link := Path(place, "link")).symlink_to(folder)
        yield link
