"""What can go wrong in a trial or an edit, and whose fault each cause is. `trial_faults` decides the cause."""

from enum import StrEnum
from typing import Literal, Self

from hyperagents.api.base import ApiModel
from hyperagents.api.progress import shorten

Owner = Literal["Agent", "Outage", "SetUp"]
"""A fault of the budget or the grader leaves no record, since the run waits until it is fixed."""


class Cause(StrEnum):
    CRASHED = "Crashed"
    TIMED_OUT = "TimedOut"
    OVER_LIMIT = "OverLimit"
    SANDBOX_DOWN = "SandboxDown"
    CUT_OFF = "CutOff"
    MODEL_DECLINED = "ModelDeclined"
    CONTEXT_FULL = "ContextFull"
    BAD_REQUEST = "BadRequest"
    UNGRADABLE = "Ungradable"
    UNRECORDED = "Unrecorded"
    """Archive format 1 kept only the message."""
    GATEWAY_LOST = "GatewayLost"
    FALSE_USAGE = "FalseUsage"
    NO_TOOLS = "NoTools"


NOT_THE_AGENTS: dict[Cause, Owner] = {
    Cause.GATEWAY_LOST: "Outage",
    Cause.FALSE_USAGE: "Outage",
    Cause.NO_TOOLS: "SetUp",
}


class Fault(ApiModel):
    owner: Owner
    cause: Cause
    message: str

    @classmethod
    def of(cls, cause: Cause, message: str) -> Self:
        return cls(owner=NOT_THE_AGENTS.get(cause, "Agent"), cause=cause, message=shorten(message))
