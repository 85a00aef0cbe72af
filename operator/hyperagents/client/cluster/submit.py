"""Sends a manifest, with the files that it names, to a cluster."""

import base64
import contextlib
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from hyperagents.api.base import AGENT_PATH_ANNOTATION, GROUP, LOCAL_ONLY_LABEL, BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.source import Source
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout, succession
from hyperagents.archive.objects import load_run
from hyperagents.archive.parts import put_file
from hyperagents.archive.tree import Tree, entries_to_upload, write_tree
from hyperagents.client.blocking import run_blocking
from hyperagents.client.cluster.kubectl import Kubectl, KubectlFailed, Submitted
from hyperagents.client.cluster.restore import copy_archive
from hyperagents.client.fields import set_field
from hyperagents.domain import Dataset
from hyperagents.domain.images import BadImage
from hyperagents.inputs import mounts, other_agents, production, seed
from hyperagents.inputs.agent_folder import from_source
from hyperagents.inputs.datasets import load_domain
from hyperagents.inputs.earlier_data import Earlier, in_own_archive
from hyperagents.inputs.init.traces import are_traces
from hyperagents.inputs.manifest import Manifest, all_documents, is_made_by_a_run
from hyperagents.inputs.masked_data import DomainUnavailable, masked_data, names_masked_copy
from hyperagents.inputs.privacy.ignored import notices
from hyperagents.inputs.privacy.keys import marks_of_run, secret_names
from hyperagents.inputs.privacy.private import Private
from hyperagents.inputs.privacy.selection import named, select
from hyperagents.inputs.sources import fetch, place_in_repository
from hyperagents.runtime.scratch import scratch_folder
from hyperagents.runtime.settings import SourceSettings


class Upload(NamedTuple):
    write: Callable[[IO[bytes]], None]
    sub_path: str | None = None


def submit_manifest(
    manifest: Manifest, namespace: str | None, on_progress: Callable[[str], None], *, only_new: bool = False
) -> Submitted:
    """With `only_new`, the API server refuses a run whose name is taken."""
    if part := manifest.run.metadata.labels.get(LOCAL_ONLY_LABEL):
        fix = "write a plain `def` or `class` that uses only others of that kind, constants and installed modules"
        raise BadInput(
            f"this run's {part} {'are' if part == 'tools' else 'is'} pickled, and cannot travel to a cluster; {fix}"
        )
    documents = [document for document in all_documents(manifest.path) if not is_made_by_a_run(document)]
    run = next(document for document in documents if document["kind"] == "EvolutionRun")
    kubectl = Kubectl(namespace or run["metadata"].get("namespace"))
    for field, other in manifest.run.spec.other_runs().items():
        if other.archive and "://" not in other.archive and field != succession.FIELD:
            raise BadInput(f"{field}.archive is a folder here; `hyperagents restore` it first, and name it with `run`")
    if production.is_gone(spec := manifest.run.spec, manifest.folder):
        on_progress(f"{production.GONE}.")
        del run["spec"]["agent"]["source"]
        manifest = replace(manifest, run=manifest.run.but(spec=spec.but(agent=spec.agent.but(source=None))))
    if spec.continues and spec.continues.archive and "://" not in spec.continues.archive:
        run["spec"]["continues"] = {"archive": _upload_earlier_run(manifest, kubectl, on_progress)}
    with scratch_folder() as scratch:
        here = SourceSettings(mounts=scratch, manifest_folder=manifest.folder)
        if folder := place_in_repository(manifest.run.spec.agent.source, here):  # for `ship`; the upload cannot say
            given = run["metadata"].get("annotations") or {}
            run["metadata"]["annotations"] = {AGENT_PATH_ANNOTATION: f"{folder}/"} | given
        if local := _local_sources(manifest, kubectl, scratch, on_progress):
            with kubectl.store() as open_bucket:
                uploads = open_bucket(f"{kubectl.home()}/{layout.UPLOADS}")
                for field, (write, sub_path) in local.items():
                    with tempfile.TemporaryFile() as packed:
                        write(packed)
                        on_progress(f"Uploading {field}: {packed.tell():,} bytes")
                        digest = run_blocking(put_file(uploads, layout.upload, packed))
                        set_field(run, field, Source(upload=digest, sub_path=sub_path).wire())
    said = kubectl.send("create", documents, "--save-config") if only_new else kubectl.send("apply", documents)
    return Submitted(manifest.run.name, kubectl.namespace, said.strip())


def _upload_earlier_run(manifest: Manifest, kubectl: Kubectl, say: Callable[[str], None]) -> str:
    """Copies its folder beside the namespace's archives, unless it is there already, and returns that place."""
    source, earlier = run_blocking(succession.open_earlier(manifest.run, manifest.archive_of))
    location = f"{kubectl.home()}/{earlier.name}-{earlier.hashed()[:8]}"
    with kubectl.store() as open_bucket:
        if run_blocking(open_bucket(location).get(layout.RUN)) is None:
            copy_archive(source, open_bucket(location), location, say)
    return location


def _local_sources(
    manifest: Manifest, kubectl: Kubectl, scratch: Path, say: Callable[[str], None]
) -> dict[str, Upload]:
    """For each local source, a function that packs it, without the keys and labels in agent folders and mounts."""
    spec = manifest.run.spec
    sources = {field: source for field, source in spec.sources().items() if source.path}
    if not sources:
        return {}
    secrets = [*manifest.secrets.values(), *secrets_in_cluster(kubectl, secret_names(spec) - manifest.secrets.keys())]
    settings = manifest.mount_sources(scratch / "mounts").but(key_marks=marks_of_run(secrets))
    mounted = {field: mount for field, mount in spec.agent.mounts_by_field().items() if field in sources}
    agents = [field for field in (seed.FIELD, *spec.other_agents()) if field in sources]
    others = {field: source for field, source in sources.items() if field not in (*mounted, *agents)}
    paths = {field: fetch(source, field, settings, scratch).path for field, source in others.items()}
    packers: dict[str, Upload] = {}
    earlier = _earlier_data(spec, paths, kubectl)
    copies = _masked_copies(spec, paths, earlier, settings, scratch, say)
    datasets = _datasets(spec, copies, earlier, settings, scratch, say if agents or mounted else lambda _: None)
    for field, path in paths.items():
        if field in copies:
            say(f"In place of {field}, a copy with its credentials masked is uploaded.")
            packers[field] = Upload(partial(pack, copies[field]))
            continue
        found = select(path.resolve(), Private.of(settings), kind="code" if field.endswith(".code") else "data")
        entries = (
            [each for each in entries_to_upload(path) if not found.lacks(str(each.relative_to(path)))]
            if path.is_dir()
            else []
        )
        for line in (*found.notices(field), *_foreign_links(field, path, entries)) if path.is_dir() else ():
            say(_as_sentence(line))
        packers[field] = Upload(partial(pack, path, entries=entries))
        if field in datasets and datasets[field].files and path.is_file():
            beside = [path, *sorted(datasets[field].files)]
            packers[field] = Upload(partial(pack, path.parent, entries=beside), path.name)
    data = [path for field, path in paths.items() if field.startswith("spec.domains")]
    private = Private.of(settings, data, [each.splits for each in datasets.values()])
    for field in agents:
        agent = from_source(spec, field, private, settings, scratch)
        for line in notices(agent.selection, "the agent" if field == seed.FIELD else other_agents.title(spec, field)):
            say(_as_sentence(line))
        packers[field] = Upload(partial(pack_agent, agent.tree))
    for field, mount in mounted.items():
        contents = mounts.read(spec, field, private, settings, scratch)
        for line in contents.selection.notices(f"the mount {mount.name}"):
            say(_as_sentence(line))
        packers[field] = Upload(partial(contents.pack, top=mount.name))
    return packers


def secrets_in_cluster(kubectl: Kubectl, names: Iterable[str]) -> Iterator[dict[str, bytes]]:
    """The contents of the named Secrets that exist and that this user may read."""
    for name in names:
        with contextlib.suppress(KubectlFailed):
            yield {key: base64.b64decode(text) for key, text in kubectl.get("secret", name).get("data", {}).items()}


def _earlier_data(spec: RunSpec, paths: Mapping[str, Path], kubectl: Kubectl) -> dict[int, Earlier | None]:
    """For a successor's local data, by its domain's index. Empty if the earlier run cannot be read from here yet."""
    indexes = [index for index in range(len(spec.domains)) if f"spec.domains[{index}].data" in paths]
    if not (spec.continues and indexes):
        return {}
    with contextlib.suppress(BadInput, Blocked), kubectl.store() as open_bucket:
        named = spec.continues.run and kubectl.get(f"evolutionruns.{GROUP}", spec.continues.run)
        if location := (named.get("status", {}).get("archive") if named else spec.continues.archive):
            run = run_blocking(load_run(source := open_bucket(location)))
            return {index: run_blocking(in_own_archive(source, run, spec, index)) for index in indexes}
    return {}


def _masked_copies(
    spec: RunSpec,
    paths: Mapping[str, Path],
    earlier: Mapping[int, Earlier | None],
    settings: SourceSettings,
    scratch: Path,
    say: Callable[[str], None],
) -> dict[str, Path]:
    """By the field of its data, the file that a domain wants uploaded in the data's place."""
    copies = {}
    for index, domain in enumerate(spec.domains):
        where, folder = f"spec.domains[{index}]", scratch / f"masked-{index}"
        if (field := f"{where}.data") in paths:
            folder.mkdir()
            try:
                content = masked_data(domain, paths[field], where, settings, folder, earlier.get(index))
            except DomainUnavailable as error:
                (folder := folder / "text").mkdir()
                if names_masked_copy(domain, where, settings, folder) or are_traces(paths[field]):
                    fix = "make the domain work on this machine, or give the data as a volume or an address"
                    raise BadInput(
                        f"{field} is not uploaded, since its domain cannot mask it here ({error}); {fix}"
                    ) from None
                say(f"The data of {domain.name} is uploaded as it is, since its domain cannot run here to mask it.")
                continue
            if content is not None:
                copies[field] = folder / "masked"
                copies[field].touch()
                copies[field].chmod(0o644)  # the upload's digest must not depend on the umask
                copies[field].write_bytes(content)
    return copies


def _datasets(
    spec: RunSpec,
    copies: Mapping[str, Path],
    earlier: Mapping[int, Earlier | None],
    settings: SourceSettings,
    scratch: Path,
    say: Callable[[str], None],
) -> dict[str, Dataset]:
    """By the field of its data, those of the domains that this machine can read. The prepare Job later checks all."""
    datasets, domains = {}, list(spec.domains)
    for index, domain in enumerate(domains):
        if copy := copies.get(f"spec.domains[{index}].data"):  # it has the same tasks, and is quicker to read
            domains[index] = domain.but(data=Source(path=str(copy)))
    spec = spec.but(domains=domains)
    (scratch := scratch / "domains").mkdir()
    for index, domain in enumerate(spec.domains):
        if all(source.is_local for source in (domain.data, domain.code, domain.task_list, domain.wheels) if source):
            try:
                loaded = load_domain(spec, index, settings, scratch, earlier=earlier.get(index))
                datasets[f"spec.domains[{index}].data"] = loaded.dataset
                continue
            except (BadInput, Blocked) as error:  # it may need the cluster's image, or a ConfigMap there
                if isinstance(error.__context__, BadImage):  # the cluster would not get the files as they are here
                    raise
        say(f"The data of {domain.name} is not read here; the cluster will search the uploads for its rows.")
    return datasets


def pack_agent(tree: Tree, packed: IO[bytes]) -> None:
    with scratch_folder() as scratch:
        (folder := scratch / "agent").mkdir()
        write_tree(tree, folder)
        pack(folder, packed)


def pack(path: Path, packed: IO[bytes], entries: Sequence[Path] | None = None) -> None:
    """Packs files reproducibly, so that submitting the same files again does not change the run.

    With `entries`, it packs only those, and follows links. Without, it packs everything and keeps links as links.
    """
    keep_links = entries is None

    def plain_entry(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.mtime, entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, 0, "", ""
        return entry

    top = path.resolve().name if path.is_dir() else path.name
    with tarfile.open(fileobj=packed, mode="w", dereference=not keep_links) as tar:
        tar.add(path, top, recursive=keep_links, filter=plain_entry)
        for each in entries or ():
            tar.add(each, f"{top}/{each.relative_to(path)}", recursive=False, filter=plain_entry)


def _as_sentence(line: str) -> str:
    return f"{line[0].upper()}{line[1:]}."


def _foreign_links(field: str, folder: Path, entries: Sequence[Path]) -> Iterator[str]:
    foreign = [each for each in entries if each.is_symlink() and not each.resolve().is_relative_to(folder.resolve())]
    if names := [str(each.relative_to(folder)) for each in foreign]:
        yield f"the upload of {field} has what links lead to outside it: {named(names)}"
