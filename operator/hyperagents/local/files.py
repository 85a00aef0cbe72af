"""Notices cheaply that the files which a manifest names were edited. The prepare Job finds out what that means."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from hyperagents.archive.tree import LEFT_OUT_NAMES
from hyperagents.local.manifest import Manifest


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


def _files(top: Path, left_out: tuple[Path, ...]) -> Iterator[Path]:
    if top.is_file():
        yield top
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(n for n in folders if n not in LEFT_OUT_NAMES and Path(folder, n) not in left_out)
        links = [name for name in folders if Path(folder, name).is_symlink()]
        yield from (path for name in sorted(names + links) if (path := Path(folder, name)) not in left_out)
