"""Records an account's requests. Each request repeats the conversation so far, so only its new messages are kept."""

from collections.abc import Sequence
from itertools import accumulate

from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.archive.transcripts import MOST_MESSAGE_CHARACTERS, section_of
from hyperagents.gateway.wire.request import Request
from hyperagents.records.call import Call

MOST_CHARACTERS = 2_000_000


class Conversation:
    def __init__(self) -> None:
        self._recorded: dict[int, str] = {}
        """Maps a hash of each recorded message, with all those before it, to the id of the last call that recorded it.

        An agent may hold several conversations at once.
        """
        self._latest: list[int] = []
        self._size = 0
        self._noted: set[str] = set()

    def describe(self, call: Call, request: Request) -> Call:
        messages, notes = request.messages, [note for note in request.notes if note not in self._noted]
        self._noted |= set(notes)
        call = call.but(digest=request.digest, notes=notes)
        _, *hashes = accumulate(messages, _hash_after, initial=0)
        repeated = next((n for n, each in enumerate(hashes) if each not in self._recorded), len(hashes))
        if hashes and hashes != self._latest:  # if an earlier question is asked again, the record must show which
            repeated = min(repeated, len(hashes) - 1)
        self._latest = hashes
        call = call.but(repeated=repeated, continues=self._recorded[hashes[repeated - 1]] if repeated else None)
        kept: list[Json] = []
        for message, each in zip(messages[repeated:], hashes[repeated:], strict=True):
            if self._size > MOST_CHARACTERS:
                return call.but(messages=kept, trimmed=True)
            kept.append(_as_text(message))
            self._size += len(str(kept[-1]))
            self._recorded[each] = call.id
        if call.reply and hashes:
            self._recorded[_hash_after(hashes[-1], call.choice["message"])] = call.id
        return call.but(messages=kept)

    def within_size(self, call: Call) -> Call:
        """Drops the text of a call to a service, if the account's record has reached its size limit."""
        assert call.service
        if self._size > MOST_CHARACTERS:
            return call.but(service=call.service.but(request="", reply=""), trimmed=True)
        self._size += len(call.service.request) + len(call.service.reply)
        return call


def _hash_after(before: int, message: Json) -> int:
    return hash((before, section_of(message), str(message.get("tool_call_id"))))


def _as_text(message: Json) -> Json:
    """Without images, and with long text cut."""
    _, text = section_of({"content": message["content"]})
    kept: Json = {"role": message["role"], "content": shorten(text, MOST_MESSAGE_CHARACTERS)}
    if calls := message.get("tool_calls"):
        kept["tool_calls"] = [
            _texts(call, "id") | {"type": "function", "function": _texts(call["function"], "name", "arguments")}
            for call in calls
        ]
    return kept | _texts(message, "tool_call_id") | ({"is_error": True} if message.get("is_error") else {})


def _texts(holder: Json, *names: str) -> Json:
    return {name: shorten(str(holder[name]), MOST_MESSAGE_CHARACTERS) for name in names if holder.get(name) is not None}


def within_limit(calls: Sequence[Call]) -> list[Call]:
    """Drops the text of calls beyond the size limit. The last call stays whole, since it often explains a failure."""
    kept, size = [], 0
    for call in calls[:-1]:
        kept.append(call if size <= MOST_CHARACTERS else call.but(messages=[], reply=None, trimmed=True))
        size += len(call.encode())
    return [call.for_trial() for call in (*kept, *calls[-1:])]
