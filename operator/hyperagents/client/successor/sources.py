"""Finds the earlier run's sources again. Its folder may have been moved, and may be deleted after this."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hyperagents.api.base import BadInput, Json
from hyperagents.api.source import Source
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.history import load_tree
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store, require
from hyperagents.archive.tree import File, Tree, read_tree
from hyperagents.client.locate import InArchive, InCluster
from hyperagents.client.restart import kept_manifest
from hyperagents.client.run import Run
from hyperagents.client.successor.request import Say
from hyperagents.inputs import seed
from hyperagents.inputs.datasets import unpack_code
from hyperagents.inputs.manifest import Manifest, all_documents, load_manifest
from hyperagents.inputs.privacy.keys import secret_names
from hyperagents.runtime.scratch import scratch_folder


def folder_of(run: Run) -> Path | None:
    place = run.location.location if isinstance(run.location, InArchive) else None
    return place if isinstance(place, Path) else None


@dataclass
class Carrier:
    """Gives the successor's version of each source. Paths are absolute, or lead into `files`."""

    earlier: Run
    given: Manifest | None
    say: Say
    files: dict[str, Tree] = field(default_factory=dict)
    config_maps: dict[str, Json] = field(default_factory=dict)

    def carried(self, spec: RunSpec, where: str, source: Source) -> Source | None:
        is_data, is_agent = where.endswith("].data"), where == seed.FIELD
        if (path := self._path_of(source)) and not self._is_in_earlier_folder(path):
            return source.but(path=str(path))
        if (path or source.upload) and (is_data or is_agent):
            return None  # a copy that was made for the earlier run, whose archive has the tasks and the agent
        if path:
            tree = read_tree(path, keep_links=True) if path.is_dir() else {path.name: File(path.read_bytes())}
            return source.but(path=self._keep(where, tree) + ("" if path.is_dir() else f"/{path.name}"))
        if source.url or source.git or (self._is_on_cluster and not source.path):
            return source
        if is_data:
            self.say(f"{where} is not read again, so the run goes on with the archived tasks. --data gives new ones.")
            return None
        if is_agent:
            self.say(f"{where} is not found, and is left out. The seed is the earlier run's best agent either way.")
            return None
        if source.config_map and (document := self._config_map(source.config_map.name)):
            self.config_maps[source.config_map.name] = document
            return source
        if tree := self.earlier.read(_archived, spec, where):
            self.say(f"{where} is not found, so the copy in the earlier run's archive is used.")
            return Source(path=self._keep(where, tree))
        raise BadInput(f"{where} of {self.earlier.name} is not found; give that run's manifest with --manifest")

    def place_of(self, archive: str) -> str:
        """Of another run's archive that the earlier run named."""
        return archive if "://" in archive else str(self._path_of(Source(path=archive)) or archive)

    def inline_secrets(self, spec: RunSpec) -> list[str]:
        """Those that the successor needs, and that only the earlier manifest holds."""
        if self._is_on_cluster or self.given or not self._manifest:
            return []
        return sorted(secret_names(spec) & self._manifest.secrets.keys())

    @property
    def _is_on_cluster(self) -> bool:
        return isinstance(self.earlier.location, InCluster)

    def _keep(self, where: str, tree: Tree) -> str:
        name = "-".join(where.removeprefix("spec.").replace("[", ".").replace("]", "").split("."))
        self.files[name] = tree
        return name

    def _is_in_earlier_folder(self, path: Path) -> bool:
        return bool((folder := folder_of(self.earlier)) and path.is_relative_to(folder))

    def _path_of(self, source: Source) -> Path | None:
        if not source.path:
            return None
        own = Path(source.path).expanduser()
        places = [own] if own.is_absolute() else [each.parent / own for each in self._manifest_places]
        if set(own.parts) == {".."} and not self.given:
            places.reverse()  # such a path exists at any depth, so where the run began counts first
        return next(filter(os.path.exists, (Path(os.path.normpath(each)) for each in places)), None)

    @cached_property
    def _manifest_places(self) -> list[Path]:
        """Where the earlier manifest is or was, the likeliest first."""
        status, folder = self.earlier.status, folder_of(self.earlier)
        places = [self.given.path if self.given else None, kept_manifest(self.earlier.location)]
        if status.local_arguments and not self._is_on_cluster:
            began = Path(status.local_arguments[0])
            if folder and status.archive:  # the whole project may have been moved or copied, as in CI
                moved = Path(os.path.normpath(folder / os.path.relpath(began, status.archive)))
                places.append(moved if moved.is_file() else None)
            places.append(began)
        return list(filter(None, places))

    @cached_property
    def _manifest(self) -> Manifest | None:
        for place in filter(os.path.isfile, self._manifest_places):
            with suppress(BadInput):
                return load_manifest(place)
        return None

    def _config_map(self, name: str) -> Json | None:
        documents = all_documents(self._manifest.path) if self._manifest else []
        return next((d for d in documents if d["kind"] == "ConfigMap" and d["metadata"]["name"] == name), None)


async def _archived(objects: RunObjects, store: Store, spec: RunSpec, where: str) -> Tree:
    """A domain's code or a baseline. Empty for any other source."""
    prepared = objects.run.status.prepared
    assert prepared
    if control := spec.verdict.agents_by_field().get(where):
        commit = next((each.commit for each in prepared.controls or () if each.name == control.title), None)
        return await load_tree(store, [commit]) if commit else {}
    codes = {f"spec.domains[{index}].code": prepared.domain(each.name).code for index, each in enumerate(spec.domains)}
    if not (digest := codes.get(where)):
        return {}
    with scratch_folder() as scratch:
        folder = unpack_code(await require(store, layout.code(digest)), scratch)
        return read_tree(folder) if folder else {}
