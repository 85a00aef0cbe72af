"""`submit` and `restore`: from a laptop to a cluster."""

import asyncio
import secrets
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from rich.console import Console

from hyperagents.api.base import API_VERSION, BadInput, Json
from hyperagents.api.source import Source
from hyperagents.archive import layout
from hyperagents.archive.layout import LOCK
from hyperagents.archive.objects import load_objects
from hyperagents.archive.parts import put_file
from hyperagents.archive.store import Bucket, copy_keys
from hyperagents.archive.tree import LEFT_OUT_NAMES, write_tree
from hyperagents.local.manifest import Manifest, all_documents, load_manifest
from hyperagents.report.kubectl import Kubectl
from hyperagents.report.terminal import plain
from hyperagents.worker.prepare import seed
from hyperagents.worker.prepare.sources import fetch


def submit(console: Console, file: Path, namespace: str | None) -> None:
    manifest, documents = load_manifest(file), all_documents(file)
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
                        console.print(plain(f"Uploading {field}: {packed.tell():,} bytes"))
                        _replace(run, field, Source(upload=asyncio.run(put_file(uploads, layout.upload, packed))))
    console.print(plain(kubectl.send("apply", documents).strip()))
    _say_how_to_watch(console, manifest.run.name, kubectl)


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
        return None if Path(entry.name).name in LEFT_OUT_NAMES else entry

    with tarfile.open(fileobj=packed, mode="w", dereference=True) as tar:
        tar.add(path, path.resolve().name if path.is_dir() else path.name, filter=plain_entry)


def _replace(run: Json, field: str, source: Source) -> None:
    *steps, last = field.replace("[", ".").replace("]", "").split(".")
    place = run
    for step in steps:
        place = place[int(step) if step.isdigit() else step]  # type: ignore[index]
    place[last] = source.wire()


def restore(console: Console, archive: str, name: str | None, namespace: str | None) -> None:
    kubectl = Kubectl(namespace)
    if "://" not in archive and not Path(archive).is_dir():
        raise BadInput(f"there is no folder {archive}; give a run's output folder, or its status.archive")
    home, location = kubectl.home(), archive.rstrip("/")
    with kubectl.store() as open_bucket:
        is_home = location.rpartition("/")[0] == home
        source = open_bucket(location) if is_home else Bucket(location if "://" in archive else Path(archive).resolve())
        earlier = asyncio.run(load_objects(source)).run
        metadata = {"name": name or earlier.name, "labels": earlier.metadata.labels}
        if not is_home:
            location = f"{home}/{metadata['name']}-{secrets.token_hex(4)}"
        spec = earlier.spec.but(resume_from=location).wire()
        run = [{"apiVersion": API_VERSION, "kind": earlier.kind, "metadata": metadata, "spec": spec}]
        try:
            kubectl.send("create", run, "--dry-run=server")
        except BadInput as error:
            raise BadInput(f"{error}\nIf that name is taken, delete that run or give --name") from None
        if not is_home:
            keys = [key for key in asyncio.run(source.keys("")) if key != LOCK]
            console.print(plain(f"Copying {len(keys):,} files to {location}"))
            asyncio.run(copy_keys(source, keys, open_bucket(location)))
    console.print(plain(kubectl.send("create", run, "--save-config").strip()))
    _say_how_to_watch(console, name or earlier.name, kubectl)


def _say_how_to_watch(console: Console, run: str, kubectl: Kubectl) -> None:
    console.print(
        plain(f"Follow it with: hyperagents watch {run}" + f" -n {kubectl.namespace}" * bool(kubectl.namespace))
    )
