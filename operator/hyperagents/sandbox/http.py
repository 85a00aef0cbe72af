"""Agent code's HTTP requests and their replies, as values."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

JSON = {"content-type": "application/json"}
EVENT_STREAM = {"content-type": "text/event-stream"}


@dataclass(frozen=True)
class HttpRequest:
    method: str
    path: str
    """As it was sent, with its query."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """By their names in lower case."""
    body: bytes = b""


@dataclass(frozen=True)
class HttpReply:
    """A whole reply, or one piece of a stream."""

    status: int
    body: bytes
    headers: Mapping[str, str] = field(default_factory=lambda: JSON)


OnPiece = Callable[[HttpReply], None]
CallHandler = Callable[[HttpRequest, OnPiece], Awaitable[HttpReply | None]]
"""Passes each piece of a stream to `OnPiece`, and returns the last piece. Returning None breaks the connection."""
