"""How to start the run in a folder again."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from hyperagents.api.run import RunStatus
from hyperagents.archive import layout
from hyperagents.client.locate import InArchive, RunLocation


@dataclass(frozen=True)
class Restart:
    words: str
    """What follows "Start it", before the command."""
    command: str


def kept_manifest(location: RunLocation) -> Path | None:
    """`evolve` and `continue` keep the manifest in the run's folder, which may have been moved since."""
    kept = Path(location.location, "project", "run.yaml") if isinstance(location, InArchive) else None
    return kept if kept and os.path.isfile(kept) else None


def restart(status: RunStatus, location: RunLocation) -> Restart:
    assert isinstance(location, InArchive)
    out = Path(location.location)
    manifest, *flags = status.local_arguments or [""]
    if manifest.endswith("<manifest>"):
        return Restart("by repeating the Python call that began it", f"hyperagents.run(..., out={str(out)!r})")
    kept = kept_manifest(location)
    found = kept or (manifest if os.path.isfile(manifest) else None)
    command = shlex.join(["hyperagents", "run", str(found or "MANIFEST"), "--out", str(out), *flags])
    if kept and not (out / layout.LINE).exists():
        return Restart("by repeating your call of evolve, or with this command", command)
    return Restart("with this command" + ("" if found else ", where MANIFEST is the file that began it"), command)
