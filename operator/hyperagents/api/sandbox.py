"""The container in which agent code runs: its resources, and where its Pod is scheduled."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from hyperagents.api.base import ApiModel, Json, ObjectName, Text

DEFAULT_SANDBOX = "sandbox-default"
QUANTITY = r"^[0-9]+(\.[0-9]+)?(m|k|[MGTPE]|[KMGTPE]i)?$"
Quantity = Annotated[
    int | Annotated[str, Field(pattern=QUANTITY)],
    BeforeValidator(lambda amount: str(amount) if isinstance(amount, float) else amount),
    # A structural schema has no type for "a number or a string", and `cpu: 0.5` is as good as in a Pod.
    WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True, "pattern": QUANTITY}),
]
Labels = Annotated[dict[str, str], Field(max_length=64)]


class Resources(ApiModel):
    requests: Annotated[dict[str, Quantity], Field(max_length=16)] = {}
    """As for a container. Default: 100m of CPU and 256Mi."""
    limits: Annotated[dict[str, Quantity], Field(max_length=16)] = {}
    """As for a container. GPUs must be whole numbers. Default: 2Gi of memory."""


def as_number(quantity: int | str) -> float:
    number, unit = re.split(r"(?=[a-zA-Z]|$)", str(quantity), maxsplit=1)
    power = "KMGTPE".find(unit[:1].upper()) + 1 if unit not in ("", "m") else 0
    return float(number) * int((1024 if unit.endswith("i") else 1000) ** power) / (1000 if unit == "m" else 1)


def in_bytes(quantity: int | str) -> int:
    return int(as_number(quantity))


class Toleration(ApiModel):
    """As for a Pod."""

    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: int | None = None


class ResourceClaim(ApiModel):
    name: Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]
    """As for a Pod."""
    resource_claim_template_name: ObjectName
    """A ResourceClaimTemplate in the run's namespace, from which each Job gets a claim."""


class SandboxSpec(ApiModel):
    """The container in which agent code runs, and where its Pod is scheduled.

    The embedded engine uses only the limits.
    """

    image: Text | None = None
    """Any image with `python3`. Default: the domain's own, or the chart's."""
    resources: Resources | None = None
    """Resources for the sandbox container only."""
    shared_memory: Quantity | None = None
    """The size of `/dev/shm`, which counts towards the memory limit. Default: as much as the memory limit allows."""
    max_processes: Annotated[int, Field(ge=8)] | None = None
    """The most processes at a time, across all the tasks in one sandbox. Default: 512."""
    runtime_class_name: ObjectName | None = None
    """Such as `gvisor` or `nvidia`."""
    node_selector: Labels | None = None
    """As for a Pod."""
    node_affinity: Json | None = None
    """As a Pod's `affinity.nodeAffinity`."""
    resource_claims: Annotated[list[ResourceClaim], Field(max_length=8)] | None = None
    """Devices for the sandbox container, through dynamic resource allocation."""
    tolerations: Annotated[list[Toleration], Field(max_length=32)] | None = None
    """As for a Pod."""
    priority_class_name: ObjectName | None = None
    """As for a Pod."""
    queue_name: ObjectName | None = None
    """A Kueue LocalQueue that admits the Jobs."""
    labels: Labels | None = None
    """Added to the Jobs and their Pods."""
    annotations: Labels | None = None
    """Added to the Jobs and their Pods."""

    def under(self, override: "SandboxSpec") -> "SandboxSpec":
        return self.but(**{name: value for name, value in override if value is not None})
