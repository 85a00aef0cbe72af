"""Sends a manifest, with the files that it names, to a cluster."""

import tarfile
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from hyperagents.api.base import LOCAL_ONLY_LABEL, BadInput, Json
from hyperagents.api.source import Source
from hyperagents.archive import layout
from hyperagents.archive.parts import put_file
from hyperagents.archive.tree import entries_to_upload, holds_keys, write_tree
from hyperagents.client.blocking import run_blocking
from hyperagents.client.kubectl import Kubectl, Submitted
from hyperagents.local.manifest import Manifest, all_documents, is_made_by_a_run
from hyperagents.worker.prepare import mounts, other_agents, seed
from hyperagents.worker.prepare.sources import fetch


def submit_manifest(manifest: Manifest, namespace: str | None, on_progress: Callable[[str], None]) -> Submitted:
    if part := manifest.run.metadata.labels.get(LOCAL_ONLY_LABEL):
        fix = "write it as a plain `def` that uses only other such functions, constants and installed modules"
        raise BadInput(f"this run's {part} is pickled, and cannot travel to a cluster; {fix}")
    documents = [document for document in all_documents(manifest.path) if not is_made_by_a_run(document)]
    run = next(document for document in documents if document["kind"] == "EvolutionRun")
    kubectl = Kubectl(namespace or run["metadata"].get("namespace"))
    for field, other in manifest.run.spec.other_runs().items():
        if other.archive and "://" not in other.archive:
            raise BadInput(f"{field}.archive is a folder here; `hyperagents restore` it first, and name it with `run`")
    with tempfile.TemporaryDirectory() as scratch:
        if local := _local_sources(manifest, Path(scratch), on_progress):
            with kubectl.store() as open_bucket:
                uploads = open_bucket(f"{kubectl.home()}/{layout.UPLOADS}")
                for field, write in local.items():
                    with tempfile.TemporaryFile() as packed:
                        write(packed)
                        on_progress(f"Uploading {field}: {packed.tell():,} bytes")
                        _replace(run, field, Source(upload=run_blocking(put_file(uploads, layout.upload, packed))))
    return Submitted(manifest.run.name, kubectl.namespace, kubectl.send("apply", documents).strip())


def _local_sources(
    manifest: Manifest, scratch: Path, say: Callable[[str], None]
) -> dict[str, Callable[[IO[bytes]], None]]:
    """What packs each. Keys and labels that lie in an agent's folder or a mount must not travel with it."""
    spec, settings = manifest.run.spec, manifest.mount_sources(scratch / "mounts")
    sources = {field: source for field, source in spec.sources().items() if source.path}
    mounted = {field: mount for field, mount in spec.agent.mounts_by_field().items() if field in sources}
    further = [field for field in spec.other_agents() if field in sources]
    others = {field: source for field, source in sources.items() if field not in (seed.FIELD, *mounted, *further)}
    paths = {field: fetch(source, field, settings, scratch).path for field, source in others.items()}
    packers: dict[str, Callable[[IO[bytes]], None]] = {field: partial(pack, path) for field, path in paths.items()}
    for field, path in paths.items():
        for surprise in _surprises(path) if path.is_dir() else ():
            say(f"The upload of {field} {surprise}")
    agents = {field: other_agents.read(spec, field, list(paths.values()), settings, scratch) for field in further}
    if seed.FIELD in sources:
        agents[seed.FIELD] = seed.from_source(spec, list(paths.values()), settings, scratch)[0]
    for number, (field, tree) in enumerate(agents.items()):
        (folder := scratch / "agents" / str(number) / "agent").mkdir(parents=True)
        write_tree(tree, folder)
        packers[field] = partial(pack, folder, keep_links=True)
    for field, mount in mounted.items():
        data = [path for other, path in paths.items() if other.startswith("spec.domains")]
        contents = mounts.read(spec, field, data, settings, scratch)
        if contents.left_out:
            say(mounts.notice(mount.name, contents.left_out))
        packers[field] = partial(contents.pack, top=mount.name)
    return packers


def pack(path: Path, packed: IO[bytes], *, keep_links: bool = False) -> None:
    """The same files give the same digest, so that submitting again is no change to the run."""

    def plain_entry(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.mtime, entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, 0, "", ""
        return entry

    top = path.resolve().name if path.is_dir() else path.name
    with tarfile.open(fileobj=packed, mode="w", dereference=not keep_links) as tar:
        tar.add(path, top, recursive=keep_links, filter=plain_entry)
        for each in entries_to_upload(path) if path.is_dir() and not keep_links else ():
            tar.add(each, f"{top}/{each.relative_to(path)}", recursive=False, filter=plain_entry)


def _surprises(folder: Path) -> Iterator[str]:
    """Where the upload differs from the folder in a way that may matter."""
    entries = list(entries_to_upload(folder))
    keys = [each for inner in (folder, *entries) if inner.is_dir() for each in inner.iterdir() if holds_keys(each.name)]
    foreign = [each for each in entries if each.is_symlink() and not each.resolve().is_relative_to(folder.resolve())]
    for paths, what in ((keys, "is without files that may hold keys"), (foreign, "has what links lead to outside it")):
        if names := sorted(repr(str(path.relative_to(folder))) for path in paths):
            more = f" and {len(names) - mounts.MOST_NAMED:,} more" if names[mounts.MOST_NAMED :] else ""
            yield f"{what}: {', '.join(names[: mounts.MOST_NAMED])}{more}"


def _replace(run: Json, field: str, source: Source) -> None:
    *steps, last = field.replace("[", ".").replace("]", "").split(".")
    parent: Any = run
    for step in steps:
        parent = parent[int(step) if step.isdigit() else step]
    parent[last] = source.wire()
