"""A run's phase, message and conditions, which always change together."""

from datetime import datetime

from hyperagents.api.base import Condition
from hyperagents.api.progress import Problem
from hyperagents.api.run import RunPhase, RunStatus
from hyperagents.reconcile.state import Wait

ORDER = ("Complete", "Stalled", "Waiting", "Unproductive", "Ready", "Failed")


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
    # Flux and other readers of kstatus detect a failure only from the `Stalled` condition.
    needs_a_person = phase in ("Stalled", "Failed")
    stall = (reason, message) if needs_a_person else ("NotStalled", "")
    failure = (reason, message) if phase == "Failed" else ("NotFailed", "")
    wait = (waiting.reason, waiting.message) if waiting else ("NotWaiting", "")
    status = with_condition(status, now, "Complete", phase == "Succeeded", reason, message)
    status = with_condition(status, now, "Stalled", needs_a_person, *stall)
    status = with_condition(status, now, "Waiting", bool(waiting), *wait)
    if waiting and not needs_a_person:
        reason, message = wait
    status = with_condition(status, now, "Ready", phase in ("Running", "Succeeded") and not waiting, reason, message)
    status = with_condition(status, now, "Failed", phase == "Failed", *failure)
    return status.but(phase=phase, message=message)


def stalled(status: RunStatus, now: datetime, problem: Problem, waiting: Wait | None = None) -> RunStatus:
    return in_phase(status, now, "Stalled", problem.reason.value, problem.message, waiting)


def held_up(status: RunStatus, now: datetime, waiting: Wait) -> RunStatus:
    """Reports a wait, and keeps the run's phase."""
    before = status.condition("Complete")
    reason, message = (before.reason, before.message) if before else (waiting.reason, waiting.message)
    return in_phase(status, now, status.phase, reason, message, waiting)


def ended_at(status: RunStatus) -> datetime | None:
    endings = filter(None, map(status.condition, ("Complete", "Failed")))
    return next((each.last_transition_time for each in endings if each.status == "True"), None)
