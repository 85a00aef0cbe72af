"""Pins each task's images by digest, once for the whole run."""

import asyncio
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hyperagents.api.base import BadInput, Json
from hyperagents.api.container import (
    LOCAL_SCHEMES,
    OWN_LOOPBACK,
    TASK_RESOURCES,
    AllowHosts,
    Container,
    ContainerSummary,
    Size,
    TaskContainers,
)
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.sandbox import as_number
from hyperagents.api.spec import DomainSpec
from hyperagents.archive import layout
from hyperagents.archive.containers import ContainerTable, save_containers
from hyperagents.archive.store import Store
from hyperagents.domain import Dataset, Task
from hyperagents.runtime.settings import PULL_SECRETS, SourceSettings
from hyperagents.sandbox.images import lookup
from hyperagents.sandbox.images.lookup import ImageError, RegistryOutage

LOOKUPS_AT_ONCE = 8


def all_tasks(dataset: Dataset) -> list[Task]:
    return [task for tasks in dataset.splits.values() for task in tasks]


def summary_of(dataset: Dataset, where: str) -> ContainerSummary | None:
    tasks = all_tasks(dataset)
    if not (found := [task.containers for task in tasks if task.containers]):
        return None
    if lacking := next((task for task in tasks if not task.containers), None):
        raise BadInput(
            f"{where}: task {lacking.id!r:.100} has no containers, and others have; give them to all or none"
        )
    return ContainerSummary(
        images=len({container.image for each in found for container in each.all}),
        shared_verifiers=sum(not each.verifier for each in found),
        keeping_processes=sum(each.keeps_processes for each in found),
        largest=_largest([each.in_pod() for each in found]),
    )


def _largest(pods: list[list[Size]]) -> list[list[Size]]:
    """The Pods that ask for the most of each resource.

    A container that sets no amount gets the run's default, which may change. So a Pod is compared only with Pods whose
    containers set that resource in the same places.
    """
    most: dict[tuple[str, tuple[bool, ...]], tuple[float, list[Size]]] = {}
    for pod in pods:
        for name in TASK_RESOURCES:
            kind, total = (name, tuple(name in size for size in pod)), sum(as_number(size.get(name, 0)) for size in pod)
            if kind not in most or total > most[kind][0]:
                most[kind] = total, pod
    return list({str(pod): pod for _, pod in most.values()}.values())


def with_hosts(summary: ContainerSummary | None, spec: DomainSpec, where: str) -> ContainerSummary | None:
    """Adds the hosts that agents may reach to the summary, and refuses the fields that this domain would ignore."""
    if not summary:
        if spec.allow_hosts:
            raise BadInput(f"{where}.allowHosts: only tasks in containers of their own can have a network; remove it")
        return None
    has_job_size = spec.tasks_per_job != DomainSpec.model_fields["tasks_per_job"].default
    for field, is_set in {
        "sandbox.image": spec.sandbox.image,
        "tasksPerJob": has_job_size,
        "grader": spec.grader,
    }.items():
        if is_set:
            raise BadInput(f"{where}.{field}: each of these tasks has its own image, Job and tests; remove the field")
    allowed = spec.allow_hosts or AllowHosts()
    for entry in (*allowed.agent, *allowed.verify):
        if (host := entry.lower().partition(":")[0]) in OWN_LOOPBACK or host.endswith(".localhost"):
            fix = "have the mirror listen on another address, such as 127.0.0.2 or a Service, and name that"
            raise BadInput(f"{where}.allowHosts: in a container, {host} is the container itself; {fix}")
    hosts = [*summary.hosts_for_agents, *allowed.agent]
    return summary.but(hosts_for_agents=list(dict.fromkeys(hosts)))


async def save_pinned(store: Store, dataset: Dataset, digest: str, settings: SourceSettings) -> None:
    """Pins and saves the images. If a registry throttles the lookups, the finished ones are kept for the retry."""
    found: dict[str, str] = json.loads(await store.get(key := layout.images_so_far(digest)) or b"{}")
    try:
        await save_containers(store, digest, await pin_all(dataset, settings, found))
    except Blocked as blocked:
        if blocked.problem.reason.is_transient:
            in_registries = {image: name for image, name in found.items() if not image.startswith(LOCAL_SCHEMES)}
            await store.put(key, json.dumps(in_registries).encode())
        raise


async def pin_all(dataset: Dataset, settings: SourceSettings, found: dict[str, str] | None = None) -> ContainerTable:
    pinned = await pin(all_tasks(dataset), dataset, settings, {} if found is None else found)
    return {split: [pinned[task.id] for task in tasks] for split, tasks in dataset.splits.items()}


async def pin(
    tasks: Iterable[Task], dataset: Dataset, settings: SourceSettings, found: dict[str, str]
) -> dict[str, TaskContainers]:
    """Each task's containers, with pinned images. `found` caches the pinned names, and new ones are added to it.

    Raises Blocked at the first image that cannot be used, since registries may count each lookup.
    """
    wanted = {task.id: task.containers for task in tasks if task.containers}
    users = {container.image: name for name, each in wanted.items() for container in each.all}
    for name, each in wanted.items():
        for container in each.all:
            _require_fit(name, container, is_embedded=settings.manifest_folder is not None)
    pending, failures = [image for image in reversed(users) if image not in found], list[Blocked]()

    async def look_up(logins: Path | None) -> None:
        while pending and not failures:  # lookups in progress finish, since the registry has already counted them
            image = pending.pop()
            try:
                found[image] = await lookup.pinned(lookup.anchored(image, settings.manifest_folder or Path()), logins)
            except RegistryOutage as error:
                message = f"the image {image} cannot be looked up for now; {lookup.OUTAGE_FIX}: {error}"
                failures.append(Blocked(Reason.PROVIDER_UNAVAILABLE, message))
            except ImageError as error:
                fix = _fix_for_missing(image, dataset, settings)
                message = f"the image {image} of task {users[image]!r:.100} cannot be found; {fix}: {error}"
                failures.append(Blocked(Reason.SOURCE_UNREADABLE, message))

    with _logins(settings) as logins:
        async with asyncio.TaskGroup() as lanes:
            for _ in range(LOOKUPS_AT_ONCE):
                lanes.create_task(look_up(logins))
    if failures:
        raise failures[0]
    return {name: each.with_images(found.__getitem__) for name, each in wanted.items()}


def _fix_for_missing(image: str, dataset: Dataset, settings: SourceSettings) -> str:
    """Registries give the same answer for a missing image and a private one, so the advice covers both."""
    first = "run `hyperagents domain build` first" if image in dataset.builds else "check its name"
    if image.startswith(LOCAL_SCHEMES):
        return first
    login = "your login" if settings.manifest_folder else "the login in the chart's image.pullSecrets"
    return f"{first}, or check {login}"


def _require_fit(task: str, container: Container, *, is_embedded: bool) -> None:
    if is_embedded and container.gpus:
        fix = "run it on a cluster, or leave it out with taskList"
        raise Blocked(Reason.INVALID_DATA, f"task {task!r:.100} needs a GPU, which no container has here; {fix}")
    if container.is_local and not is_embedded:
        is_built = container.image.startswith(lookup.BUILT)
        fix = "set options.registry, and run `hyperagents domain build`" if is_built else "push it, and name it there"
        where = f"the image {container.image} of task {task!r:.100}"
        raise Blocked(Reason.INVALID_DATA, f"{where} is in no registry, so a cluster cannot pull it; {fix}")


@contextmanager
def _logins(settings: SourceSettings) -> Iterator[Path | None]:
    """The chart's pull secrets as one file. Without any, skopeo finds the user's own logins."""
    logins: Json = {}
    for file in sorted(settings.mounts.glob(f"{PULL_SECRETS}-*/.dockerconfigjson")):
        logins = json.loads(file.read_bytes()).get("auths", {}) | logins
    with tempfile.NamedTemporaryFile("w") as merged:
        json.dump({"auths": logins}, merged)
        merged.flush()
        yield Path(merged.name) if logins else None
