"""Steering a run in a folder. Acts come from its manifest, and from files that clients leave in the folder."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import RunSpec
from hyperagents.api.steering import Change, InForce
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket, mark_format
from hyperagents.local.manifest import Manifest, load_manifest
from hyperagents.reconcile.steering import with_acts


async def leave(out: Path, change: Change) -> Path:
    key = f"{layout.INBOX}/{time.time_ns()}-{secrets.token_hex(4)}.json"
    await Bucket(out).put(key, change.encode())
    return out / key


async def take_inbox(run: EvolutionRun, out: Path) -> EvolutionRun:
    """The caller holds the folder's lock. A file goes only once the run's record has its act."""
    if not (files := sorted((out / layout.INBOX).glob("*.json"))):
        return run
    changes = [Change.model_validate_json(file.read_bytes()) for file in files]
    steered = _edited(run, _after(run.spec, changes))
    if run.is_over and all(change.kind in ("Hint", "Unhint", "Look") for change in changes):
        steered = steered.but(status=steered.status.but(observed_generation=steered.metadata.generation))
    await mark_format(bucket := Bucket(out))
    await bucket.put(layout.RUN, steered.encode())
    for file in files:
        file.unlink()
    return steered


def with_manifests_acts(earlier: EvolutionRun, manifest: RunSpec) -> RunSpec:
    """As in `kubectl apply`, only what has changed in the manifest counts, so that acts from elsewhere stay."""
    before = InForce.model_validate_json(earlier.status.local_steering or "{}")
    spec = _after(manifest.steered(earlier.spec.in_force), before.changes_to(manifest.in_force))
    withdrawn = {each.name for each in before.steering.add} - {each.name for each in manifest.steering.add}
    return spec.but(steering=spec.steering.but(add=[each for each in spec.steering.add if each.name not in withdrawn]))


def as_remembered(manifest: RunSpec) -> str | None:
    return None if manifest.in_force == InForce() else manifest.in_force.encode().decode()


@dataclass
class ManifestWatch:
    manifest: Manifest
    say: Callable[[str], None]
    _seen: tuple[int, int] | None = field(default=None, init=False)

    def take_up(self, run: EvolutionRun) -> tuple[EvolutionRun, Manifest] | None:
        """If the file's steering has changed. A file that is half written is passed over until it is whole."""
        try:
            info = self.manifest.path.stat()
            before, self._seen = self._seen, (info.st_mtime_ns, info.st_size)
            if before in (None, self._seen):
                return None
            new = load_manifest(self.manifest.path)
        except OSError:
            return None
        except BadInput as error:
            self.say(f"The manifest has changed, and is not taken up: {error}")
            return None
        old = self.manifest.run.spec
        if new.run.spec.steered(old.in_force) != old:
            self.say(
                "Of the manifest's changes, only steering and patience are taken up now. Run it again for the rest."
            )
        spec = run.spec.steered(with_manifests_acts(run, new.run.spec).in_force)
        if as_remembered(new.run.spec) == run.status.local_steering:
            return None
        return _edited(run.but(status=run.status.but(local_steering=as_remembered(new.run.spec))), spec), new


def _after(spec: RunSpec, changes: list[Change]) -> RunSpec:
    in_force = spec.in_force
    for change in changes:
        in_force = in_force.after(change)
    return spec.steered(in_force)


def _edited(run: EvolutionRun, spec: RunSpec) -> EvolutionRun:
    metadata = run.metadata.but(generation=run.metadata.generation + (spec != run.spec))
    return run.but(metadata=metadata, spec=spec, status=with_acts(run.status, spec, datetime.now(UTC)))
