"""Fetches a source into a local file or folder."""

import base64
import hashlib
import http.client
import os
import re
import shlex
import shutil
import tarfile
import urllib.request
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from git import GitCommandError

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.source import GitSource, Source
from hyperagents.api.spec import RunSpec
from hyperagents.archive.isolated_git import IsolatedGit
from hyperagents.archive.tree import name_largest
from hyperagents.inputs.privacy.selection import Why
from hyperagents.inputs.unpacking import MOST_BYTES, Unreadable, copy, members_of, refuse_oversize, unpack
from hyperagents.runtime.settings import SourceSettings, mount_name, read_mount

GIT_SECONDS = 1800
PACKED = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True)
class Fetched:
    path: Path
    identity: str
    """A commit, or the digest of what was read."""


def fetch(source: Source, field: str, settings: SourceSettings, scratch: Path) -> Fetched:
    """Fetches data or code that trusted code will read, so it keeps no links from a repository or a packed file."""
    with reading(field):
        path, commit = _fetch(source, field, settings, scratch, keep_links=False)
        return Fetched(path, commit or f"sha256:{_digest(path)}")


def fetch_with_links(source: Source, field: str, settings: SourceSettings, scratch: Path) -> tuple[Path, str | None]:
    """Fetches files for a sandbox, and the commit if there is one. The caller must not follow links among them."""
    with reading(field):
        return _fetch(source, field, settings, scratch, keep_links=True)


@contextmanager
def reading(field: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        fix = "" if isinstance(error, Unreadable) else "; check that it is whole and readable"
        message = re.sub(r"://[^/@\s]+@", "://", f"{field}: {error}{fix}")  # an address may hold a password
        raise Blocked(Reason.SOURCE_UNREADABLE, message) from None


def _fetch(
    source: Source, field: str, settings: SourceSettings, scratch: Path, *, keep_links: bool
) -> tuple[Path, str | None]:
    target, commit = scratch / mount_name(field), None
    target.mkdir()
    secret = read_mount(settings.mounts / mount_name(field, secret=True))
    if source.secret_ref and not secret:
        raise Unreadable(f"Secret {source.secret_ref.name!r} is missing or empty; create it")
    if source.git:
        path = target
        commit = _clone(source.git, secret, target, local=bool(settings.manifest_folder), keep_links=keep_links)
    elif source.upload:
        path = uploaded(source.upload, settings.uploads or scratch)
    else:
        path = _locate(source, secret, settings, settings.mounts / mount_name(field), target)
    path = _unpacked(path, scratch / f"{target.name}-unpacked", source.sub_path, keep_links)
    if source.sub_path:
        path = _unpacked(inside(path, source.sub_path), scratch / f"{target.name}-inner", None, keep_links)
    return path, commit


def place_in_repository(source: Source | None, settings: SourceSettings) -> str | None:
    if not (source and source.path and settings.manifest_folder):
        return None
    folder = (settings.manifest_folder / os.path.expanduser(source.path) / (source.sub_path or "")).resolve()
    return path_in_repository(folder) if folder.is_dir() else None


def repository_of(path: Path) -> Path | None:
    path = path.resolve()
    return next((each for each in (path, *path.parents) if os.path.exists(each / ".git")), None)


def path_in_repository(path: Path) -> str | None:
    return str(path.resolve().relative_to(top)) if (top := repository_of(path)) else None


def uploaded(digest: str, scratch: Path) -> Path:
    """Where prepare puts an upload before it is fetched."""
    return scratch / f"{digest}.tar"


def _locate(source: Source, secret: dict[str, bytes], settings: SourceSettings, mount: Path, target: Path) -> Path:
    if source.url:
        return _download(source.url, source.sha256, secret, target)
    if config_map := source.config_map:
        entries = read_mount(mount)
        if not entries:
            raise Unreadable(f"ConfigMap {config_map.name!r} is missing or empty; create it")
        if config_map.key and config_map.key not in entries:
            raise Unreadable(f"ConfigMap {config_map.name!r} has no {config_map.key!r}; it has {', '.join(entries)}")
        for name, content in entries.items():
            (target / name).write_bytes(content)
        return target / (config_map.key or "")
    if source.persistent_volume_claim:
        if settings.manifest_folder:
            raise Unreadable("persistentVolumeClaim works only on a cluster; use path")
        return mount
    if not settings.manifest_folder:
        raise Unreadable("path names a file on your machine; apply the manifest with `hyperagents submit`")
    path = settings.manifest_folder / os.path.expanduser(source.path or "")
    if not (path.is_file() or path.is_dir()):
        raise Unreadable(f"there is no file or folder {path}; a path is relative to the manifest")
    return path


def _authorization(secret: dict[str, bytes], *, basic_only: bool) -> str | None:
    token, user, password = (secret.get(name, b"").strip() for name in ("token", "username", "password"))
    if token and not basic_only:
        return f"Bearer {token.decode()}"
    if token or password:
        return f"Basic {base64.b64encode(b'%b:%b' % (user or b'git', password or token)).decode()}"
    return None


def _download(url: str, sha256: str | None, secret: dict[str, bytes], target: Path) -> Path:
    path = target / (Path(unquote(urlsplit(url).path)).name.lstrip(".") or "download")
    try:
        request = urllib.request.Request(url)
        if authorization := _authorization(secret, basic_only=False):
            request.add_unredirected_header("Authorization", authorization)
        with urllib.request.urlopen(request, timeout=60) as response:
            refuse_oversize(expected := int(response.headers.get("Content-Length", 0)))
            if copy(response, path, 0) < expected:
                raise Unreadable(f"the download of {url} broke off; try again")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreadable(
            f"{url} cannot be downloaded ({error}); check the url, and secretRef if it is private"
        ) from None
    if sha256 and (found := _digest(path)) != sha256:
        raise Unreadable(f"the download has sha256 {found}, not {sha256}; check the url, or correct sha256")
    return path


def _clone(source: GitSource, secret: dict[str, bytes], target: Path, *, local: bool, keep_links: bool) -> str:
    # Links that are not kept become plain files, so a repository cannot point trusted code at this Pod's Secrets.
    config = {"core.symlinks": str(keep_links), "core.autocrlf": "false", "core.hooksPath": os.devnull}
    if authorization := _authorization(secret, basic_only=True):
        config[f"http.{source.url}.extraHeader"] = f"Authorization: {authorization}"
    ssh = ["ssh", "-o", "BatchMode=yes"]
    for name, option in (("identity", "IdentityFile"), ("known_hosts", "UserKnownHostsFile")):
        if name in secret:
            (file := target.with_name(f"{target.name}-{name}")).touch(0o600)
            file.write_bytes(secret[name].strip() + b"\n")
            ssh += ["-o", f"{option}={file}"]
    git = IsolatedGit(target)
    git.update_environment(
        GIT_TERMINAL_PROMPT="0",
        GIT_ALLOW_PROTOCOL="https:http:ssh:git" + (":file" if local else ""),
        GIT_SSH_COMMAND=shlex.join(ssh),
        GIT_CONFIG_COUNT=str(len(config)),
        **{f"GIT_CONFIG_KEY_{number}": key for number, key in enumerate(config)},
        **{f"GIT_CONFIG_VALUE_{number}": value for number, value in enumerate(config.values())},
    )
    try:
        git.init("--template=")
        git.fetch("--depth=1", "--no-tags", "--", source.url, source.ref, kill_after_timeout=GIT_SECONDS)
        git.checkout("--detach", "FETCH_HEAD")
        commit = str(git.rev_parse("HEAD"))
    except GitCommandError as error:
        cause = " ".join(error.stderr.strip().removeprefix("stderr: ").strip("'").split())
        fix = "check url and ref, and secretRef if it is private"
        raise Unreadable(f"{source.url} at {source.ref} cannot be fetched ({cause}); {fix}") from None
    shutil.rmtree(target / ".git")
    return commit


def inside(root: Path, sub_path: str) -> Path:
    path = Path(os.path.realpath(root / sub_path))
    if not path.is_relative_to(root.resolve()):
        raise Unreadable(f"subPath {sub_path!r} leads out of the source; give a path inside it")
    if not path.exists():
        entries = ", ".join(sorted(entry.name for entry in root.iterdir())[:20]) if root.is_dir() else "only one file"
        raise Unreadable(f"subPath {sub_path!r} is not in the source, which has {entries}")
    return path


def _unpacked(path: Path, target: Path, sub_path: str | None, keep_links: bool) -> Path:
    if not (path.is_file() and path.name.lower().endswith(PACKED)):
        return path
    target.mkdir()
    unpack(members_of(path), target, path.name, keep_links=keep_links)
    # Packed downloads usually wrap everything in one folder.
    entries = [entry for entry in target.iterdir() if entry.name != "__MACOSX"]
    is_wrapped = len(entries) == 1 and not entries[0].is_symlink()
    return entries[0] if is_wrapped and not (sub_path and os.path.lexists(target / sub_path)) else target


def _digest(path: Path) -> str:
    if path.is_file():
        refuse_oversize(path.stat().st_size)
        with path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    files = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in (".git", ".venv")]
        files += [file for name in names if (file := Path(folder, name)).is_file()]
    sizes = {file.relative_to(path).as_posix(): file.stat().st_size for file in files}
    if sum(sizes.values()) > MOST_BYTES:
        raise Unreadable(f"it is over the limit of {MOST_BYTES >> 30} GiB: {name_largest(sizes)}; give a smaller part")
    listing = b"".join(b"%b %b\n" % (_digest(f).encode(), bytes(f.relative_to(path))) for f in sorted(files))
    return hashlib.sha256(listing).hexdigest()


def place_within(inner: Source, outer: Source, settings: SourceSettings) -> Path | None:
    """The path of `inner` within `outer`, or None if it is outside. For the same source, the path is `.`."""
    (origin, place), (outer_origin, top) = _place(inner, settings), _place(outer, settings)
    return place.relative_to(top) if origin == outer_origin and place.is_relative_to(top) else None


def places_of_domains(spec: RunSpec, where: str, top: Path, settings: SourceSettings) -> dict[Path, Why]:
    """The paths of domains' sources inside the source `where`, which was fetched to `top`.

    This happens when an agent and its data come from one repository.
    """
    sources = spec.sources()
    places = {
        other: place_within(source, sources[where], settings)
        for other, source in sources.items()
        if other.startswith("spec.domains")
    }
    for other, place in places.items():
        if other.endswith(".data") and place and not place.parts:
            fix = "move the data into a folder of its own, and name that, with subPath if needed"
            raise BadInput(f"{where}: it is also {other}, so agents would get its held-out labels; {fix}")
    return {top / place: Why.DATA for place in places.values() if place and place.parts}


def _place(source: Source, settings: SourceSettings) -> tuple[object, Path]:
    if source.path and settings.manifest_folder:
        path = settings.manifest_folder / os.path.expanduser(source.path) / (source.sub_path or "")
        return None, Path(os.path.realpath(path))
    config_map = source.config_map
    origin = (
        source.url or source.upload or source.path,
        source.git and source.git.url.rstrip("/").removesuffix(".git"),
        source.persistent_volume_claim,
        config_map and config_map.name,
    )
    key = config_map.key if config_map else None
    return origin, Path(os.path.normpath(Path("/", key or "", source.sub_path or "")))
