"""A run's phase, message and conditions, which always change together."""

from datetime import datetime

from hyperagents.api.base import Condition
from hyperagents.api.progress import Problem
from hyperagents.api.run import RunPhase, RunStatus
from hyperagents.reconcile.state import Wait


def in_phase(
    status: RunStatus, now: datetime, phase: RunPhase, reason: str, message: str, waiting: Wait | None = None
) -> RunStatus:
    def condition(type: str, holds: bool, reason: str, message: str) -> Condition:
        before = status.condition(type)
        unchanged = before is not None and (before.status == "True") == holds
        return Condition(
            type=type,
            status="True" if holds else "False",
            reason=reason,
            message=message,
            observed_generation=status.observed_generation,
            last_transition_time=before.last_transition_time if before and unchanged else now.replace(microsecond=0),
        )

    stalled = phase == "Stalled"
    conditions = [
        condition("Complete", phase == "Succeeded", reason, message),
        condition("Stalled", stalled, reason if stalled else "NotStalled", message if stalled else ""),
        condition("Waiting", bool(waiting), *((waiting.reason, waiting.message) if waiting else ("NotWaiting", ""))),
    ]
    return status.but(phase=phase, message=waiting.message if waiting else message, conditions=conditions)


def stalled(status: RunStatus, now: datetime, problem: Problem) -> RunStatus:
    return in_phase(status, now, "Stalled", problem.reason.value, problem.message)
