"""Builds the images of tasks that come with only a Dockerfile."""

import contextlib
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hyperagents.api.progress import Blocked, Reason
from hyperagents.inputs.datasets import load_domain
from hyperagents.inputs.domain_check import without_task_lists
from hyperagents.inputs.manifest import Manifest
from hyperagents.inputs.task_images import all_tasks
from hyperagents.sandbox.images import lookup
from hyperagents.sandbox.images.lookup import ImageError, tool

BUILD_SECONDS = 2 * 3600
Builder = Literal["docker", "buildah"]


@dataclass(frozen=True)
class Built:
    task: str
    image: str
    was_there: bool = False
    failure: str | None = None


async def build_images(manifest: Manifest, on_note: Callable[[str], None]) -> AsyncIterator[Built]:
    """Builds every missing image, even if one fails. `taskList` is ignored, since the list is made after the images."""
    manifest = without_task_lists(manifest)
    with tempfile.TemporaryDirectory() as scratch:
        settings, builder = manifest.mount_sources(Path(scratch, "mounts")), None
        for index, domain in enumerate(manifest.run.spec.domains):
            dataset = load_domain(manifest.run.spec, index, settings, Path(scratch)).dataset
            for note in dataset.notes:
                on_note(f"{domain.name}: {note}")
            users = {c.image: task.id for task in all_tasks(dataset) if task.containers for c in task.containers.all}
            for image in sorted(users.keys() & dataset.builds.keys(), key=users.__getitem__):
                if await _exists(image):
                    yield Built(users[image], image, was_there=True)
                    continue
                builder = builder or await _builder()
                try:
                    await _build(builder, image, dataset.builds[image])
                except ImageError as error:
                    yield Built(users[image], image, failure=_with_fix(str(error)))
                else:
                    yield Built(users[image], image)


def _with_fix(failure: str) -> str:
    """Adds advice for a missing runtime. Debian's buildah may lack one, and then says only `exec: no command`."""
    fix = "\nbuildah cannot start a container for a RUN step; install crun, or set BUILDAH_ISOLATION=chroot"
    return failure + fix if "error running container" in failure else failure


async def _exists(image: str) -> bool:
    with contextlib.suppress(ImageError):
        return bool(await lookup.digest_of(image))
    return False


async def _builder() -> Builder:
    with contextlib.suppress(ImageError):
        await tool(["docker", "info"], 60)
        return "docker"
    if not shutil.which("buildah"):
        raise Blocked(Reason.SANDBOX_UNFIT, "Docker does not answer, and buildah is not installed; install one of them")
    return "buildah"


async def _build(builder: Builder, image: str, folder: Path) -> None:
    name, target = f"localhost/hyperagents-task:{image.rpartition(':')[2]}", lookup.address(image)
    lookup.built_folder().mkdir(parents=True, exist_ok=True)
    # Without --pull=false, buildah asks the registry about a base image that it already has.
    flags = ["--layers", "--pull=false", "--format=docker"] if builder == "buildah" else []
    await tool([builder, "build", *flags, "--tag", name, str(folder.resolve())], BUILD_SECONDS)
    if builder == "buildah":
        await tool(["buildah", "push", *lookup.without_tls(image, "--tls-verify"), name, target], BUILD_SECONDS)
        return
    with tempfile.TemporaryDirectory(dir=lookup.cache_folder()) as scratch:
        await tool(["docker", "save", "--output", f"{scratch}/image.tar", name], BUILD_SECONDS)
        flags = lookup.without_tls(image, "--dest-tls-verify")
        await tool(["skopeo", "copy", "--quiet", *flags, f"docker-archive:{scratch}/image.tar", target], BUILD_SECONDS)
