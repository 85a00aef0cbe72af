"""The containers in which a task is attempted and graded, and the hosts that they may reach."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Literal, Self

from pydantic import Field

from hyperagents.api.base import ApiModel, Positive

Phase = Literal["agent", "verify"]
LOCAL_SCHEMES = ("oci:", "oci-archive:", "built:")
IMAGE = r"^(oci:|oci-archive:)[^\x00-\x1f]+$|^[A-Za-z0-9][-A-Za-z0-9._:/@]*$"
HOST = r"^(\*\.)?[A-Za-z0-9]([-.A-Za-z0-9]*[A-Za-z0-9])?(:[0-9]{1,5})?$"
USUAL_PORTS = (80, 443)
Hosts = Annotated[list[Annotated[str, Field(pattern=HOST, max_length=260)]], Field(max_length=64)]


class Container(ApiModel):
    image: Annotated[str, Field(pattern=IMAGE, max_length=2048)]
    """A name in a registry. Under the embedded engine also `oci:PATH[:TAG]` or `oci-archive:PATH`."""
    workdir: Annotated[str, Field(pattern=r"^/[^\x00]*$")] | None = None
    """Default: the image's."""
    env: dict[str, str] = {}
    """Added to the image's variables. `$(NAME)` becomes one of those."""
    cpus: Annotated[float, Field(gt=0)] | None = None
    memory_mb: Positive | None = None
    storage_mb: Positive | None = None
    """What it may write, beyond its image."""
    gpus: Annotated[int, Field(ge=0)] = 0

    @property
    def is_local(self) -> bool:
        return self.image.startswith(LOCAL_SCHEMES)

    def amounts(self) -> dict[str, str]:
        """By Kubernetes's names for them."""
        amounts = {
            "cpu": self.cpus and f"{max(1, round(self.cpus * 1000))}m",
            "memory": self.memory_mb and f"{self.memory_mb}Mi",
            "ephemeral-storage": self.storage_mb and f"{self.storage_mb}Mi",
            "nvidia.com/gpu": self.gpus,
        }
        return {name: str(amount) for name, amount in amounts.items() if amount}


class TaskContainers(ApiModel):
    """Each trial of the task gets these afresh."""

    agent: Container
    verifier: Container | None = None
    """Without one, the answer is graded in the agent's own container."""
    seconds: Positive | None = None
    """The agent's time, unless the run sets `taskTimeoutSeconds`."""
    keeps_processes: bool = False
    """Whether what the agent started still runs during grading. Only without a `verifier`."""

    @property
    def all(self) -> list[Container]:
        return [self.agent, *filter(None, [self.verifier])]

    def with_images(self, new_name: Callable[[str], str]) -> Self:
        verifier = self.verifier and self.verifier.but(image=new_name(self.verifier.image))
        return self.but(agent=self.agent.but(image=new_name(self.agent.image)), verifier=verifier)


class ContainerSummary(ApiModel):
    images: int
    """Distinct images."""
    shared_verifiers: int = 0
    """Tasks that are graded in the agent's own container."""
    keeping_processes: int = 0
    """Those among them whose agent's processes still run then."""
    hosts_for_agents: list[str] = []
    """All that `allowHosts.agent` has named at any time."""


class AllowHosts(ApiModel):
    """Each is a host, or `*.` and a domain. Without a port it means 80 and 443."""

    agent: Hosts = []
    """What the agent and reference solutions may reach. The verdict then gets a caution."""
    verify: Hosts = []
    """What tests may reach."""

    def of(self, phase: Phase) -> list[str]:
        return self.agent if phase == "agent" else self.verify


def ports_of(entry: str) -> list[tuple[str, int]]:
    host, _, port = entry.lower().partition(":")
    return [(host, each) for each in ([int(port)] if port else USUAL_PORTS)]


def is_listed(host: str, port: int, entries: Iterable[str]) -> bool:
    host = host.lower()
    return bool(re.fullmatch(HOST, f"{host}:{port}")) and any(
        port == its_port and (host.endswith(its_host[1:]) if its_host.startswith("*.") else host == its_host)
        for entry in entries
        for its_host, its_port in ports_of(entry)
    )
