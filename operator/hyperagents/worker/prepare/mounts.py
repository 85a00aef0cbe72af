"""An agent's `mounts`: read once at prepare, without what agents may not see, and kept in the archive."""

import asyncio
import filecmp
import hashlib
import os
import stat
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from hyperagents.api.base import BadInput
from hyperagents.api.run import PreparedMount
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.links import stray_link
from hyperagents.archive.parts import put_file
from hyperagents.archive.store import Store
from hyperagents.archive.tree import holds_keys, is_left_out, name_largest
from hyperagents.runtime.settings import SourceSettings, mount_name
from hyperagents.worker.prepare.sources import fetch_with_links, inside, place_within, reading
from hyperagents.worker.prepare.unpacking import MOST_BYTES, MOST_FILES

MOST_NAMED = 8
BLOCK_BYTES = 4096
TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
PRIVATE = "agents may not see data, domain code, manifests, keys or a run's output"


@dataclass(frozen=True)
class Contents:
    where: str
    path: Path
    file: str | None
    """Its name, if it is one file."""
    entries: dict[str, os.stat_result] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def pack(self, packed: IO[bytes], top: str = "") -> None:
        """The same files give the same bytes. A folder's are put under `top`."""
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


def read(spec: RunSpec, where: str, data: Sequence[Path], settings: SourceSettings, scratch: Path) -> Contents:
    """`data` are the files that the domains were read from."""
    source = spec.sources()[where]
    is_claim = bool(source.persistent_volume_claim and not settings.manifest_folder)
    with reading(where):
        if is_claim:  # it is shown as it is, so nothing in it is unpacked
            named = inside(settings.mounts / mount_name(where), source.sub_path or "")
        else:
            named, _ = fetch_with_links(source, where, settings, scratch)
        found = Contents(where, named.resolve(), named.name if named.is_file() else None)
        private = [path.resolve() for path in (*settings.private, *data)]
        hidden = {
            *private,
            *_places_of_domains(spec, where, found.path, settings),
            settings.mounts.resolve(),
            scratch.resolve(),
        }
        if any(found.path.is_relative_to(path.resolve()) for path in settings.private):
            raise BadInput(f"{where}: it is the manifest, or lies in the output folder, and {PRIVATE}; name another")
        if source.path and Path.home().resolve().is_relative_to(found.path):
            raise BadInput(f"{where}: it holds your whole home folder, with your keys; name only what the agent needs")
        for name, info in _entries(found, hidden, _originals(settings.private, data)):
            found.entries[name] = info
            if len(found.entries) > MOST_FILES and not is_claim:
                raise BadInput(f"{where}: it is over the limit of {MOST_FILES:,} files; give a smaller part")
    if found.left_out and (is_claim or not found.entries):
        fix = "name a folder without that in subPath" if is_claim else "name other files"
        raise BadInput(f"{where}: it holds {found.left_out[0]!r}, and {PRIVATE}; {fix}")
    if not found.entries:
        raise BadInput(f"{where}: it has no files; check its path")
    if not is_claim:
        found.check_fit_to_copy()
    return found


def _places_of_domains(spec: RunSpec, where: str, top: Path, settings: SourceSettings) -> Iterator[Path]:
    """Where the domains' sources lie in the mount, as when both come from one repository."""
    sources = spec.sources()
    for other, source in sources.items():
        if not other.startswith("spec.domains"):
            continue
        if other.endswith(".data") and place_within(sources[where], source, settings):
            raise BadInput(f"{where}: it is {other} or a part of it, which has held-out labels; keep the two apart")
        if place := place_within(source, sources[where], settings):
            yield top / place


def _originals(private: Sequence[Path], data: Sequence[Path]) -> list[Path]:
    """The files whose copies stay out too. Other files of a data folder, such as its licence, give nothing away."""
    tables = [path for folder in data if folder.is_dir() for path in folder.iterdir() if path.suffix.lower() in TABLES]
    return [path for path in (*private, *data, *tables) if path.is_file()]


def _entries(found: Contents, hidden: set[Path], originals: Sequence[Path]) -> Iterator[tuple[str, os.stat_result]]:
    """All but folders. Links are not followed. What is private is added to `found.left_out` instead."""
    sizes = {path: path.stat().st_size for path in originals}
    pending = [(found.path, found.file or "")]
    while pending:
        path, name = pending.pop()
        info = path.lstat()
        is_folder = stat.S_ISDIR(info.st_mode)
        is_archive = is_folder and all(os.path.lexists(path / key) for key in (layout.FORMAT, layout.RUN))
        is_copy = stat.S_ISREG(info.st_mode) and any(
            0 < size == info.st_size and filecmp.cmp(path, original, shallow=False) for original, size in sizes.items()
        )
        if path in hidden or is_archive or is_copy or (name and holds_keys(path.name)):
            found.left_out.append(name or ".")
        elif path != found.path and is_left_out(path.name):
            continue
        elif is_folder:
            pending += [(path / entry, os.path.join(name, entry)) for entry in sorted(os.listdir(path), reverse=True)]
        else:
            yield name, info


async def save(
    spec: RunSpec, where: str, data: Sequence[Path], settings: SourceSettings, store: Store | None, scratch: Path
) -> PreparedMount:
    """Without a store it only finds out what would be saved."""
    mount = spec.agent.mounts_by_field()[where]
    found = await asyncio.to_thread(read, spec, where, data, settings, scratch)
    prepared = PreparedMount(
        name=mount.name, request=mount.source.hashed(), file=found.file, left_out=found.left_out[:MOST_NAMED]
    )
    if mount.source.persistent_volume_claim:
        place = found.path.relative_to((settings.mounts / mount_name(where)).resolve())
        return prepared.but(sub_path=str(place) if place.parts else None)
    with tempfile.TemporaryFile() as packed:
        await asyncio.to_thread(found.pack, packed)
        packed.seek(0)
        if store:
            digest = await put_file(store, layout.mount, packed)
        else:
            digest = hashlib.file_digest(packed, "sha256").hexdigest()
    return prepared.but(digest=digest, size=sum(info.st_size + BLOCK_BYTES for info in found.entries.values()))


def notice(name: str, left_out: Sequence[str]) -> str:
    return f"the mount {name} is without {', '.join(repr(path[:80]) for path in left_out[:MOST_NAMED])}: {PRIVATE}"
