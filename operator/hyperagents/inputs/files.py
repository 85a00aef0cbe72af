"""Detects cheaply that the files which a manifest names were edited. The prepare Job works out what changed."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from hyperagents.api.run import EvolutionRun
from hyperagents.api.source import Source
from hyperagents.archive.tree import LEFT_OUT_NAMES
from hyperagents.inputs.manifest import Manifest


def digest_of_files(manifest: Manifest, out: Path) -> str:
    digest = hashlib.sha256()
    for source in manifest.run.spec.sources().values():
        if source.config_map:
            digest.update(repr(sorted(manifest.config_maps.get(source.config_map.name, {}).items())).encode())
        elif source.path:
            for file in _files((manifest.folder / os.path.expanduser(source.path)).resolve(), (manifest.path, out)):
                if file.is_symlink():
                    digest.update(os.fsencode(f"{file.name} {file.readlink()}"))
                if not file.is_file():
                    continue
                info = file.stat()
                digest.update(repr((file.name, info.st_size, info.st_mtime_ns, info.st_mode)).encode())
    return digest.hexdigest()[:16]


def with_moved_sources(earlier: EvolutionRun, manifest: Manifest) -> EvolutionRun:
    """Takes the manifest's new path for an agent or data whose stored path is gone, as after the manifest was moved.

    The prepare Job then compares their content with the archive's.
    """

    def now(old: Source | None, new: Source | None) -> Source | None:
        if not (old and old.path and new and new.path):
            return old
        is_gone = not (manifest.folder / os.path.expanduser(old.path)).exists()
        # A path such as `../..` exists at any depth, so it cannot be recognised as gone.
        return old.but(path=new.path) if is_gone or _differ_in_depth(old.path, new.path) else old

    spec, wanted = earlier.spec, manifest.run.spec
    data = {each.name: each.data for each in wanted.domains}
    domains = [each.but(data=now(each.data, data.get(each.name))) for each in spec.domains]
    agent = spec.agent.but(source=now(spec.agent.source, wanted.agent.source))
    return earlier.but(spec=spec.but(agent=agent, domains=domains))


def _differ_in_depth(old: str, new: str) -> bool:
    return set(Path(old).parts) == {".."} and new.startswith("..")


def _files(top: Path, left_out: tuple[Path, ...]) -> Iterator[Path]:
    if top.is_file():
        yield top
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(n for n in folders if n not in LEFT_OUT_NAMES and Path(folder, n) not in left_out)
        links = [name for name in folders if Path(folder, name).is_symlink()]
        yield from (path for name in sorted(names + links) if (path := Path(folder, name)) not in left_out)
