"""What a task may bring to a conversation: tools with state, and a simulated user. Both stay outside the sandbox."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import Json


class ToolError(Exception):
    """A tool refuses a call. The caller reads the message and goes on. Any other exception is the domain's fault."""


@dataclass(frozen=True)
class Tool:
    """A tool whose schema is given, and does not come from type hints."""

    name: str
    description: str
    parameters: Json
    """A JSON Schema for the arguments."""
    call: Callable[[Json], Any]
    """Takes the arguments, and may be async."""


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
    tools: Sequence[Tool] = ()
    """What the user can do, such as restart a phone."""
    turns: int = 30
    """The most messages that the user sends."""
