"""A task's `task.toml`. As in Harbor, unknown keys are not an error."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

Seconds = Annotated[float, Field(gt=0, le=10**7)]
SIZE = re.compile(r"([\d.]+) *([KMG])I?B?")
# Keys that are ignored without a note: they describe a task, limit Harbor's own builds, or are older names.
HARMLESS_KEYS = {"version", "schema_version", "task", "source", "metadata", "build_timeout_sec", "memory", "storage"}


class Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class Network(Section):
    network_mode: Literal["no-network", "public", "allowlist"] | None = None
    allowed_hosts: list[str] = []


class Environment(Network):
    docker_image: str | None = None
    os: str = "linux"
    cpus: Annotated[float, Field(gt=0)] | None = None
    memory_mb: Annotated[int, Field(ge=1)] | None = None
    storage_mb: Annotated[int, Field(ge=1)] | None = None
    gpus: Annotated[int, Field(ge=0)] = 0
    gpu_types: list[str] = []
    workdir: str | None = None
    env: dict[str, str] = {}
    skills_dir: str | None = None
    allow_internet: bool = True
    tpu: Any = None
    mcp_servers: Any = None
    healthcheck: Any = None

    @model_validator(mode="before")
    @classmethod
    def _with_older_sizes(cls, given: Any) -> Any:
        for name in ("memory", "storage") if isinstance(given, dict) else ():
            if isinstance(size := given.get(name), str):
                if not (found := SIZE.fullmatch(size.strip().upper())):
                    raise ValueError(f"{name} must be a size such as 2G or 512M")
                given = {f"{name}_mb": int(float(found[1]) * 1024 ** ("KMG".index(found[2]) - 1))} | given
        return given


class Command(Section):
    command: str
    service: str = "main"
    timeout_sec: Seconds = 60
    user: str | int | None = None


class Agent(Network):
    timeout_sec: Seconds | None = None
    user: str | int | None = None


class Verifier(Network):
    timeout_sec: Seconds = 600
    user: str | int | None = None
    env: dict[str, str] = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: list[Command] = []

    @property
    def is_separate(self) -> bool:
        return self.environment_mode == "separate" or self.environment is not None


class Solution(Section):
    env: dict[str, str] = {}


class Artifact(Section):
    source: str
    exclude: list[str] = []
    service: str = "main"

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return {"source": given} if isinstance(given, str) else given


class Metadata(Section):
    category: Any = ""
    keep_processes: bool = False
    """Our own key: the tests need a server that the agent has started."""


class TaskConfig(Section):
    metadata: Metadata = Field(default_factory=Metadata)
    environment: Environment = Field(default_factory=Environment)
    agent: Agent = Field(default_factory=Agent)
    verifier: Verifier = Field(default_factory=Verifier)
    solution: Solution = Field(default_factory=Solution)
    artifacts: list[Artifact] = []
    steps: Any = None


def unused_keys(given: Mapping[str, Any], read: Section) -> Iterator[str]:
    """The keys in the file that `read` did not use, such as misspelt keys and keys under the wrong heading."""
    for key in (key for key in given if key not in HARMLESS_KEYS):
        if key not in type(read).model_fields:
            yield key
        elif isinstance(section := getattr(read, key), Section):
            yield from (f"{key}.{inner}" for inner in unused_keys(given[key], section))
