"""The protocols that the gateway serves, a file for each."""

from hyperagents.gateway.wire.base import Wire
from hyperagents.gateway.wire.chat import Chat
from hyperagents.gateway.wire.embeddings import Embeddings
from hyperagents.gateway.wire.messages import Messages
from hyperagents.gateway.wire.responses import Responses

WIRES: dict[str, Wire] = {
    "Chat": Chat(),
    "Responses": Responses(),
    "Messages": Messages(),
    "Embeddings": Embeddings(),
}


def route_of(path: str) -> str:
    """The path without `/v1`. Both the client and the user may have added `/v1` to the base address."""
    return path.partition("?")[0].removeprefix("/v1").removeprefix("/v1").rstrip("/")


def wire_at(path: str) -> Wire:
    """The protocol in which to answer a request to this path, even if the answer is an error."""
    return next((wire for wire in WIRES.values() if route_of(path).startswith(wire.route)), WIRES["Chat"])
