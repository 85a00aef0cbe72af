"""Has tau2's evaluator grade a trajectory, and says which part of its reward failed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any
from unittest import mock

from hyperagents.domain import Grade, GraderFailure, Handle, ToolCall, Trajectory

# tau2's defaults. A conversation that reaches either scores 0.
MOST_STEPS, MOST_ERRORS = 200, 10
JUDGED = "NL_ASSERTION"
JUDGE_TRIES = 2


def why_ended_early(trajectory: Trajectory) -> str | None:
    """A step is a message after the greeting, a tool call, or a call's result."""
    if (errors := sum(call.is_error for call in trajectory.tool_calls)) >= MOST_ERRORS:
        return f"{errors} tool calls failed, and {MOST_ERRORS} or more score 0."
    said = sum(each["role"] != "tool" and not each.get("tool_calls") for each in trajectory.messages[1:])
    if trajectory.ended_by == "limit" or said + 2 * len(trajectory.tool_calls) >= MOST_STEPS:
        return f"The conversation reached the limit of {MOST_STEPS} steps, which scores 0."
    return None


def messages_of(trajectory: Trajectory) -> list[Any]:
    """As tau2's messages. All calls keep their order. The record does not say in which turn the user made a call."""
    from tau2.data_model.message import AssistantMessage, UserMessage

    messages: list[Any] = []
    pending = list(trajectory.tool_calls)
    for each in trajectory.messages:
        if each.get("tool_calls"):
            while pending[0].by == "user":
                messages += _exchange(pending.pop(0), None, len(messages))
            messages += _exchange(pending.pop(0), each["content"], len(messages))
        elif each["role"] != "tool":
            kind = UserMessage if each["role"] == "user" else AssistantMessage
            messages.append(kind(role=each["role"], content=each["content"]))
    for call in pending:
        messages += _exchange(call, None, len(messages))
    return messages


def _exchange(call: ToolCall, remark: str | None, number: int) -> list[Any]:
    from tau2.data_model import message

    if call.is_error and not call.arguments:  # they were not JSON, perhaps, and a replay would then run the tool
        return []
    role, kind = ("user", message.UserMessage) if call.by == "user" else ("assistant", message.AssistantMessage)
    made = message.ToolCall(id=str(number), name=call.name, arguments=call.arguments, requestor=role)
    result = f"Error: {call.result}" if call.is_error else call.result
    return [
        kind(role=role, content=remark, tool_calls=[made]),
        message.ToolMessage(id=made.id, role="tool", content=result, requestor=role, error=call.is_error),
    ]


def without_a_judge(task: Any, messages: list[Any], environment: str) -> Grade:
    """Every part of the reward but the assertions in natural language. tau2 multiplies the parts."""
    from tau2.data_model.simulation import SimulationRun
    from tau2.evaluator.evaluator import EvaluationType, evaluate_simulation

    task = task.model_copy(deep=True)
    if criteria := task.evaluation_criteria:
        criteria.reward_basis = [part for part in criteria.reward_basis if part.value != JUDGED]
    untimed = {"start_time": "", "end_time": "", "duration": 0}
    run = SimulationRun(id="", task_id=task.id, termination_reason="user_stop", messages=messages, **untimed)
    # The replay is not strict, since the record may have cut a long result.
    found = evaluate_simulation(run, task, EvaluationType.ALL, solo_mode=False, domain=environment, strict_replay=False)
    parts = {part.value.lower(): reward for part, reward in (found.reward_breakdown or {}).items()}
    failed = {part for part, reward in parts.items() if reward != 1}
    return Grade(found.reward, feedback="\n".join(_failures(found, failed)), metrics=parts)


def _failures(found: Any, failed: set[str]) -> Iterator[str]:
    missed = [each for each in found.action_checks or () if not each.action_match]
    if "db" in failed:
        writes = [_shown(each.action) for each in missed if each.tool_type == "write"]
        why = f"These were not done: {'; '.join(writes)}" if writes else "Something was changed that should not be"
        yield f"DB: the database does not end as it should. {why}."
    if "action" in failed:
        yield f"ACTION: these calls were not made: {'; '.join(_shown(each.action) for each in missed)}."
    if "env_assertion" in failed:
        unmet = [each.env_assertion for each in found.env_assertions if not each.met]
        checks = (f"{each.func_name}({json.dumps(each.arguments)}) is {each.assert_value}" for each in unmet)
        yield f"ENV_ASSERTION: at the end it does not hold that {'; '.join(checks)}."
    if "communicate" in failed:
        unsaid = ", ".join(repr(each.info) for each in found.communicate_checks if not each.met)
        yield f"COMMUNICATE: the user was not told {unsaid}."


def _shown(action: Any) -> str:
    return f"{action.name}({json.dumps(action.arguments)})" + (" by the user" if action.requestor == "user" else "")


def judged_assertions(task: Any) -> Sequence[str]:
    criteria = task.evaluation_criteria
    return (criteria and JUDGED in (part.value for part in criteria.reward_basis) and criteria.nl_assertions) or ()


class _Question(Exception):
    """Carries tau2's prompt for its judge out of its evaluator."""


async def with_judged_assertions(grade: Grade, task: Any, messages: list[Any], handle: Handle) -> Grade:
    """The run's judge gets tau2's prompt, and tau2 reads its reply."""
    if not (assertions := judged_assertions(task)):
        return grade
    try:
        _evaluated(task, messages, reply=None)
    except _Question as question:
        prompt = str(question)
    for _ in range(JUDGE_TRIES):
        reply = await handle.judge(prompt)
        try:  # many models put JSON in a code fence
            found = _evaluated(task, messages, reply[reply.index("{") : reply.rindex("}") + 1])
        except (ValueError, KeyError, TypeError):
            continue
        if len(found.nl_assertions) >= len(assertions):  # tau2 would pass an assertion that the judge left out
            unmet = [
                f"{JUDGED}: {each.nl_assertion} {each.justification}" for each in found.nl_assertions if not each.met
            ]
            metrics = {**grade.metrics, JUDGED.lower(): found.reward}
            return replace(grade, score=grade.score * found.reward, feedback="\n".join(unmet), metrics=metrics)
    raise GraderFailure(f"its judge did not answer with JSON that has a result for each assertion: {reply!r:.200}")


def _evaluated(task: Any, messages: list[Any], reply: str | None) -> Any:
    """Raises _Question without a reply. It never waits, so no other trial on the event loop meets the patch."""
    from tau2.evaluator import evaluator_nl_assertions as theirs

    def generate(*, messages: list[Any], **_: Any) -> SimpleNamespace:
        if reply is None:
            raise _Question("\n\n".join(each.content for each in messages))
        return SimpleNamespace(content=reply)

    with mock.patch.object(theirs, "generate", generate):
        return theirs.NLAssertionsEvaluator.calculate_reward(task, messages)
