"""The containers in which a task is attempted and graded, and the hosts that they may reach."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Literal, Self

from pydantic import Field

from hyperagents.api.base import ApiModel, Positive, Rule

Phase = Literal["agent", "verify"]
Outcome = Literal["Connected", "Refused", "Unreachable"]
LOCAL_SCHEMES = ("oci:", "oci-archive:", "built:")
IMAGE = r"^(oci:|oci-archive:)[^\x00-\x1f]+$|^[A-Za-z0-9][-A-Za-z0-9._:/@]*$"
HOST = r"^(\*\.)?[A-Za-z0-9]([-.A-Za-z0-9]*[A-Za-z0-9])?(:[0-9]{1,5})?$"
USUAL_PORTS = (80, 443)
# A container reaches these without the proxy, so that a task can use servers of its own.
OWN_LOOPBACK = ("localhost", "127.0.0.1", "::1")
TASK_RESOURCES = ("cpu", "memory", "ephemeral-storage", "nvidia.com/gpu")
Hosts = Annotated[list[Annotated[str, Field(pattern=HOST, max_length=260)]], Field(max_length=64)]
Size = dict[str, str]
"""A container's resources, by Kubernetes's names for them."""


class Container(ApiModel):
    image: Annotated[str, Field(pattern=IMAGE, max_length=2048)]
    """The image's name in a registry. The embedded engine also accepts `oci:PATH[:TAG]` and `oci-archive:PATH`."""
    workdir: Annotated[str, Field(pattern=r"^/[^\x00]*$")] | None = None
    """The working directory. Default: the image's."""
    env: dict[str, str] = {}
    """Added to the image's environment variables. `$(NAME)` is replaced by the image's variable of that name."""
    cpus: Annotated[float, Field(gt=0)] | None = None
    memory_mb: Positive | None = None
    storage_mb: Positive | None = None
    """The disk space that the container may write, in addition to its image."""
    gpus: Annotated[int, Field(ge=0)] = 0

    @property
    def is_local(self) -> bool:
        return self.image.startswith(LOCAL_SCHEMES)

    def amounts(self) -> Size:
        cpu = self.cpus and f"{max(1, round(self.cpus * 1000))}m"
        memory, disk = (megabytes and f"{megabytes}Mi" for megabytes in (self.memory_mb, self.storage_mb))
        amounts = zip(TASK_RESOURCES, (cpu, memory, disk, self.gpus), strict=True)
        return {name: str(amount) for name, amount in amounts if amount}


class TaskContainers(ApiModel):
    """The containers of a task. Each trial gets new ones."""

    agent: Container
    verifier: Container | None = None
    """The container that grades the answer. If unset, the answer is graded in the agent's container."""
    seconds: Positive | None = None
    """The agent's time limit, unless the run sets `taskTimeoutSeconds`."""
    keeps_processes: bool = False
    """Whether processes that the agent started keep running during grading. Not allowed with a `verifier`."""
    hosts: dict[Phase, list[str]] = {}
    """For each phase, the hosts in the run's `allowHosts` that this task may reach. Default: all of them."""

    rules = (
        Rule(
            "",
            lambda containers: not (containers.verifier and containers.keeps_processes),
            "no process of the agent's reaches a verifier of its own; remove one of the two",
        ),
    )

    @property
    def has_one_shape(self) -> bool:
        """Whether the agent and the verifier have the same image and resources, so one Pod container can serve both."""
        return all((each.image, each.amounts()) == (self.agent.image, self.agent.amounts()) for each in self.all)

    def in_pod(self) -> list[Size]:
        """The resources of each container that the task needs in its Pod."""
        return [each.amounts() for each in ([self.agent] if self.has_one_shape else self.all)]

    @property
    def all(self) -> list[Container]:
        return [self.agent, *filter(None, [self.verifier])]

    def with_images(self, new_name: Callable[[str], str]) -> Self:
        verifier = self.verifier and self.verifier.but(image=new_name(self.verifier.image))
        return self.but(agent=self.agent.but(image=new_name(self.agent.image)), verifier=verifier)


class ContainerSummary(ApiModel):
    images: int
    """The number of distinct images."""
    shared_verifiers: int = 0
    """The number of tasks that are graded in the agent's own container."""
    keeping_processes: int = 0
    """The number of those tasks in which the agent's processes keep running during grading."""
    hosts_for_agents: list[str] = []
    """Every host that `allowHosts.agent` has listed at any time."""
    largest: list[list[Size]] = []
    """The resources of each container, for the tasks that ask for the most of any resource. Admission uses these."""


class Connection(ApiModel):
    """The connections that a trial's containers asked the proxy to make to one host."""

    phase: Phase
    host: str
    port: int
    outcome: Outcome
    count: int = 0
    sent: int = 0
    received: int = 0
    """`sent` and `received` are in bytes."""


class AllowHosts(ApiModel):
    """Each entry is a host, or `*.` followed by a domain. An entry without a port allows ports 80 and 443."""

    agent: Hosts = []
    """Hosts that the agent and reference solutions may reach. Setting this adds a caution to the verdict."""
    verify: Hosts = []
    """Hosts that the tests may reach."""

    def of(self, phase: Phase) -> list[str]:
        return self.agent if phase == "agent" else self.verify


def ports_of(entry: str) -> list[tuple[str, int]]:
    host, _, port = entry.lower().partition(":")
    return [(host, each) for each in ([int(port)] if port else USUAL_PORTS)]


def is_named(host: str, names: Iterable[str]) -> bool:
    """Each of the names is a host, or `*.` and a domain."""
    return any(host.endswith(name[1:]) if name.startswith("*.") else host == name for name in map(str.lower, names))


def is_listed(host: str, port: int, entries: Iterable[str]) -> bool:
    names = [name for entry in entries for name, its_port in ports_of(entry) if its_port == port]
    return bool(re.fullmatch(HOST, f"{host}:{port}")) and not host.startswith("*") and is_named(host.lower(), names)
