"""Records an account's requests. Each request repeats the conversation so far, so only its new messages are kept."""

from collections.abc import Sequence

from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.archive.transcripts import MOST_MESSAGE_CHARACTERS, section_of
from hyperagents.gateway.wire.request import Request
from hyperagents.records.call import Call

MOST_CHARACTERS = 2_000_000


class Conversation:
    def __init__(self) -> None:
        self._so_far: list[int] = []
        self._size = 0
        self._noted: set[str] = set()

    def describe(self, call: Call, request: Request) -> Call:
        messages, notes = request.messages, [note for note in request.notes if note not in self._noted]
        self._noted |= set(notes)
        call = call.but(digest=request.digest, notes=notes)
        hashes = [hash(section_of(message)) for message in messages]
        pairs = enumerate(zip(self._so_far, hashes, strict=False))
        repeated = next((n for n, (old, new) in pairs if old != new), min(len(self._so_far), len(hashes)))
        self._so_far = [*hashes, hash(section_of(call.choice["message"]))] if call.reply else hashes
        kept: list[Json] = []
        for message in messages[repeated:]:
            if self._size > MOST_CHARACTERS:
                return call.but(repeated=repeated, messages=kept, trimmed=True)
            kept.append(_as_text(message))
            self._size += len(str(kept[-1]))
        return call.but(repeated=repeated, messages=kept)

    def within_size(self, call: Call) -> Call:
        """Drops the text of a call to a service, if the account's record has reached its size limit."""
        assert call.service
        if self._size > MOST_CHARACTERS:
            return call.but(service=call.service.but(request="", reply=""), trimmed=True)
        self._size += len(call.service.request) + len(call.service.reply)
        return call


def _as_text(message: Json) -> Json:
    """Without images, and with long text cut."""
    _, text = section_of({"content": message["content"]})
    kept: Json = {"role": message["role"], "content": shorten(text, MOST_MESSAGE_CHARACTERS)}
    if calls := message.get("tool_calls"):
        kept["tool_calls"] = [
            {"function": {name: shorten(str(value), MOST_MESSAGE_CHARACTERS) for name, value in c["function"].items()}}
            for c in calls
        ]
    return kept


def within_limit(calls: Sequence[Call]) -> list[Call]:
    """Drops the text of calls beyond the size limit. The last call stays whole, since it often explains a failure."""
    kept, size = [], 0
    for call in calls[:-1]:
        kept.append(call if size <= MOST_CHARACTERS else call.but(messages=[], reply=None, trimmed=True))
        size += len(call.encode())
    return [call.for_trial() for call in (*kept, *calls[-1:])]
