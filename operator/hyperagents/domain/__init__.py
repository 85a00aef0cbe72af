"""The interface that domains implement. docs/domains.md shows how to write one."""

from hyperagents.api.base import BadInput, Split
from hyperagents.api.container import Container, TaskContainers
from hyperagents.api.errors import did_you_mean
from hyperagents.api.spec import Stage
from hyperagents.domain.conversation import EndTurn, Tool, Toolbox, ToolError, User
from hyperagents.domain.images import Image
from hyperagents.domain.interface import (
    AgentFailure,
    Dataset,
    Domain,
    Grade,
    GraderFailure,
    Guess,
    Handle,
    Options,
    RatedAnswer,
)
from hyperagents.records.task import Task
from hyperagents.records.trajectory import ToolCall, Trajectory
from hyperagents.records.trial import TaskResult
from hyperagents.sandbox.host.client import Completed
from hyperagents.verdict.units import fingerprint, links_of, units_of

__all__ = [
    "AgentFailure",
    "BadInput",
    "Completed",
    "Container",
    "Dataset",
    "Domain",
    "EndTurn",
    "Grade",
    "GraderFailure",
    "Guess",
    "Handle",
    "Image",
    "Options",
    "RatedAnswer",
    "Split",
    "Stage",
    "Task",
    "TaskContainers",
    "TaskResult",
    "Tool",
    "ToolCall",
    "ToolError",
    "Toolbox",
    "Trajectory",
    "User",
    "did_you_mean",
    "fingerprint",
    "links_of",
    "units_of",
]
