"""Looks up an image's digest with HEAD. skopeo has only GET, which Docker Hub counts against its limit on pulls."""

import contextlib
import json
import os
import re
import tomllib
from http import HTTPStatus
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

HUB, HUB_API = "docker.io", "registry-1.docker.io"
MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)


def parts_of(image: str) -> tuple[str, str, str]:
    """An image's registry, repository, and tag or digest, by Docker's rules."""
    name, _, digest = image.partition("@")
    host, slash, path = name.partition("/")
    if not (slash and ("." in host or ":" in host or host == "localhost")):
        host, path = HUB, name
    host, (repository, _, tag) = _canonical(host), path.partition(":")
    return (
        host,
        f"library/{repository}" if host == HUB and "/" not in repository else repository,
        digest or tag or "latest",
    )


async def head(image: str, logins: Path | None, *, is_local: bool) -> tuple[int | None, str | None]:
    """The registry's status, if it answers, and the digest, if it gives one."""
    host, repository, tag = parts_of(image)
    if _is_redirected(host):
        return None, None
    with contextlib.suppress(aiohttp.ClientError, TimeoutError, ValueError):
        url = URL(
            f"{'http' if is_local else 'https'}://{HUB_API if host == HUB else host}/v2/{repository}/manifests/{tag}"
        )
        headers = {"Accept": ", ".join(MANIFEST_TYPES)}
        async with aiohttp.ClientSession(timeout=TIMEOUT) as session:
            reply = await session.head(url, headers=headers, proxy=_proxy(url))
            if reply.status == HTTPStatus.UNAUTHORIZED:
                challenge, login = reply.headers.get("WWW-Authenticate", ""), _login(host, logins)
                if challenge.lower().startswith("bearer "):
                    login = await _token(session, challenge, url, repository, login)
                reply = await session.head(url, headers=headers | login, proxy=_proxy(url))
        digest = reply.headers.get("Docker-Content-Digest", "")
        is_found = reply.status == HTTPStatus.OK and re.fullmatch(r"sha256:[0-9a-f]{64}", digest)
        return reply.status, digest if is_found else None
    return None, None


async def _token(
    session: aiohttp.ClientSession, challenge: str, url: URL, repository: str, login: dict[str, str]
) -> dict[str, str]:
    given = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    realm = URL(given.get("realm", ""))
    if realm.scheme not in ("https", url.scheme):  # a login never goes from TLS to plain HTTP
        return {}
    query = {"service": given.get("service", ""), "scope": f"repository:{repository}:pull"}
    async with session.get(realm, params=query, headers=login, proxy=_proxy(realm), raise_for_status=True) as reply:
        granted = await reply.json(content_type=None)
    token = isinstance(granted, dict) and (granted.get("token") or granted.get("access_token"))
    return {"Authorization": f"Bearer {token}"} if token else {}


def _login(host: str, logins: Path | None) -> dict[str, str]:
    """The registry's login as a header, from the files that `docker login` and `skopeo login` write."""
    usual = (
        Path(os.environ.get("XDG_RUNTIME_DIR") or "/run", "containers/auth.json"),
        Path(f"/run/containers/{os.getuid()}/auth.json"),
        _users_settings() / "auth.json",
        Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json"),
    )
    named = logins or os.environ.get("REGISTRY_AUTH_FILE")
    for file in [Path(named)] if named else usual:
        with contextlib.suppress(OSError, ValueError, AttributeError):
            for place, entry in json.loads(file.read_bytes()).get("auths", {}).items():
                if _canonical(re.sub(r"^https?://([^/]+).*", r"\1", place)) == host and entry.get("auth"):
                    return {"Authorization": f"Basic {entry['auth']}"}
    return {}


def _is_redirected(host: str) -> bool:
    """Whether skopeo has settings for that registry, such as a mirror or a block, which we must not get around."""
    files = [Path(named)] if (named := os.environ.get("CONTAINERS_REGISTRIES_CONF")) else []
    for folder in (_users_settings(), Path("/etc/containers")):
        files += [folder / "registries.conf", *folder.glob("registries.conf.d/*.conf")]
    for file in files:
        with contextlib.suppress(OSError, ValueError):
            for entry in tomllib.loads(file.read_text(encoding="utf-8")).get("registry", []):
                prefix = (entry.get("prefix") or entry.get("location", "")).partition("/")[0]
                if prefix == host or (prefix.startswith("*.") and host.endswith(prefix[1:])):
                    return True
    return False


def _users_settings() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "containers")


def _canonical(host: str) -> str:
    return HUB if host in ("index.docker.io", HUB_API) else host


def _proxy(url: URL) -> str | None:
    return getproxies().get("https") if url.scheme == "https" and not proxy_bypass(url.host or "") else None
