"""A recorded conversation, whatever format it came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hyperagents.api.base import Json
from hyperagents.domain import Trajectory
from hyperagents_domains.traces.entries import Rating


@dataclass(frozen=True)
class Turn:
    """All that the agent did between one message of the user's and the next."""

    system: str
    """The system prompt, or an empty text."""
    before: Sequence[Json]
    """The conversation so far, without the system prompt. It ends with a message of the user's."""
    reply: Trajectory
    """The agent's messages and tool calls in this turn, with their results, and the tools that it was offered."""
    ratings: Sequence[Rating] = ()
    model: str | None = None


@dataclass(frozen=True)
class Recording:
    id: str
    """It stays the same in a later export. Where the format has no ids, it is a digest of its first line."""
    started: float | None
    """In seconds since 1970, if the format has times."""
    position: int
    """Its place among the export's conversations."""
    turns: Sequence[Turn]

    @cached_property
    def messages(self) -> list[Json]:
        """Each turn's question, and all that the agent and its tools said to it."""
        return [message for turn in self.turns for message in (*turn.before[-1:], *turn.reply.messages)]
