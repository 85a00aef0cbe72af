"""The embedded engine's sandbox: this machine's programs, read-only, with no network and none of the user's files."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from hyperagents.runtime.settings import MOUNTS, ROOT_CAPABILITIES

CONTROL = "/control"
# Normalised, since a path such as ../venv/bin/python leads through a folder that the sandbox lacks.
PYTHON = os.path.normpath(sys.executable)
WRITABLE = ("/sandbox", "/tmp", "/dev/shm")
FOLDER_BYTES = 2 * 2**30
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
# The sandbox's user and host name, and the files of its own /etc that let programs look both up.
USER = HOST_NAME = "sandbox"
OWN_ETC = Path(__file__).with_name("etc")


def command(
    control: Path, hidden: Sequence[Path], rootfs: Path | None = None, mounts: Mapping[str, Path] = {}
) -> list[str]:
    """The bwrap command line. The caller appends the program to run."""
    arguments = [
        shutil.which("bwrap") or "bwrap",
        "--unshare-all",
        "--unshare-user",
        "--uid",
        "65533",
        "--gid",
        "65533",
        "--hostname",
        HOST_NAME,
        "--cap-drop",
        "ALL",
    ]
    arguments += ["--as-pid-1", "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"]
    for folder in WRITABLE:
        arguments += [*(["--size", str(FOLDER_BYTES)] if "--size" in _help() else []), "--tmpfs", folder]
    arguments += _image(rootfs) if rootfs else _this_machine(hidden)
    for file in OWN_ETC.iterdir():
        arguments += ["--ro-bind", str(file.resolve()), f"/etc/{file.name}"]
    for name, folder_outside in mounts.items():
        arguments += ["--ro-bind", str(folder_outside), f"{MOUNTS}/{name}"]
    return [*arguments, "--ro-bind", str(control), CONTROL, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]


def _shown(source: Path, target: Path) -> list[str]:
    if source.is_symlink():
        return ["--symlink", str(source.readlink()), str(target)]
    return ["--ro-bind-try", str(source), str(target)]


def _image(rootfs: Path) -> list[str]:
    replaced = (*WRITABLE, CONTROL, MOUNTS, "/proc", "/dev", "/etc")
    entries = [entry for entry in rootfs.iterdir() if f"/{entry.name}" not in replaced]
    # Entry by entry, since our own files could not be added to a read-only /etc.
    entries += [entry for entry in rootfs.glob("etc/*") if not (OWN_ETC / entry.name).exists()]
    return [argument for entry in entries for argument in _shown(entry, "/" / entry.relative_to(rootfs))]


def _this_machine(hidden: Sequence[Path]) -> list[str]:
    arguments = [argument for path in map(Path, SYSTEM) for argument in _shown(path, path)]
    masks = sorted({p for p in hidden if p.is_dir() and any(Path(system) in p.parents for system in SYSTEM)})
    # A Python under /tmp gets a read-only mount of its own there, which a reset leaves alone.
    masks += sorted({top for p in _python_folders() for top in p.parents if str(top.parent) in WRITABLE})
    for path in masks:
        arguments += ["--tmpfs", str(path)]
    for path in _python_folders():
        arguments += ["--ro-bind-try", str(path), str(path)]
    return arguments + [argument for path in masks for argument in ("--remount-ro", str(path))]


def _python_folders() -> list[Path]:
    """Only the parts of each prefix that Python needs: a prefix may be a project's own folder."""
    prefixes, link = {Path(os.path.normpath(each)) for each in (sys.prefix, sys.base_prefix)}, Path(PYTHON)
    while link.is_symlink():
        link = link.parent / link.readlink()
        prefixes.add(link.parent.parent)
    prefixes -= {Path("/"), Path("/usr")}
    return [prefix / part for prefix in sorted(prefixes) for part in ("bin", "lib", "lib64", "pyvenv.cfg")]


@functools.cache
def _help() -> str:
    return subprocess.run(["bwrap", "--help"], capture_output=True, text=True, check=False).stdout


def obstacle() -> str | None:
    """Why bubblewrap does not work here, if it does not."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    trial = [*command(Path(__file__).parent, []), PYTHON, "-I", "-c", "pass"]
    result = subprocess.run(trial, capture_output=True, text=True, check=False)
    return f"bubblewrap fails here ({result.stderr.strip()[:300]})" if result.returncode else None


def container_command(rootfs: Path, layer: Path, shown: Mapping[str, Path]) -> list[str]:
    """The bwrap command line for a task's image, writable and as root. The caller appends the program to run.

    `shown` maps paths in the container to the folders that are mounted there, read-only.
    """
    upper, work = layer / "upper", layer / "work"
    for folder in (upper, work):
        folder.mkdir(mode=0o755)
    arguments = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--unshare-user", "--disable-userns"]
    arguments += ["--uid", "0", "--gid", "0", "--hostname", HOST_NAME, "--cap-drop", "ALL"]
    arguments += [argument for name in ROOT_CAPABILITIES for argument in ("--cap-add", f"CAP_{name}")]
    arguments += ["--as-pid-1", "--die-with-parent", "--new-session", "--clearenv"]
    arguments += ["--overlay-src", str(rootfs), "--overlay", str(upper), str(work), "/", "--proc", "/proc"]
    arguments += ["--dev", "/dev", "--size", str(FOLDER_BYTES), "--perms", "1777", "--tmpfs", "/dev/shm"]
    for place, folder in shown.items():
        arguments += ["--ro-bind", str(folder), place]
    return [*arguments, "--remount-ro", "/dev"]


def container_obstacle() -> str | None:
    """Why bubblewrap cannot give an image a writable layer here, if it cannot."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    return None if "--overlay" in _help() else "bubblewrap is older than 0.11, and so has no writable layers"
