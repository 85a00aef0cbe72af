"""Names of images, and the tools that read and fetch them."""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

from hyperagents.api.container import LOCAL_SCHEMES
from hyperagents.sandbox.images import registry

LOOPBACK = re.compile(r"(localhost|127(\.\d+){3})(:\d+)?/")
DIGEST = re.compile(r"@(sha256:[0-9a-f]{64})$")
BUILT = "built:"
"""Followed by a tag, this names an image that `domain build` keeps on this machine."""
CACHE_VARIABLE = "HYPERAGENTS_CACHE"
LOOKUP_SECONDS = 300
OUTAGE = re.compile(r"too ?many ?requests|status(?: code)?(?: from registry)?:? (?:429|5\d\d)\b", re.IGNORECASE)
OUTAGE_FIX = "its registry limits requests or is down, so wait, log in, or use a mirror"


class ImageError(Exception):
    pass


class RegistryOutage(ImageError):
    """The registry is down or throttling. The image itself may be fine."""


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hyperagents")
    return Path(os.environ.get(CACHE_VARIABLE) or usual).absolute()


def built_folder() -> Path:
    return cache_folder() / "built"


def digest_in(image: str) -> str | None:
    return found[1] if (found := DIGEST.search(image)) else None


def address(image: str) -> str:
    """The image's address for skopeo. A local image's digest is dropped, since we added it to the name ourselves."""
    name = DIGEST.sub("", image)
    if image.startswith(BUILT):
        return f"oci:{built_folder()}:{name.removeprefix(BUILT)}"
    if image.startswith(LOCAL_SCHEMES):
        return name
    return f"docker://{_without_tag(name)}@{digest}" if (digest := digest_in(image)) else f"docker://{name}"


def anchored(image: str, folder: Path) -> str:
    """The image's name, with a relative path resolved against `folder`."""
    scheme, _, path = image.partition(":")
    return (
        f"{scheme}:{os.path.abspath(folder / os.path.expanduser(path))}" if scheme in ("oci", "oci-archive") else image
    )


def without_tls(image: str, flag: str) -> list[str]:
    """Like Docker, we assume that a registry on this machine uses plain HTTP."""
    return [f"{flag}=false"] if LOOPBACK.match(image) else []


async def digest_of(image: str, logins: Path | None = None) -> str:
    if not image.startswith(LOCAL_SCHEMES):
        status, digest = await registry.head(image, logins, is_local=bool(LOOPBACK.match(image)))
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise RegistryOutage("429 Too Many Requests")
        if digest:
            return digest
    # This counts as a pull. But skopeo knows every kind of login and mirror, and says what is wrong.
    flags = [*without_tls(image, "--tls-verify"), *(["--authfile", str(logins)] if logins else [])]
    manifest = await tool(["skopeo", "inspect", "--raw", "--retry-times", "2", *flags, address(image)], LOOKUP_SECONDS)
    return f"sha256:{hashlib.sha256(manifest).hexdigest()}"


async def pinned(image: str, logins: Path | None = None) -> str:
    if digest_in(image):
        return image
    name = image if image.startswith(LOCAL_SCHEMES) else _without_tag(image)
    return f"{name}@{await digest_of(image, logins)}"


def _without_tag(name: str) -> str:
    return re.sub(r":[^:/]*$", "", name)


async def tool(argv: Sequence[str], seconds: float) -> bytes:
    """Runs a program and returns its output. Raises ImageError."""
    if not shutil.which(argv[0]):
        raise ImageError(f"{argv[0]} is not installed; install it, as with `apt install {argv[0]}`")
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*argv, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe)
    try:
        async with asyncio.timeout(seconds):
            output, errors = await process.communicate()
    except TimeoutError:
        raise ImageError(f"{argv[0]} took more than {seconds:g} s") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        said = "\n".join(
            f"{output.decode(errors='replace')}\n{errors.decode(errors='replace')}".strip().splitlines()[-12:]
        )
        if logged := re.search(r'level=fatal msg="(.*)"', said):
            said = re.sub(r'\\+"', '"', logged[1])
        raise (RegistryOutage if OUTAGE.search(said) else ImageError)(
            said or f"{argv[0]} exited with code {process.returncode}"
        )
    return output
