"""Copies the programs of `guest/` to where a sandbox finds them."""

import shutil
from pathlib import Path

# A sidecar starts as soon as server.py appears, so that file is copied last.
SERVER_FILES = ("runner.py", "watchdog.py", "http_relay.py", "proxy.py", "tar_files.py", "server.py")


def provide_server(control: Path) -> None:
    control.mkdir(exist_ok=True)
    for name in SERVER_FILES:
        shutil.copyfile(Path(__file__).with_name("guest") / name, control / "partial")
        (control / "partial").replace(control / name)
