"""Sends a manifest, with the files that it names, to a cluster."""

import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from hyperagents.api.base import BadInput, Json
from hyperagents.api.source import Source
from hyperagents.archive import layout
from hyperagents.archive.parts import put_file
from hyperagents.archive.tree import is_left_out, write_tree
from hyperagents.client.blocking import run_blocking
from hyperagents.client.kubectl import Kubectl, Submitted
from hyperagents.local.manifest import Manifest, all_documents, is_made_by_a_run
from hyperagents.worker.prepare import seed
from hyperagents.worker.prepare.sources import fetch


def submit_manifest(manifest: Manifest, namespace: str | None, on_progress: Callable[[str], None]) -> Submitted:
    documents = [document for document in all_documents(manifest.path) if not is_made_by_a_run(document)]
    run = next(document for document in documents if document["kind"] == "EvolutionRun")
    kubectl = Kubectl(namespace or run["metadata"].get("namespace"))
    for field, other in manifest.run.spec.other_runs().items():
        if other.archive and "://" not in other.archive:
            raise BadInput(f"{field}.archive is a folder here; `hyperagents restore` it first, and name it with `run`")
    with tempfile.TemporaryDirectory() as scratch:
        if local := _local_sources(manifest, Path(scratch)):
            with kubectl.store() as open_bucket:
                uploads = open_bucket(f"{kubectl.home()}/{layout.UPLOADS}")
                for field, path in local.items():
                    with tempfile.TemporaryFile() as packed:
                        _pack(path, packed)
                        on_progress(f"Uploading {field}: {packed.tell():,} bytes")
                        _replace(run, field, Source(upload=run_blocking(put_file(uploads, layout.upload, packed))))
    return Submitted(manifest.run.name, kubectl.namespace, kubectl.send("apply", documents).strip())


def _local_sources(manifest: Manifest, scratch: Path) -> dict[str, Path]:
    settings = manifest.mount_sources(scratch / "mounts")
    sources = {field: source for field, source in manifest.run.spec.sources().items() if source.path}
    paths = {field: fetch(source, field, settings, scratch).path for field, source in sources.items()}
    if folder := paths.pop(seed.FIELD, None):  # keys and labels that lie in an agent's folder must not travel with it
        write_tree(seed.from_folder(folder, [*settings.private, *paths.values()]), scratch / "agent")
        paths[seed.FIELD] = scratch / "agent"
    return paths


def _pack(path: Path, packed: IO[bytes]) -> None:
    """The same files give the same digest, so that submitting again is no change to the run."""

    def plain_entry(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.mtime, entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, 0, "", ""
        _, is_inside, name = entry.name.rpartition("/")  # what the user named goes, whatever it is called
        return None if is_inside and is_left_out(name) else entry

    with tarfile.open(fileobj=packed, mode="w", dereference=True) as tar:
        tar.add(path, path.resolve().name if path.is_dir() else path.name, filter=plain_entry)


def _replace(run: Json, field: str, source: Source) -> None:
    *steps, last = field.replace("[", ".").replace("]", "").split(".")
    parent: Any = run
    for step in steps:
        parent = parent[int(step) if step.isdigit() else step]
    parent[last] = source.wire()
