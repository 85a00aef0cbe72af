"""What every API type shares: wire names, cross-field rules, metadata and conditions."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from hyperagents.api.keepers import KEEPERS, keeper_of

GROUP = "hyperagents.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
RUN_LABEL = f"{GROUP}/run"
PURPOSE_LABEL = f"{GROUP}/purpose"
# Marks a run that can only work on this machine. The value names the part of the run that needs the machine.
LOCAL_ONLY_LABEL = f"{GROUP}/local-only"
# Evaluations with the same value for this label count as one look at the test split.
LOOK_LABEL = f"{GROUP}/look"
# For a run that has only a copy of its agent: the prompt's file, or the folder with a final slash, in its repository.
AGENT_PATH_ANNOTATION = f"{GROUP}/agent-path"
# Reading the fields' descriptions from the source would slow every process, and only `make generate` needs them.
DESCRIBE_VARIABLE = "HYPERAGENTS_DESCRIBE_FIELDS"

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
Positive = Annotated[int, Field(ge=1)]
Score = Annotated[float, Field(ge=0, le=1)]
Json = dict[str, Any]

DNS_NAME = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
ObjectName = Annotated[str, Field(pattern=DNS_NAME, max_length=253)]
ShortName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*([-_][a-z0-9]+)*$", max_length=40)]
Text = Annotated[str, Field(min_length=1, max_length=2048)]


class BadInput(Exception):
    """Something that the user gave is wrong. The message names it and says how to fix it."""


@dataclass(frozen=True)
class Rule:
    """One check, written both in CEL and in Python, so that the API server and Python give the same error."""

    cel: str
    holds: Callable[[Any], bool]
    message: str


class ApiModel(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=DESCRIBE_VARIABLE in os.environ,
        defer_build=True,  # each process uses few of the types, and workers start often
    )
    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="after")
    def _follow_rules(self) -> Self:
        for rule in self.rules:
            if not rule.holds(self):
                raise ValueError(rule.message)
        return self

    def wire(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()

    def hashed(self) -> str:
        return hashlib.sha256(self.encode()).hexdigest()[:16]

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed. Their values are not validated."""
        if unknown := changes.keys() - type(self).model_fields.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)!r}")
        return self.model_copy(update=changes)


class OwnerReference(ApiModel):
    model_config = ConfigDict(extra="ignore")

    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class Metadata(ApiModel):
    model_config = ConfigDict(extra="ignore")

    name: ObjectName
    namespace: str = "default"
    uid: str = ""
    generation: int = 1
    resource_version: str | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] | None = None
    owner_references: list[OwnerReference] = []

    @field_validator("annotations")
    @classmethod
    def _only_those_that_we_read(cls, annotations: dict[str, str] | None) -> dict[str, str] | None:
        """Drops the annotations that we do not read. They may be large: kubectl's holds a copy of the spec."""
        read = (*KEEPERS, AGENT_PATH_ANNOTATION)
        return {name: value for name, value in (annotations or {}).items() if name in read} or None

    @property
    def keeper(self) -> str | None:
        """The tool, such as Flux, that would recreate this object if it were deleted."""
        return keeper_of(self.labels | (self.annotations or {}))


class Resource(ApiModel):
    plural: ClassVar[str]

    api_version: Literal["hyperagents.dev/v1alpha1"] = "hyperagents.dev/v1alpha1"
    kind: str
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def owner_uid(self) -> str | None:
        return next((owner.uid for owner in self.metadata.owner_references if owner.controller), None)

    def as_owner(self) -> OwnerReference:
        return OwnerReference(
            api_version=self.api_version, kind=self.kind, name=self.name, uid=self.metadata.uid, controller=True
        )


class Condition(ApiModel):
    type: str
    status: Literal["True", "False"]
    reason: str
    message: str = ""
    observed_generation: int
    last_transition_time: datetime
