"""A copy of this Python that runs in any Linux image, since it brings its own loader and libraries.

python3 -m hyperagents.sandbox.images.portable_python FOLDER     what a task's Pod runs before its containers start
"""

import hashlib
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from hyperagents.api.progress import Blocked, Reason
from hyperagents.runtime.settings import IN_CONTAINER, LINK_FOLDER, PYTHON_FOLDER, container_python
from hyperagents.sandbox.guest_files import provide_server

LAUNCHER = f"{IN_CONTAINER}/{PYTHON_FOLDER}/bin/python3"
PATH_VARIABLE = "HYPERAGENTS_PYTHONPATH"
LEFT_OUT = (
    "test",
    "tests",
    "site-packages",
    "dist-packages",
    "config-3*",
    "idlelib",
    "tkinter",
    "_tkinter*",
    "ensurepip",
    "turtledemo",
    "sitecustomize.*",
    "*.opt-?.pyc",
)
# The libraries that manylinux wheels expect the system to have.
FOR_WHEELS = (
    "libstdc++.so.6",
    "libgcc_s.so.1",
    "libpthread.so.0",
    "libdl.so.2",
    "librt.so.1",
    "libutil.so.1",
    "libresolv.so.2",
    "libz.so.1",
)
SITE_CUSTOMIZE = f"""\
import os, sys
sys.executable = sys._base_executable = {LAUNCHER!r}
sys.path[:0] = filter(None, os.environ.get({PATH_VARIABLE!r}, "").split(":"))
"""


def identity() -> str:
    """A digest that changes whenever the copy would change."""
    sources = [(str(path), path.stat().st_mtime_ns) for path in (_interpreter(), Path(__file__))]
    return hashlib.sha256(repr([sources, container_python()]).encode()).hexdigest()[:16]


def write(home: Path) -> None:
    library = home / sys.platlibdir / "python{}.{}".format(*sys.version_info)
    ignore = shutil.ignore_patterns(*LEFT_OUT)
    shutil.copytree(sysconfig.get_path("stdlib"), library, ignore=ignore, ignore_dangling_symlinks=True)
    (library / "sitecustomize.py").write_text(SITE_CUSTOMIZE)
    for folder in ("bin", "libraries"):
        (home / folder).mkdir()
    shutil.copy(_interpreter(), home / "bin/interpreter")
    (launcher := home / "bin/python3").write_text(f'#!/bin/sh\nexec {shlex.join(container_python())} "$@"\n')
    launcher.chmod(0o755)

    loader, libraries = _linked([_interpreter(), *Path(sysconfig.get_path("stdlib")).glob("lib-dynload/*.so")])
    beside_libc = [path for name in FOR_WHEELS if (path := libraries["libc.so.6"].with_name(name)).exists()]
    libraries = {path.name: path for path in beside_libc} | libraries
    shutil.copy(loader, home / "loader")
    for name, path in libraries.items():
        shutil.copy(path, home / "libraries" / name)


def _interpreter() -> Path:
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def _linked(programs: list[Path]) -> tuple[Path, dict[str, Path]]:
    """The loader and the libraries that these programs need, keyed by the names that the programs ask for."""
    wanted = [program for program in programs if not program.name.startswith("_tkinter")]
    listing = subprocess.run(["ldd", *wanted], capture_output=True, text=True, check=False).stdout
    libraries = {name: Path(path) for name, path in re.findall(r"(?m)^\t([^/\s]+) => (/.*) \(0x", listing)}
    loader = re.search(r"(?m)^\t(/\S*/ld[-\w.]*) ", listing)
    if not (loader and "libc.so.6" in libraries):
        fix = "run hyperagents on a Python that is linked against glibc, such as Debian's or uv's"
        raise Blocked(Reason.SANDBOX_UNFIT, f"{sys.executable} cannot be carried into tasks' containers; {fix}")
    return Path(loader[1]), libraries


if __name__ == "__main__":
    control = Path(sys.argv[1])
    shutil.rmtree(control / PYTHON_FOLDER, ignore_errors=True)  # Kubernetes may start this twice
    write(control / PYTHON_FOLDER)
    (control / LINK_FOLDER).mkdir(exist_ok=True)
    provide_server(control)
