"""What every format of traces is read into, one JSON object at a time: spans, and ratings of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from hyperagents.api.base import Json
from hyperagents.domain import ToolCall


@dataclass(frozen=True)
class Span:
    """One step of a trace. Spans with the same trace and id are parts of one, and their lists are joined in order."""

    id: str
    trace: str
    """Empty if the export does not say. The span then belongs to its parent's trace."""
    kind: Literal["model", "tool", "other"]
    parent: str | None = None
    conversation: str | None = None
    """The session or thread, which may cover many traces."""
    started: float | None = None
    """In seconds since 1970."""
    request: Sequence[Json] = ()
    """The messages that went in, in the form of OpenAI's Chat Completions, with the system prompt."""
    reply: Sequence[Json] = ()
    """The messages that came out."""
    tools: Sequence[Json] = ()
    """The `name`, `description` and `parameters` of each tool that the model was offered."""
    tool_call: ToolCall | None = None
    """For a tool's span."""
    tool_call_id: str | None = None
    model: str | None = None
    response_id: str | None = None
    """The provider's id for the reply, by which a rating may name it."""
    failed: bool = False
    is_aside: bool = False
    """Set for a guardrail or an evaluator. Nothing in it or below it is the agent's turn."""
    user: str | None = None
    """Who the agent spoke with. Traces with no session are joined only if this is the same."""
    follows: str | None = None
    """The `response_id` of the reply that this request goes on from, where the provider keeps the history."""
    earlier_replies: Sequence[int] = ()
    """For a transcript: the places in `request` of the agent's messages that are recorded turns too."""

    @property
    def names(self) -> set[str]:
        """All by which a rating or another span may refer to it."""
        earlier = (earlier_reply_name(self.id, place) for place in self.earlier_replies)
        return {name for name in (self.id, self.trace, self.conversation, self.response_id, *earlier) if name}


def earlier_reply_name(span_id: str, place: int) -> str:
    return f"{span_id}/{place}"


@dataclass(frozen=True)
class Rating:
    about: str
    """The id of a span, a reply, a trace or a conversation."""
    name: str
    value: float | bool | str | None = None
    comment: str = ""
    correction: str | None = None
    """The reply that a person wrote in place of the agent's."""
    is_automatic: bool = False
    """Set if the export says that a model or a program gave it, and not a person."""
    is_summary: bool = False
    """Set for a copy or an average of ratings. It is dropped if the export has the ratings themselves."""


@dataclass(frozen=True)
class Format:
    name: str
    recognizes: Callable[[Json], bool]
    read: Callable[[Json], Iterable[Span | Rating]]
    """Raises BadInput, with a message that goes on from the name of the object's place in the file."""
    how_to_export_content: str
    """The fix for an export whose spans have no messages."""
