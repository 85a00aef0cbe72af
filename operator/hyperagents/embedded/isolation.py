"""How agent code is kept apart on this machine, and when it may run without that."""

import os
from dataclasses import dataclass
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.inputs.manifest import Manifest
from hyperagents.runtime.settings import SandboxSettings
from hyperagents.sandbox.host import bubblewrap
from hyperagents.sandbox.host.remedies import refusal, remedy


@dataclass(frozen=True)
class ChosenSandbox:
    settings: SandboxSettings
    notice: str | None = None


@dataclass(frozen=True)
class SandboxFlags:
    no_sandbox: bool = False
    rootfs: Path | None = None


def choose_sandbox(
    manifest: Manifest, flags: SandboxFlags, *, harmless: bool, out: Path | None = None
) -> ChosenSandbox:
    """`harmless` says that no code but the product's own will run."""
    bare = SandboxSettings(isolation="none")
    if flags.rootfs and (flags.no_sandbox or not os.path.lexists(flags.rootfs / "usr")):
        raise BadInput("--rootfs needs bubblewrap and an unpacked image, as from `docker export`; give its top folder")
    if flags.no_sandbox:
        return ChosenSandbox(
            bare, "No sandbox: agent code runs as you, and can reach your files, keys, labels and network."
        )
    if obstacle := bubblewrap.obstacle():
        if harmless and not flags.rootfs:
            return ChosenSandbox(
                bare, f"No sandbox: {obstacle}. Only the built-in seed and the offline model run here. {remedy()}."
            )
        raise BadInput(refusal(obstacle))
    return ChosenSandbox(sandbox_settings(manifest, flags, out))


def sandbox_settings(manifest: Manifest, flags: SandboxFlags, out: Path | None) -> SandboxSettings:
    """Without checking that bubblewrap works."""
    if flags.no_sandbox:
        return SandboxSettings(isolation="none")
    spec = manifest.run.spec
    # A mount is no secret, and may well be a part of /usr that programs need.
    sources = [source for field, source in spec.sources().items() if field not in spec.agent.mounts_by_field()]
    paths = [manifest.folder / source.path for source in sources if source.path]
    folders = [path if path.is_dir() else path.parent for path in (p.expanduser().resolve() for p in paths)]
    hidden, rootfs = [manifest.folder, *folders, *filter(None, [out])], flags.rootfs and flags.rootfs.resolve()
    return SandboxSettings(isolation="bubblewrap", hidden=hidden, rootfs=rootfs)
