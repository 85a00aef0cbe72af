"""An agent's `mounts`. The prepare Job reads them once, leaves out what agents may not see, and archives them."""

import asyncio
import hashlib
import os
import stat
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hyperagents.api.base import BadInput
from hyperagents.api.run import PreparedMount
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.links import stray_link
from hyperagents.archive.parts import put_file
from hyperagents.archive.store import Store
from hyperagents.archive.tree import name_largest
from hyperagents.inputs.privacy.private import Private
from hyperagents.inputs.privacy.selection import MOST_NAMED, Selection, Why, select
from hyperagents.inputs.sources import fetch_with_links, inside, place_within, places_of_domains, reading
from hyperagents.inputs.unpacking import MOST_BYTES, MOST_FILES
from hyperagents.runtime.settings import SourceSettings, mount_name

BLOCK_BYTES = 4096
PRIVATE = "agents may not see data, domain code, manifests, keys or a run's output"


@dataclass(frozen=True)
class Contents:
    where: str
    path: Path
    file: str | None
    """Its name, if it is one file."""
    selection: Selection

    @property
    def entries(self) -> dict[str, os.stat_result]:
        return self.selection.taken

    def pack(self, packed: IO[bytes], top: str = "") -> None:
        """Packs the mount reproducibly. If it is a folder, its files are put under `top`."""
        with reading(self.where), tarfile.open(fileobj=packed, mode="w") as tar:
            for name, info in sorted(self.entries.items()):
                path, entry = self._path_of(name), tarfile.TarInfo(name if self.file else os.path.join(top, name))
                if stat.S_ISLNK(info.st_mode):
                    entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path)
                    tar.addfile(entry)
                    continue
                entry.size, entry.mode = info.st_size, 0o755 if info.st_mode & stat.S_IXUSR else 0o644
                with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as content:
                    tar.addfile(entry, content)

    def check_fit_to_copy(self) -> None:
        sizes = {name: info.st_size for name, info in self.entries.items()}
        if sum(sizes.values()) > MOST_BYTES:
            limit = f"it is over the limit of {MOST_BYTES >> 30} GiB: {name_largest(sizes)}"
            raise BadInput(f"{self.where}: {limit}; give a smaller part, or on a cluster a volume claim")
        links = {name: os.readlink(self._path_of(name)) for name, i in self.entries.items() if stat.S_ISLNK(i.st_mode)}
        if stray := stray_link(links):
            raise BadInput(f"{self.where}: {stray}; mount a folder that holds both, or replace the link with a copy")
        for name, info in self.entries.items():
            if name not in links and not stat.S_ISREG(info.st_mode):
                raise BadInput(f"{self.where}: {name!r} is a pipe, a socket or a device; remove it")

    def _path_of(self, name: str) -> Path:
        return self.path if self.file else self.path / name


def read(spec: RunSpec, where: str, private: Private, settings: SourceSettings, scratch: Path) -> Contents:
    source = spec.sources()[where]
    is_claim = bool(source.persistent_volume_claim and not settings.manifest_folder)
    with reading(where):
        if is_claim:  # a claim is mounted as it is, so nothing in it is unpacked
            named = inside(settings.mounts / mount_name(where), source.sub_path or "")
        else:
            named, _ = fetch_with_links(source, where, settings, scratch)
        top = named.resolve()
        for other, data in spec.sources().items():
            if other.startswith("spec.domains") and other.endswith(".data") and place_within(source, data, settings):
                raise BadInput(f"{where}: it is {other} or a part of it, which has held-out labels; keep the two apart")
        if any(map(top.is_relative_to, private.own)):
            raise BadInput(f"{where}: it is the manifest, or lies in the output folder, and {PRIVATE}; name another")
        if source.path and Path.home().resolve().is_relative_to(top):
            raise BadInput(f"{where}: it holds your whole home folder, with your keys; name only what the agent needs")
        places = places_of_domains(spec, where, top, settings)
        places |= dict.fromkeys((settings.mounts.resolve(), scratch.resolve()), Why.RUN)
        selection = select(top, private, places, most_files=sys.maxsize if is_claim else MOST_FILES)
    if top in private.data:
        raise BadInput(f"{where}: it is {Why.DATA}, and {PRIVATE}; name other files")
    if named.is_file() and selection.taken:  # if it is a link, use the link's name
        selection.taken = {named.name: selection.taken[top.name]}
    found = Contents(where, top, named.name if named.is_file() else None, selection)
    if len(found.entries) > MOST_FILES and not is_claim:
        raise BadInput(f"{where}: it is over the limit of {MOST_FILES:,} files; give a smaller part")
    if selection.private and (is_claim or not found.entries):
        name, fix = selection.private[0], "name a folder without that in subPath" if is_claim else "name other files"
        raise BadInput(f"{where}: it holds {name!r}, which is {selection.left_out[name]}, and {PRIVATE}; {fix}")
    if not found.entries:
        raise BadInput(f"{where}: it has no files; check its path")
    if not is_claim:
        found.check_fit_to_copy()
    return found


async def save(
    spec: RunSpec, where: str, private: Private, settings: SourceSettings, store: Store | None, scratch: Path
) -> tuple[PreparedMount, list[str]]:
    """Saves a mount, and returns it with notices for the user. Without a store, nothing is written."""
    mount = spec.agent.mounts_by_field()[where]
    found = await asyncio.to_thread(read, spec, where, private, settings, scratch)
    prepared = PreparedMount(
        name=mount.name, request=mount.source.hashed(), file=found.file, left_out=found.selection.private[:MOST_NAMED]
    )
    if mount.source.persistent_volume_claim:
        place = found.path.relative_to((settings.mounts / mount_name(where)).resolve())
        return prepared.but(sub_path=str(place) if place.parts else None), []
    with tempfile.TemporaryFile() as packed:
        await asyncio.to_thread(found.pack, packed)
        packed.seek(0)
        if store:
            digest = await put_file(store, layout.mount, packed)
        else:
            digest = hashlib.file_digest(packed, "sha256").hexdigest()
    size = sum(info.st_size + BLOCK_BYTES for info in found.entries.values())
    return prepared.but(digest=digest, size=size), list(found.selection.notices(f"the mount {mount.name}"))
