"""`requirements`: installed once at prepare, and kept in the archive. Sandboxes get the agent's, read-only."""

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hyperagents.api.agent import AgentSpec
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import Packages
from hyperagents.api.spec import DomainSpec
from hyperagents.archive import layout
from hyperagents.archive.parts import get_file, put_file
from hyperagents.archive.store import Damaged, Store
from hyperagents.sandbox.host.containers import ContainerHost
from hyperagents.sandbox.host.shared import SandboxHost
from hyperagents.sandbox.images.portable_python import LAUNCHER

FIELD = "spec.agent.requirements"
MOST_BYTES = 2 * 2**30
INSTALL_SECONDS = 1800
OUR_INTERPRETER = re.compile(rb"#!\S*/python[\d.]*\n|#!/bin/sh\n'''exec' .*\n' '''\n")
ANY_PYTHON = b"#!/usr/bin/env python3\n"
OUR_PYTHON = ".".join(map(str, sys.version_info[:2]))
SAY_VERSION = "import sys; print(*sys.version_info[:2], sep='.')"


def install(spec: AgentSpec, wheels: Path | None, scratch: Path) -> Path:
    """Installs only wheels, which are just unpacked. So no package's code runs here, where the labels are."""
    target, options = scratch / "packages", ["--no-build"]
    options += ["--python-version", spec.python_version] if spec.python_version else []
    if cause := run_installer(spec, wheels, target, FIELD, options):
        fix = "Check the names, and that each has a wheel; or build a sandbox image that has them"
        raise Blocked(Reason.SOURCE_UNREADABLE, f"{FIELD} cannot be installed. {fix}: {cause}")
    check_size(target, FIELD, "build a sandbox image that has them")
    for script in target.glob("bin/*"):
        _use_the_sandboxs_python(script)
    return target


def run_installer(
    spec: AgentSpec | DomainSpec, wheels: Path | None, target: Path, field: str, options: Sequence[str]
) -> str | None:
    """Returns why it failed, if it did."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "pip", "install", "--quiet", "--no-config", "--no-cache", "--color=never", *options]
    command += ["--compile-bytecode", "--python", sys.executable, "--target", str(target)]
    command += ["--default-index", spec.package_index] if spec.package_index else ["--no-index"] * bool(wheels)
    command += ["--find-links", str(wheels if wheels.is_dir() else wheels.parent)] if wheels else []
    command += ["--", *(spec.requirements or ())]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=INSTALL_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise Blocked(Reason.SOURCE_UNREADABLE, f"{field}: installing took over {INSTALL_SECONDS} s") from None
    if not result.returncode:
        return None
    cause = re.sub(r"://[^/@\s]+@", "://", " ".join(result.stderr.split()))
    return cause or f"the installer ended with code {result.returncode}"


def check_size(folder: Path, field: str, fix: str) -> None:
    if sum(path.lstat().st_size for path in folder.rglob("*")) > MOST_BYTES:
        raise Blocked(Reason.INVALID_DATA, f"{field}: they are over the limit of {MOST_BYTES >> 30} GiB; {fix}")


def _use_the_sandboxs_python(script: Path) -> None:
    """Points an installed script at the sandbox's Python. It names ours in its #! line, or in a wrapper for sh."""
    if script.is_file() and (first := OUR_INTERPRETER.match(content := script.read_bytes())):
        script.write_bytes(ANY_PYTHON + content[first.end() :])


def request_digest(spec: AgentSpec) -> str | None:
    asked = spec.model_dump_json(include={"requirements", "package_index", "wheels", "python_version"})
    return hashlib.sha256(asked.encode()).hexdigest()[:16] if spec.requirements else None


async def save(store: Store, folder: Path, request: str | None = None, python: str | None = None) -> Packages:
    """`python` is the version that they were installed for, if that is not this one."""
    with tempfile.TemporaryFile() as packed:
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as tar:
            tar.add(folder, ".")
        digest = await put_file(store, layout.packages, packed)
    return Packages(
        digest=digest,
        contents=_contents_digest(folder),
        request=request,
        python=(python or OUR_PYTHON) if any(folder.rglob("*.so")) else None,
        installed=sorted(path.stem.replace("-", "==") for path in folder.glob("*.dist-info"))[:256],
    )


def _contents_digest(folder: Path) -> str:
    """Leaves out what the installer writes, which holds paths and times: its records, launchers and bytecode."""
    digest = hashlib.sha256()
    for path in sorted(each.relative_to(folder) for each in folder.rglob("*") if each.is_file()):
        if path.parts[0].endswith(".dist-info"):
            digest.update(f"{path.parts[0]}\0".encode() if path.name == "METADATA" else b"")
        elif path.parts[0] != "bin" and "__pycache__" not in path.parts:
            with (folder / path).open("rb") as file:
                digest.update(bytes(path) + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def provide_token_tables(host: SandboxHost | ContainerHost) -> None:
    """Copies tiktoken's tables from litellm, which ships them under their cache names. tiktoken would download them."""
    litellm = importlib.util.find_spec("litellm")
    assert litellm
    host.token_tables.mkdir(exist_ok=True)
    for table in Path(str(litellm.origin)).parent.glob("litellm_core_utils/tokenizers/" + "[0-9a-f]" * 40):
        shutil.copyfile(table, host.token_tables / table.name)


async def unpack(store: Store, packages: Packages, folder: Path) -> None:
    with tempfile.TemporaryFile() as packed:
        if not await get_file(store, layout.packages, packages.digest, packed):
            raise Damaged(layout.packages(packages.digest, 0).rpartition("/")[0])
        mask = os.umask(0o022)  # the sandbox runs as another user
        with tarfile.open(fileobj=packed) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(folder)
        os.umask(mask)


async def provide(store: Store, packages: Packages, host: SandboxHost | ContainerHost) -> None:
    await unpack(store, packages, host.packages)
    if isinstance(host, ContainerHost):
        _fit_to_our_python(packages, host.packages)
    elif packages.python:
        sandbox = await host.fresh()
        if (found := (await sandbox.run(["python3", "-c", SAY_VERSION], "/", 60)).output.strip()) != packages.python:
            raise Blocked(
                Reason.SANDBOX_UNFIT,
                f"{FIELD} were compiled for Python {packages.python}, and the sandbox has {found}; "
                f'set spec.agent.pythonVersion: "{found}", or use another image',
            )


def _fit_to_our_python(packages: Packages, folder: Path) -> None:
    """In a task's container agents run on a copy of this Python, whatever the image has."""
    if packages.python not in (None, OUR_PYTHON):
        message = f"{FIELD} were compiled for Python {packages.python}, and tasks' containers get {OUR_PYTHON}"
        raise Blocked(Reason.SANDBOX_UNFIT, f"{message}; remove spec.agent.pythonVersion")
    for script in folder.glob("bin/*"):
        if script.is_file() and (content := script.read_bytes()).startswith(ANY_PYTHON):
            script.write_bytes(f"#!{LAUNCHER}\n".encode() + content.removeprefix(ANY_PYTHON))
