"""Keeps a successor's manifest in the successor's own folder, so that the same request resumes it."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from hyperagents.api.base import GROUP, BadInput, Json
from hyperagents.archive import layout
from hyperagents.archive.tree import digest_of
from hyperagents.client.fields import merged
from hyperagents.client.locate import InArchive
from hyperagents.client.project import FOLDER, MANIFEST, begun_spec, name_for
from hyperagents.client.run import Run, load
from hyperagents.client.successor.draft import draft_successor, with_limits, write_documents
from hyperagents.client.successor.request import NothingToDo, Request, Say
from hyperagents.client.successor.sources import folder_of
from hyperagents.embedded.engine import FolderInUse, claim
from hyperagents.inputs.manifest import Manifest, all_documents, load_manifest, manifest_of
from hyperagents.reconcile.driver import check_unchanged

# What the manifest was written for. While that stays the same, a user's edits to the manifest are kept.
EARLIER, REQUEST = f"{GROUP}/earlier-run", f"{GROUP}/request"


def manifest_in(out: Path) -> Path:
    return out / FOLDER / MANIFEST


@contextmanager
def unless_under_way() -> Iterator[None]:
    try:
        yield
    except FolderInUse:
        raise NothingToDo("That successor is already under way in another process") from None


@contextmanager
def undone_if_refused(out: Path) -> Iterator[None]:
    """Bad data is found only once the successor has a folder. A new one is removed if nothing was done in it."""
    out = out.expanduser().resolve()
    is_new = not os.path.lexists(out)
    try:
        yield
    except BadInput:
        if is_new and (out / layout.RUN).exists():
            with suppress(FolderInUse), claim(out):
                if not ((status := load(out).status).prepared or status.spend.tokens):
                    shutil.rmtree(out)
        raise


def write_successor(earlier: Run, out: Path, request: Request, say: Say) -> Manifest:
    """Returns the manifest to run in `out`."""
    out = out.expanduser().resolve()
    if request.claim:
        raise BadInput("--claim is for a run in a cluster; leave it out")
    if (folder := folder_of(earlier)) and out.is_relative_to(folder):
        raise BadInput(f"--out: a successor leaves the folder of {earlier.name} as it is; name a new one outside it")
    marks = {EARLIER: earlier.objects.run.metadata.uid, REQUEST: _digest(request, out)}
    if (found := _marks(out)) == marks:
        return resumed(out, request, earlier)
    if begun_spec(out) or (not found and (out / layout.RUN).exists()):
        is_sibling = found.get(EARLIER) == marks[EARLIER]
        what = "a successor with other data or models" if is_sibling else f"a run that does not continue {earlier.name}"
        raise BadInput(f"--out: {out} holds {what}; name a new folder")
    draft = draft_successor(earlier, request, say)
    with claim(out):
        if begun_spec(out):
            raise BadInput(f"--out: another run has just begun in {out}; name a new folder")
        draft.write(manifest_in(out), load(out).name if (out / layout.RUN).exists() else name_for(out), marks)
    return _with_secrets(load_manifest(manifest_in(out)), request)


def outlives(earlier: Path, out: Path, request: Request) -> bool:
    """Whether `out` holds the successor that this request began, of a run whose folder has been deleted since."""
    if earlier.exists() or _marks(out).get(REQUEST) != _digest(request, out) or not (spec := begun_spec(out)):
        return False
    named = spec.continues and spec.continues.archive
    return bool(named and (out / FOLDER / named).resolve() == earlier.resolve())


def resumed(out: Path, request: Request, earlier: Run | None = None) -> Manifest:
    """The manifest in `out`, with the limits that are asked for now."""
    path = manifest_in(out)
    with claim(out):
        documents = all_documents(path)
        run = _run_among(documents)
        spec = merged(with_limits(run["spec"], request), request.spec)
        if earlier and isinstance(earlier.location, InArchive) and not begun_spec(out):
            folder = folder_of(earlier)  # it may have been moved since the last try
            place = os.path.relpath(folder, path.parent) if folder else earlier.location.location
            spec |= {"continues": {"archive": place}}
        has_changed, run["spec"] = spec != run["spec"], spec
        manifest = manifest_of(documents, path)
        if has_changed and (out / layout.RUN).exists():
            check_unchanged(load(out).objects.run, manifest.run)
        if has_changed:
            write_documents(path, documents)
    return _with_secrets(manifest, request)


def _with_secrets(manifest: Manifest, request: Request) -> Manifest:
    return replace(manifest, secrets=request.manifest.secrets | manifest.secrets) if request.manifest else manifest


def _run_among(documents: list[Json]) -> Json:
    return next((each for each in documents if each["kind"] == "EvolutionRun"), {})


def _marks(out: Path) -> dict[str, str]:
    run = _run_among(all_documents(manifest_in(out))) if os.path.isfile(manifest_in(out)) else {}
    annotations = run.get("metadata", {}).get("annotations") or {}
    return {name: annotations[name] for name in (EARLIER, REQUEST) if name in annotations}


def _digest(request: Request, out: Path) -> str:
    """Of what cannot change once a run has begun."""
    data = request.data and (request.data.url or request.data.path)
    place = os.path.relpath(data, out) if data and os.path.isabs(data) else data
    files = {name: digest_of(tree) for name, tree in request.files.items()}
    fixed = [place, files, request.domain, request.model, request.meta_model]
    return hashlib.sha256(json.dumps(fixed, sort_keys=True).encode()).hexdigest()[:16]
