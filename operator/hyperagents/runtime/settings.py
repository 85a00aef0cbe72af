"""The settings that an engine passes to a worker or a gateway. Secrets are passed separately."""

import hashlib
import re
from pathlib import Path
from typing import Literal, Self

from hyperagents.api.base import ApiModel
from hyperagents.api.sandbox import SandboxSpec, in_bytes

SETTINGS_VARIABLE = "HYPERAGENTS_SETTINGS"
TOKEN_VARIABLE = "HYPERAGENTS_TOKEN"
GATEWAY_PORT = 8080
CANARY_PORT = 8081
METRICS_PORT = 9090
# The chart puts this ConfigMap in each namespace. It has the store's variables, and the entries below for the CLI.
STORAGE_CONFIG_MAP = "hyperagents-storage"
STORAGE_SECRET_ENTRY, STORAGE_HOME_ENTRY = "CREDENTIALS_SECRET", "ARCHIVES"
GPU_ENTRY, POLICY_ENTRY = "GPU_RESOURCE", "POLICY_REQUIRED"

# A sandbox has each of `agent.mounts` in this folder, under its name.
MOUNTS = "/mounts"

# A task's container has our runtime in IN_CONTAINER, read-only, and the agent's files in AGENT_ROOT.
IN_CONTAINER, AGENT_ROOT = "/.hyperagents", "/.hyperagents-agent"
# Folders inside IN_CONTAINER: one has our Python, and the other has the socket to the worker.
PYTHON_FOLDER, LINK_FOLDER = "python", "link"
# The worker in a task's Pod has each container's link in this folder, under the name of its phase.
LINKS = "/links"
# Docker's default capabilities, without those that reach beyond the container, such as NET_RAW and MKNOD. sshd needs
# SYS_CHROOT, and AUDIT_WRITE for its terminals. Pod Security `baseline` allows all of these.
ROOT_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID"),
    *("KILL", "NET_BIND_SERVICE", "SETGID", "SETUID", "SYS_CHROOT"),
)
# The prefix of the folders in `SourceSettings.mounts` that hold the chart's pull secrets in a prepare Job.
PULL_SECRETS = "pull-secrets"

Isolation = Literal["sidecar", "bubblewrap", "none"]


class SandboxLimits(ApiModel):
    """The limits that the sandbox's watchdog enforces."""

    processes: int = 512
    memory: int | None = None
    disk: int | None = None
    layer: int | None = None
    """The bytes that a task's container may write anywhere. It replaces `disk` there."""

    @classmethod
    def of(cls, sandbox: SandboxSpec) -> Self:
        given = sandbox.resources.limits if sandbox.resources else {}
        memory, disk = (in_bytes(given[name]) if name in given else None for name in ("memory", "ephemeral-storage"))
        return cls(processes=sandbox.max_processes or cls().processes, memory=memory, disk=disk)

    def for_container(self) -> Self:
        return self.but(disk=None, layer=self.disk)


class SandboxSettings(ApiModel):
    isolation: Isolation
    limits: SandboxLimits = SandboxLimits()
    verifier_limits: SandboxLimits = SandboxLimits()
    """For a task's verifier, where it has a container of its own."""
    control: Path | None = None
    """The folder that a sidecar shares with its worker."""
    unpacked: Path | None = None
    """Embedded only: where the run's workers unpack its mounts, once for all of them."""
    rootfs: Path | None = None
    """An unpacked image that bubblewrap shows in place of this machine's programs."""
    hidden: list[Path] = []
    """Folders that bubblewrap must hide even if they lie among the system's programs."""


class SourceSettings(ApiModel):
    mounts: Path
    """Holds a folder for each ConfigMap, volume and Secret of a source, named by `mount_name`."""
    manifest_folder: Path | None = None
    """Set in the embedded engine alone."""
    uploads: Path | None = None
    """Where the prepare Job has put what `hyperagents submit` sent."""
    private: list[Path] = []
    """The manifest and the output folder. They are left out of an agent even if they are inside its folder."""
    key_marks: list[str] | None = None
    """Embedded only: fingerprints that detect the run's API keys in the user's files, without revealing the keys."""


class WorkerSettings(ApiModel):
    job: str
    gateway: str
    check_policy: bool = False
    sandbox: SandboxSettings
    sources: SourceSettings


class GatewaySettings(ApiModel):
    archive: str
    secrets: Path
    """Holds a folder for each Secret that a model names, named by `secret_mount_name`."""


def container_python() -> list[str]:
    """The command that starts our Python with its own loader and libraries, so that it works in any image.

    `-E` ignores the image's variables, which are meant for the image's own Python.
    """
    home = f"{IN_CONTAINER}/{PYTHON_FOLDER}"
    return [f"{home}/loader", "--library-path", f"{home}/libraries", f"{home}/bin/interpreter", "-E", "-s", "-Xutf8"]


def container_server() -> list[str]:
    socket = f"{IN_CONTAINER}/{LINK_FOLDER}/socket"
    return [*container_python(), "-I", f"{IN_CONTAINER}/server.py", socket, AGENT_ROOT, "/dev/shm"]


def mount_name(field: str, *, secret: bool = False) -> str:
    return re.sub(r"\W+", "-", field.removeprefix("spec.").lower()) + ("-secret" if secret else "")


def secret_mount_name(secret: str, key: str | None) -> str:
    """A name derived from the Secret and the entry, so that a gateway never mistakes an old key for a new one."""
    return f"model-{hashlib.sha256(f'{secret}/{key}'.encode()).hexdigest()[:12]}"


def read_mount(folder: Path) -> dict[str, bytes]:
    """The entries of a mounted ConfigMap or Secret, without the kubelet's own `..data` links."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return {entry.name: entry.read_bytes() for entry in entries if not entry.name.startswith("..") and entry.is_file()}
