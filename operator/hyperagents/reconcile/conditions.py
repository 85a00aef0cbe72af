"""A run's phase, message and conditions, which always change together."""

from datetime import datetime

from hyperagents.api.base import Condition
from hyperagents.api.progress import Problem
from hyperagents.api.run import RunPhase, RunStatus
from hyperagents.reconcile.state import Wait

ORDER = ("Complete", "Stalled", "Waiting", "Unproductive")


def with_condition(status: RunStatus, now: datetime, type: str, holds: bool, reason: str, message: str) -> RunStatus:
    before = status.condition(type)
    unchanged = before is not None and (before.status == "True") == holds
    condition = Condition(
        type=type,
        status="True" if holds else "False",
        reason=reason,
        message=message,
        observed_generation=status.observed_generation,
        last_transition_time=before.last_transition_time if before and unchanged else now.replace(microsecond=0),
    )
    conditions = {each.type: each for each in (*status.conditions, condition)}
    return status.but(conditions=[conditions[each] for each in ORDER if each in conditions])


def in_phase(
    status: RunStatus, now: datetime, phase: RunPhase, reason: str, message: str, waiting: Wait | None = None
) -> RunStatus:
    stall = (reason, message) if phase == "Stalled" else ("NotStalled", "")
    wait = (waiting.reason, waiting.message) if waiting else ("NotWaiting", "")
    status = with_condition(status, now, "Complete", phase == "Succeeded", reason, message)
    status = with_condition(status, now, "Stalled", phase == "Stalled", *stall)
    status = with_condition(status, now, "Waiting", bool(waiting), *wait)
    return status.but(phase=phase, message=waiting.message if waiting else message)


def stalled(status: RunStatus, now: datetime, problem: Problem) -> RunStatus:
    return in_phase(status, now, "Stalled", problem.reason.value, problem.message)
