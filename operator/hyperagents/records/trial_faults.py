"""Whose fault it is that a trial or an edit went wrong, given how it ended and the calls that it made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.api.progress import Blocked, Reason
from hyperagents.records.call import Call
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial import Trial

# If this many of an agent's first train trials all fail, the user is told the cause at once.
FIRST_TRIALS = 5
LEAST_FOR_COMMON_CAUSE = 3
# An edit is stopped after this many consecutive replies that were cut off before they had any text.
BLANK_REPLIES = 3
# Work that fails during an outage or a freeze is run up to this many times. After that, the failure counts.
MOST_RUNS = 3


@dataclass(frozen=True)
class Ending:
    """What was seen of an agent's process."""

    failure: Fault | None
    """How the process appeared to fail, before its calls are considered."""
    calls: Sequence[Call]
    waited: bool = False
    """Whether a call waited for an outage, or the machine was frozen. Then the agent's own timeouts may have fired."""
    gave_up: bool = False
    """Whether the agent ended while a call was waiting for an outage or in a queue.

    If so, its answer may be a fallback.
    """


def must_run_again(ending: Ending, runs: int) -> bool:
    failed_in_outage = ending.waited and ending.failure is not None and not _refusal(ending.calls)
    return runs < MOST_RUNS and (ending.gave_up or failed_in_outage)


def fault_of(ending: Ending) -> Fault | None:
    """The agent's fault, if its answer does not count. Raises Blocked if the set-up is to blame."""
    if limit := limit_reached(ending.calls):
        return limit
    if not ending.failure:
        return None
    if not (behind := call_fault(ending.calls)):
        return ending.failure
    return Fault.of(behind.cause, f"{behind.message}. Then {ending.failure.message}")


def fault_behind_zero(calls: Sequence[Call], *, valid: bool) -> Fault | None:
    """The model's fault that explains a score of 0, if there is one.

    A reply that was cut off after giving a valid answer explains nothing, since that answer may simply be wrong.
    """
    fault = call_fault(calls)
    return None if fault and fault.cause is Cause.CUT_OFF and valid and not _last(calls)[0].is_blank else fault


def limit_reached(calls: Sequence[Call]) -> Fault | None:
    return next((call.fault for call in calls if call.fault and call.fault.cause is Cause.OVER_LIMIT), None)


def call_fault(calls: Sequence[Call]) -> Fault | None:
    """What was wrong with the agent's last call, if anything. Raises Blocked if the set-up is to blame."""
    if refusal := _refusal(calls):
        if refusal.owner == "SetUp":
            raise Blocked(Reason.MODEL_REFUSED, refusal.message)
        return refusal
    for call in _last(calls):
        if call.is_declined:
            return Fault.of(Cause.MODEL_DECLINED, f"the {call.role} model declined to answer; try another, or reword")
        if call.is_cut_off:
            return cut_off(call)
    return None


def cut_off(call: Call) -> Fault:
    when = " before it said anything, as when reasoning uses up the limit" if call.is_blank else ""
    fix = f"raise spec.models.{call.role}.maxOutputTokens, or the agent's own max_tokens"
    return Fault.of(Cause.CUT_OFF, f"the {call.role} model's reply was cut off{when}; {fix}")


def _last(calls: Sequence[Call]) -> list[Call]:
    return [call for call in calls if call.by == "agent" and (call.reply or call.fault)][-1:]


def _refusal(calls: Sequence[Call]) -> Fault | None:
    return next((call.fault for call in _last(calls) if call.fault and call.fault.owner != "Outage"), None)


def disturbed_runs(calls: Sequence[Call]) -> int:
    """How many attempts at an edit had failed calls. A call's id starts with the id of its worker."""
    return max(1, len({call.id.partition("-")[0] for call in calls if call.error}))


class DomainFailure(Exception):
    """The domain's own code failed on one task.

    `missing` names a program that the domain runs and the image lacks. `if_the_answers` is set if the agent's answer
    alone could cause this failure in a correct domain, for example by being too long for a judge. It is the fault to
    record if the answer does turn out to be the cause.
    """

    def __init__(
        self, message: str, *, has_answer: bool, missing: str | None = None, if_the_answers: Fault | None = None
    ) -> None:
        super().__init__(message)
        self.has_answer, self.missing, self.if_the_answers = has_answer, missing, if_the_answers


class ConversationFailure(DomainFailure):
    """A tool crashed or hung, or the simulated user failed. That is never the agent's fault, whatever it sent them."""

    def __init__(self, message: str) -> None:
        super().__init__(message, has_answer=False)


def sandbox_failure(error: str, *, died: bool, has_answer: bool, by_seed: bool) -> Fault | DomainFailure:
    """For a task on which the sandbox fails even when it runs alone."""
    fault = Fault.of(Cause.SANDBOX_DOWN, f"it brought the sandbox down: {error}")
    if has_answer:
        return DomainFailure(f"Grading fails in the sandbox: {error}", has_answer=True, if_the_answers=fault)
    return DomainFailure(f"It fails in the sandbox: {error}", has_answer=False) if by_seed and not died else fault


def needs_reference(failure: DomainFailure, *, by_seed: bool) -> bool:
    """Whether the reference answer must be tried to decide whose fault the failure is. If not, it is the domain's."""
    if isinstance(failure, ConversationFailure):
        return False
    return failure.if_the_answers is not None or not (by_seed or failure.missing)


def domain_fault(failure: DomainFailure, domain: str, task: str, *, reference_works: bool) -> Fault:
    """The agent's fault, if the domain copes with the reference answer. Otherwise it raises Blocked."""
    if reference_works:
        message = f"the domain fails on its answer, and not on the reference: {failure}"
        return failure.if_the_answers or Fault.of(Cause.UNGRADABLE, message)
    if failure.missing:
        fix = "use a sandbox image that has it, or fix the domain's code"
        raise Blocked(Reason.SANDBOX_UNFIT, f"the domain {domain} runs {failure.missing!r}, which is missing; {fix}")
    kept = " The answer is kept, and is graded once that is fixed." if failure.has_answer else ""
    raise Blocked(Reason.GRADER_FAILED, f"the domain {domain} fails on task {task!r:.100}; fix it.{kept} {failure}")


def broken_verifier(domain: str, task: str, flaw: str) -> Blocked:
    fix = (
        "Fix the task and start a new run; `hyperagents domain check --write` lists the sound ones. "
        "To go on with this run, add the task to the domain's uncheckedTasks"
    )
    return Blocked(Reason.GRADER_FAILED, f"the verifier of task {task!r:.100} of {domain} seems broken. {fix}. {flaw}")


def common_fault(trials: Sequence[Trial]) -> Fault | None:
    """One example of the fault that affected most of these trials, if there is such a fault."""
    faults = [trial.fault for trial in trials if trial.fault]
    for cause, count in Counter(fault.cause for fault in faults).most_common(1):
        if count > len(trials) / 2 and count >= LEAST_FOR_COMMON_CAUSE:
            return next(fault for fault in faults if fault.cause is cause)
    return None
