"""Steering a run in a folder. Acts come from its manifest, and from files that clients leave in the folder."""

import contextlib
import fcntl
import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.errors import parse
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import RunSpec
from hyperagents.api.steering import Change, InForce, Steering
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket, mark_format
from hyperagents.inputs.manifest import Manifest, load_manifest
from hyperagents.reconcile.steering import with_acts

REFUSED = ".refused"
LISTS = {
    "hints": ("hints", "withdraw one first"),
    "quarantine": ("agents in quarantine", "release one first, or quarantine an ancestor that they share"),
    "add": ("added edits", "start a new run from the best agent"),
}


@contextlib.contextmanager
def one_at_a_time(out: Path) -> Iterator[None]:
    """A lock across threads and processes, so that each act sees the spec that the last one left."""
    with contextlib.ExitStack() as stack:
        try:
            (out / layout.INBOX).mkdir(exist_ok=True)
            lock = stack.enter_context((out / layout.STEERING_LOCK).open("w"))
        except OSError as error:
            raise BadInput(f"{out} cannot be written ({error.strerror}); steer a copy of it that can") from None
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def keep_key_marks(out: Path, marks: Iterable[str]) -> None:
    """Whoever adds an edit may have neither the manifest nor the run's environment."""
    known = {*key_marks(out), *marks}
    (new := out / f"{layout.KEY_MARKS}-new").parent.mkdir(exist_ok=True)
    new.touch(0o600)
    new.write_text("\n".join(sorted(known)))
    new.replace(out / layout.KEY_MARKS)


def key_marks(out: Path) -> list[str]:
    return (out / layout.KEY_MARKS).read_text().split() if os.access(out / layout.KEY_MARKS, os.R_OK) else []


async def leave(out: Path, change: Change) -> Path:
    key = f"{layout.INBOX}/{time.time_ns()}-{secrets.token_hex(4)}.json"
    await Bucket(out).put(key, change.encode())
    return out / key


def waiting(out: Path) -> list[Path]:
    return sorted((out / layout.INBOX).glob("*.json"))


def raise_if_refused(left: Path) -> None:
    if (refusal := left.with_suffix(REFUSED)).exists():
        why = refusal.read_text()
        refusal.unlink()
        raise BadInput(why)


async def take_inbox(run: EvolutionRun, out: Path) -> EvolutionRun:
    """The caller holds the folder's lock. A file goes only once the run's record has its act."""
    if not (files := waiting(out)):
        return run
    spec, changes = run.spec, []
    for file in files:
        try:  # the manifest may have changed the spec since the act was left
            spec = after(spec, [change := Change.model_validate_json(file.read_bytes())])
        except (BadInput, ValueError) as error:
            file.with_suffix(REFUSED).write_text(str(error))
        else:
            changes.append(change)
    steered = _edited(run, spec)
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
    withdrawn = {each.name for each in before.steering.add} - {each.name for each in manifest.steering.add}
    changes = before.changes_to(manifest.in_force)
    # The manifest may replace its own edits, and no others.
    replaced = {each.addition.name for each in changes if each.addition} & {each.name for each in before.steering.add}
    kept = [each for each in earlier.spec.steering.add if each.name not in withdrawn | replaced]
    in_force = earlier.spec.in_force.but(steering=earlier.spec.steering.but(add=kept))
    return after(manifest.steered(in_force), changes)


def as_remembered(manifest: RunSpec) -> str | None:
    return None if manifest.in_force == InForce() else manifest.in_force.encode().decode()


@dataclass
class ManifestWatch:
    manifest: Manifest
    say: Callable[[str], None]
    _seen: tuple[int, int] | None = field(default=None, init=False)

    def take_up(self, run: EvolutionRun) -> tuple[EvolutionRun, Manifest] | None:
        """Returns the steered run if the file's steering has changed. A half-written file is skipped."""
        try:
            info = self.manifest.path.stat()
            before, self._seen = self._seen, (info.st_mtime_ns, info.st_size)
            if before in (None, self._seen):
                return None
            new = load_manifest(self.manifest.path)
            spec = run.spec.steered(with_manifests_acts(run, new.run.spec).in_force)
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
        if as_remembered(new.run.spec) == run.status.local_steering:
            return None
        return _edited(run.but(status=run.status.but(local_steering=as_remembered(new.run.spec))), spec), new


def after(spec: RunSpec, changes: Iterable[Change]) -> RunSpec:
    """Raises BadInput unless the result can be stored and read back, with no edit lost."""
    in_force = spec.in_force
    for change in changes:
        new = change.addition
        if new and any(each.name == new.name and each != new for each in in_force.steering.add):
            raise BadInput(f"the run already has an edit named {new.name!r}; choose another name")
        in_force = in_force.after(change)
    limits = Steering.model_json_schema()["properties"]
    for name, (what, fix) in LISTS.items():
        if (count := len(getattr(in_force.steering, name))) > (most := limits[name]["maxItems"]):
            raise BadInput(f"that would make {count} {what}, and a run may have {most} at most; {fix}")
    parse(InForce, in_force.wire(), "spec")
    return spec.steered(in_force)


def _edited(run: EvolutionRun, spec: RunSpec) -> EvolutionRun:
    metadata = run.metadata.but(generation=run.metadata.generation + (spec != run.spec))
    return run.but(metadata=metadata, spec=spec, status=with_acts(run.status, spec, datetime.now(UTC)))
