"""A task, as a domain makes it and the archive stores it."""

from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.container import TaskContainers

SCENARIO = "the user's scenario"


@dataclass(frozen=True)
class Task:
    id: str
    inputs: Json
    """What the agent gets, with `domain` added."""
    hidden: Any = None
    """What only the domain gets, such as the label. Anything that JSON can hold."""
    group: str | None = None
    """Tasks of one group, such as questions on one passage, are not independent evidence."""
    containers: TaskContainers | None = None
    """The containers in which the task is attempted and graded, in place of the Job's shared sandbox.

    Either all of a domain's tasks have containers, or none do.
    """
    scenario: str | None = None
    """What the task's simulated user is told. The agent never gets it, and editors see it for train tasks only."""
    complaint: str | None = None
    """What a person objected to in an earlier answer. The agent never gets it, and editors see it for train tasks."""

    @property
    def content(self) -> Json:
        """What the task asks, which tells it from other tasks: its inputs, and its scenario if it has one."""
        return self.inputs if self.scenario is None else self.inputs | {SCENARIO: self.scenario}

    def wire(self) -> Json:
        """The task as JSON. Unset optional fields are left out, so that the digests of older data do not change."""
        optional = {"group": self.group, "containers": self.containers and self.containers.wire()}
        optional |= {"scenario": self.scenario, "complaint": self.complaint}
        given = {name: value for name, value in optional.items() if value is not None}
        return {"id": self.id, "inputs": self.inputs, "hidden": self.hidden} | given

    @classmethod
    def from_wire(cls, stored: Json) -> "Task":
        if "containers" in stored:
            stored = stored | {"containers": TaskContainers.model_validate(stored["containers"])}
        return cls(**stored)
