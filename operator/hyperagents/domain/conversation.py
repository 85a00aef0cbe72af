"""What a task may bring to a conversation: tools with state, and a simulated user. Both stay outside the sandbox."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import Json

# The system message of a simulated user is an instruction, and then its scenario between <scenario> tags.
USER_INSTRUCTION = """\
You play a person who is talking to an assistant. The scenario below says who you are and what you want.
- Write only your own next message, briefly and in your own words. Never write the assistant's part.
- Give details when they are needed or asked for. Do not recite the scenario, and do not invent facts that it lacks.
- Stay until the assistant has done what you want, or has made clear that it will not. If you agree to something, \
wait to hear that it is done.
- Then reply with {ending} and nothing else."""
USER_BEGINS = "(The conversation begins. Write your first message.)"


class ToolError(Exception):
    """A tool refuses a call. The caller reads the message and goes on. Any other exception is the domain's fault."""


class EndTurn(Exception):
    """A tool ends the agent's turn, which is no fault of the agent's.

    The call is recorded without a result, the agent is stopped, and the trial is graded with `ended_by` set to `tool`.
    """


@dataclass(frozen=True)
class Tool:
    """A tool whose schema is given, and does not come from type hints."""

    name: str
    description: str
    parameters: Json
    """A JSON Schema for the arguments."""
    call: Callable[[Json], Any]
    """Takes the arguments, and may be async."""
    enforces_schema: bool = True
    """If False, `call` also gets arguments that do not fit `parameters`, and must check them itself."""


@dataclass(frozen=True)
class Toolbox:
    tools: Sequence[Tool]
    state: Callable[[], Any] | None = None
    """Gives the snapshot, as anything that JSON can hold."""
    close: Callable[[], Any] | None = None


@dataclass(frozen=True)
class User:
    """A simulated user, whom the run's `user` model plays."""

    scenario: str
    """Who the user is and what they want. The agent never sees it."""
    instruction: str | None = None
    """How to play a user. It replaces the built-in instruction, and must say how to end."""
    endings: Sequence[str] = ("[END]",)
    """A message with one of these ends the conversation."""
    greeting: str | None = None
    """What the agent is taken to have said first."""
    tools: object = ()
    """What the user can do, such as restart a phone: a list of Tools, or an object whose methods are the tools."""
    turns: int = 30
    """The most messages that the user sends."""
