"""How a train conversation, and the tools that it had, are put to an editor."""

from collections.abc import Sequence
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.api.run import Prepared
from hyperagents.archive.turns import as_text, turns_of
from hyperagents.records.media import in_words
from hyperagents.records.task import Task
from hyperagents.records.trajectory import Trajectory

LEAST_TURN_CHARACTERS = 120
KEY = (
    "A score runs from 0 to 1. A `conversation` has its `turns` in order, with the agent's tool calls and their"
    " results, and any final `state` of the tools, which the agent never sees."
)
ABOUT_SCENARIOS = "Only the simulated user knows its `scenario`: the agent learns just what the user says."
WITH_USER = (
    "The agent is a model that talks with a simulated user, with prompt.md as its system message."
    " The user speaks first. Each reply without a tool call goes to the user, until the user ends the conversation."
    " The user's turns are limited, and an empty reply ends it too."
)
WITHOUT_USER = (
    "The agent is a model that gets prompt.md and the task, and calls tools until it replies without a call."
    " That reply is its answer."
)
GRADED = "What it does and says is graded, and so is any state that it leaves."
FOR_CODE = (
    "In {domains}, a task is a conversation. The task agent reaches its tools over MCP at `$HYPERAGENTS_TOOLS`."
    " If there is a simulated user, it gets the turns so far as the inputs `messages` and `conversation`, and speaks"
    " through its answer or the tool `message_user`. You cannot change the tools, or call them yourself."
)


def converses(prepared: Prepared) -> bool:
    return any(domain.is_conversation for domain in prepared.searched)


def has_user(prepared: Prepared) -> bool:
    return any(domain.has_user for domain in prepared.searched)


def about_a_prompt(prepared: Prepared) -> str:
    """How a text agent holds the run's conversations."""
    tools = "If the task has tools, it gets them as functions. You cannot change them."
    return f"{WITH_USER if has_user(prepared) else WITHOUT_USER} {tools} {GRADED}"


def about_code(prepared: Prepared) -> str:
    return FOR_CODE.format(domains=", ".join(f"`{each.name}`" for each in prepared.searched if each.is_conversation))


def summary_of(task: Task, trajectory: Trajectory, characters: int, other_states: Sequence[Any] = ()) -> Json:
    """The turns take about `characters`, and the scenario and the state up to half as many each."""
    shown: Json = {"scenario": shorten(task.scenario, characters // 2)} if task.scenario else {}
    shown["turns"] = _fitted([f"{turn.kind}: {turn.text}" for turn in turns_of(trajectory)], characters)
    if trajectory.ended_by == "limit":
        shown["stopped"] = "at its limit of turns or calls"
    elif trajectory.ended_by == "tool":
        shown["stopped"] = "at its last call, which got no result. That is no fault, and the call itself was graded"
    if (state := trajectory.state) is not None:
        name = "state"
        if len(as_text(state)) > characters // 2 and (unusual := _unusual(state, other_states)) != state:
            name, state = "state_where_unlike_other_trials", unusual
        shown[name] = state if len(as_text(state)) <= characters // 2 else shorten(as_text(state), characters // 2)
    return shown | ({"cut": shorten(trajectory.cut, 200)} if trajectory.cut else {})


def turns_in(chat: Json, characters: int) -> list[str]:
    """A stored chat, in about that many characters."""
    messages = [each | {"content": _text_of(each.get("content"))} for each in in_words({"": chat})[""]]
    return _fitted([f"{turn.kind}: {turn.text}" for turn in turns_of(Trajectory(messages=messages))], characters)


def _text_of(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return "\n".join(part["text"] if isinstance(part, dict) else part for part in content)


def _fitted(turns: list[str], characters: int) -> list[str]:
    """The longest turns are shortened first. If that is not enough, those in the middle are left out."""
    most = characters
    while most > LEAST_TURN_CHARACTERS and sum(min(len(turn), most) for turn in turns) > characters:
        most = max(LEAST_TURN_CHARACTERS, most * 3 // 4)
    turns = [shorten(turn, most) for turn in turns]
    each_end = len(turns) // 2
    if sum(map(len, turns)) <= characters or each_end < 2:
        return turns
    while each_end > 1 and sum(map(len, turns[:each_end] + turns[-each_end:])) > characters:
        each_end -= 1
    left_out = len(turns) - 2 * each_end
    return [*turns[:each_end], f"({left_out} turns are left out)", *turns[-each_end:]] if left_out else turns


def _unusual(state: Any, others: Sequence[Any]) -> Any:
    """Without the parts that most other trials have too, such as a database's untouched records."""
    if not isinstance(state, dict):
        return state
    found = {}
    for name, value in state.items():
        theirs = [each[name] for each in others if isinstance(each, dict) and name in each]
        if sum(each == value for each in theirs) * 2 <= len(others):
            found[name] = _unusual(value, theirs)
    return found
