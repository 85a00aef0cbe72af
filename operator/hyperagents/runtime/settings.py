"""How an engine tells a worker or a gateway where it is. Secrets travel apart from this."""

import hashlib
import re
from pathlib import Path
from typing import Literal, Self

from hyperagents.api.base import ApiModel
from hyperagents.api.spec import SandboxSpec, in_bytes

SETTINGS_VARIABLE = "HYPERAGENTS_SETTINGS"
TOKEN_VARIABLE = "HYPERAGENTS_TOKEN"
GATEWAY_PORT = 8080
CANARY_PORT = 8081
METRICS_PORT = 9090
# The chart puts this in each namespace: its store's variables, and these entries for the command line.
STORAGE_CONFIG_MAP = "hyperagents-storage"
STORAGE_SECRET_ENTRY, STORAGE_HOME_ENTRY = "CREDENTIALS_SECRET", "ARCHIVES"
GPU_ENTRY, POLICY_ENTRY = "GPU_RESOURCE", "POLICY_REQUIRED"

# A sandbox has each of `agent.mounts` in this folder, under its name.
MOUNTS = "/mounts"

Isolation = Literal["sidecar", "bubblewrap", "none"]


class SandboxLimits(ApiModel):
    """What the sandbox's own watchdog holds it to."""

    processes: int = 512
    memory: int | None = None
    disk: int | None = None

    @classmethod
    def of(cls, sandbox: SandboxSpec) -> Self:
        given = sandbox.resources.limits if sandbox.resources else {}
        memory, disk = (in_bytes(given[name]) if name in given else None for name in ("memory", "ephemeral-storage"))
        return cls(processes=sandbox.max_processes or cls().processes, memory=memory, disk=disk)


class SandboxSettings(ApiModel):
    isolation: Isolation
    limits: SandboxLimits = SandboxLimits()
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
    """The manifest and the output folder, which are no part of an agent even if they lie in its folder."""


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


def mount_name(field: str, *, secret: bool = False) -> str:
    return re.sub(r"\W+", "-", field.removeprefix("spec.")) + ("-secret" if secret else "")


def secret_mount_name(secret: str, key: str | None) -> str:
    """Follows from what is mounted, so a gateway never takes an old key for a model's new one."""
    return f"model-{hashlib.sha256(f'{secret}/{key}'.encode()).hexdigest()[:12]}"


def read_mount(folder: Path) -> dict[str, bytes]:
    """The entries of a mounted ConfigMap or Secret, without the kubelet's own `..data` links."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return {entry.name: entry.read_bytes() for entry in entries if not entry.name.startswith("..") and entry.is_file()}
