"""Fetches a source into a local file or folder."""

import base64
import hashlib
import http.client
import os
import re
import shlex
import shutil
import stat
import tarfile
import urllib.request
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from git import GitCommandError

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.source import GitSource, Source
from hyperagents.archive.isolated_git import IsolatedGit
from hyperagents.archive.tree import name_largest
from hyperagents.runtime.settings import SourceSettings, mount_name, read_mount

MOST_BYTES = 8 * 2**30
MOST_FILES = 1_000_000
GIT_SECONDS = 1800
PACKED = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True)
class Fetched:
    path: Path
    identity: str
    """A commit, or the digest of what was read."""


class _Unreadable(Exception):
    pass


def fetch(source: Source, field: str, settings: SourceSettings, scratch: Path) -> Fetched:
    target = scratch / mount_name(field)
    target.mkdir()
    try:
        secret = read_mount(settings.mounts / mount_name(field, secret=True))
        if source.secret_ref and not secret:
            raise _Unreadable(f"Secret {source.secret_ref.name!r} is missing or empty; create it")
        commit = _clone(source.git, secret, target, local=bool(settings.manifest_folder)) if source.git else None
        if source.upload:
            path = uploaded(source.upload, settings.uploads or scratch)
        else:
            path = target if commit else _locate(source, secret, settings, settings.mounts / mount_name(field), target)
        path = _unpacked(path, scratch / f"{target.name}-unpacked", source.sub_path)
        if source.sub_path:
            path = _unpacked(_inside(path, source.sub_path), scratch / f"{target.name}-inner", None)
        return Fetched(path, commit or f"sha256:{_digest(path)}")
    except (_Unreadable, OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        mend = "" if isinstance(error, _Unreadable) else "; check that it is whole and readable"
        message = re.sub(r"://[^/@\s]+@", "://", f"{field}: {error}{mend}")  # an address may hold a password
        raise Blocked(Reason.SOURCE_UNREADABLE, message) from None


def uploaded(digest: str, scratch: Path) -> Path:
    """Where prepare puts an upload before it is fetched."""
    return scratch / f"{digest}.tar"


def _locate(source: Source, secret: dict[str, bytes], settings: SourceSettings, mount: Path, target: Path) -> Path:
    if source.url:
        return _download(source.url, source.sha256, secret, target)
    if config_map := source.config_map:
        entries = read_mount(mount)
        if not entries:
            raise _Unreadable(f"ConfigMap {config_map.name!r} is missing or empty; create it")
        if config_map.key and config_map.key not in entries:
            raise _Unreadable(f"ConfigMap {config_map.name!r} has no {config_map.key!r}; it has {', '.join(entries)}")
        for name, content in entries.items():
            (target / name).write_bytes(content)
        return target / (config_map.key or "")
    if source.persistent_volume_claim:
        if settings.manifest_folder:
            raise _Unreadable("persistentVolumeClaim works only on a cluster; use path")
        return mount
    if not settings.manifest_folder:
        raise _Unreadable("path names a file on your machine; apply the manifest with `hyperagents submit`")
    path = settings.manifest_folder / os.path.expanduser(source.path or "")
    if not (path.is_file() or path.is_dir()):
        raise _Unreadable(f"there is no file or folder {path}; a path is relative to the manifest")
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
            _refuse_oversize(expected := int(response.headers.get("Content-Length", 0)))
            if _copy(response, path, 0) < expected:
                raise _Unreadable(f"the download of {url} broke off; try again")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise _Unreadable(
            f"{url} cannot be downloaded ({error}); check the url, and secretRef if it is private"
        ) from None
    if sha256 and (found := _digest(path)) != sha256:
        raise _Unreadable(f"the download has sha256 {found}, not {sha256}; check the url, or correct sha256")
    return path


def _clone(source: GitSource, secret: dict[str, bytes], target: Path, *, local: bool) -> str:
    # Links are checked out as plain files, so a repository cannot point at this Pod's Secrets.
    config = {"core.symlinks": "false", "core.autocrlf": "false", "core.hooksPath": os.devnull}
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
        mend = "check url and ref, and secretRef if it is private"
        raise _Unreadable(f"{source.url} at {source.ref} cannot be fetched ({cause}); {mend}") from None
    shutil.rmtree(target / ".git")
    return commit


def _inside(root: Path, sub_path: str) -> Path:
    path = (root / sub_path).resolve()
    if not path.is_relative_to(root.resolve()):
        raise _Unreadable(f"subPath {sub_path!r} leads out of the source; give a path inside it")
    if not path.exists():
        entries = ", ".join(sorted(entry.name for entry in root.iterdir())[:20]) if root.is_dir() else "only one file"
        raise _Unreadable(f"subPath {sub_path!r} is not in the source, which has {entries}")
    return path


def _unpacked(path: Path, target: Path, sub_path: str | None) -> Path:
    if not (path.is_file() and path.name.lower().endswith(PACKED)):
        return path
    target.mkdir()
    size = 0
    for number, (name, mode, content) in enumerate(_members(path)):
        file = (target / name).resolve()
        if not file.is_relative_to(target.resolve()) or number >= MOST_FILES:
            raise _Unreadable(f"{path.name} has {name!r}, which leads out of it or is past {MOST_FILES:,} files")
        file.parent.mkdir(parents=True, exist_ok=True)
        size += _copy(content, file, size)
        file.chmod(0o755 if mode & stat.S_IXUSR else 0o644)
    # Packed downloads usually wrap everything in one folder.
    entries = [entry for entry in target.iterdir() if entry.name != "__MACOSX"]
    return entries[0] if len(entries) == 1 and not (sub_path and (target / sub_path).exists()) else target


def _members(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """The name, mode and content of each plain file."""
    if path.name.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as packed:
            _refuse_oversize(sum(member.file_size for member in packed.infolist()))
            for entry in packed.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.external_attr >> 16, packed.open(entry)
    else:
        with tarfile.open(path) as tar:
            for member in tar:
                if member.isfile() and (file := tar.extractfile(member)):
                    yield member.name, member.mode, file


def _copy(content: IO[bytes], path: Path, already: int) -> int:
    with path.open("wb") as file:
        while block := content.read(2**20):
            _refuse_oversize(already + file.tell() + len(block))
            file.write(block)
        return file.tell()


def _refuse_oversize(size: int) -> None:
    if size > MOST_BYTES:
        raise _Unreadable(f"it is over the limit of {MOST_BYTES >> 30} GiB; give a smaller part")


def _digest(path: Path) -> str:
    if path.is_file():
        _refuse_oversize(path.stat().st_size)
        with path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    files = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in (".git", ".venv")]
        files += [file for name in names if (file := Path(folder, name)).is_file()]
    sizes = {file.relative_to(path).as_posix(): file.stat().st_size for file in files}
    if sum(sizes.values()) > MOST_BYTES:
        raise _Unreadable(f"it is over the limit of {MOST_BYTES >> 30} GiB: {name_largest(sizes)}; give a smaller part")
    listing = b"".join(b"%b %b\n" % (_digest(f).encode(), bytes(f.relative_to(path))) for f in sorted(files))
    return hashlib.sha256(listing).hexdigest()
