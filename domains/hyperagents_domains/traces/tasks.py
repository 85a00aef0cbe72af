"""Makes tasks of the turns in a sample. Nothing leaves here unmasked."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.domain import BadInput, Image, RatedAnswer, Task, ToolCall, Trajectory
from hyperagents.domain.images import from_data_url
from hyperagents.records.media import stored_chat
from hyperagents_domains.traces.formats.messages import arguments_of, as_text, text_of
from hyperagents_domains.traces.masking import Masker
from hyperagents_domains.traces.prompts import facts_in
from hyperagents_domains.traces.ratings import Standing
from hyperagents_domains.traces.recording import Turn
from hyperagents_domains.traces.replay import has_result
from hyperagents_domains.traces.sample import Drawn
from hyperagents_domains.traces.tool_definitions import usable_name

INPUT = "messages"
MOST_COMMENT_CHARACTERS = MOST_REPLY_CHARACTERS = 1500
DIGEST = re.compile(r"[0-9a-f]{16}")
NO_RESULT = "(The result was not recorded.)"


@dataclass(frozen=True)
class MaskedTurn:
    id: str
    conversation: str
    standing: Standing
    system: str
    before: list[Json]
    reply: str
    """The last thing that the agent said."""
    calls: list[ToolCall]
    tools: list[Json]
    comment: str
    correction: str | None
    started: float = 0
    position: int = 0
    """Its conversation's place in the export."""
    has_masked_id: bool = False

    @property
    def is_unfinished(self) -> bool:
        return bool(self.calls) and not self.reply and not has_result(self.calls[-1])

    def task(self, shared: Collection[str]) -> Task:
        """`shared` are the keys of the system prompt's pieces that the evolving prompt replaces."""
        facts = [{"role": "system", "content": text}] if (text := facts_in(self.system, shared)) else []
        hidden = {
            "approved": self.reply if self.standing == "approved" else None,
            "correction": self.correction,
            "calls": [call.model_dump() for call in self.calls],
            "tools": self.tools,
        }
        chat = stored_chat([*facts, *self.before], recorded=True)
        return Task(self.id, {INPUT: chat}, hidden, group=self.conversation, complaint=self._complaint())

    def as_rated(self, task: Task) -> RatedAnswer:
        blind = replace(task, hidden=task.hidden | {"approved": None, "correction": None}, complaint=None)
        calls = Trajectory(tool_calls=self.calls, ended_by="tool" if self.is_unfinished else "agent")
        return RatedAnswer(blind, self.reply, self.standing == "approved", self.comment, calls)

    def _complaint(self) -> str | None:
        if self.standing != "rejected":
            return None
        said = (
            f"They said: {shorten(self.comment, MOST_COMMENT_CHARACTERS)}" if self.comment else "They gave no reason."
        )
        reply = shorten(with_calls(self.calls, self.reply), MOST_REPLY_CHARACTERS)
        return f"A person rejected the reply in production. {said}\nThat reply was: {reply}"


def with_calls(calls: Sequence[ToolCall], reply: str) -> str:
    return "\n".join([*(f"[calls {each.name} with {as_text(each.arguments)}]" for each in calls), reply]).strip()


class TurnReader:
    def __init__(self, tools_of: Callable[[Turn], list[Json]]) -> None:
        self._tools_of, self.masker = tools_of, Masker()
        self.images: dict[str, bytes] = {}
        self.skipped: Counter[str] = Counter()

    def read(self, drawn: Sequence[Drawn]) -> list[MaskedTurn]:
        """The oldest conversation's turns come first."""
        conversations = defaultdict(list)
        for each in sorted(drawn, key=lambda each: (each.age, len(each.turn.before), each.mark)):
            conversations[each.conversation].append(each)
        # The same turn may have been recorded twice, and rated differently.
        turns = {turn.id: turn for id, own in conversations.items() for turn in self._conversation(id, own)}
        return list(turns.values())

    def _conversation(self, id: str, drawn: Sequence[Drawn]) -> Iterator[MaskedTurn]:
        drawn = sorted(drawn, key=lambda each: each.opinion.standing == "rejected")
        raw = list(map(self._as_json, drawn))
        masked_id, _, *turns = self.masker.masked([id, drawn[0].whole, *raw])
        # With a digest of unmasked text, a reader of the masked text could check guesses of a password.
        has_secret = turns != raw
        if masked_id != id or (has_secret and DIGEST.fullmatch(id)):
            id = _digest([drawn[0].age[0], turns[0]["before"][:1]])
        elif len(id) > 100:
            id = _digest(id)
        for each, turn in zip(drawn, turns, strict=True):
            mark = _digest([turn[part] for part in ("system", "before", "reply")])[:8] if has_secret else each.mark
            try:
                turn["before"] = list(map(self._with_stored_images, turn["before"]))
            except BadInput:
                self.skipped["turns with an image that the export does not hold, or that cannot be read"] += 1
                continue
            turn["calls"] = [ToolCall(**call) for call in turn["calls"]]
            has_masked_id = (id, mark) != (each.conversation, each.mark)
            turn |= {"started": each.age[0], "position": each.age[1], "has_masked_id": has_masked_id}
            yield MaskedTurn(f"{id}-{mark}", id, each.opinion.standing, **turn)

    def _as_json(self, drawn: Drawn) -> Json:
        turn, said = drawn.turn, [each for each in drawn.turn.reply.messages if each["role"] == "assistant"]
        return {
            "system": turn.system,
            "before": list(_sendable(turn.before)),
            "reply": text_of(said[-1]).strip() if said and not said[-1].get("tool_calls") else "",
            "calls": [
                {"name": usable_name(c.name), "arguments": c.arguments, "result": c.result, "is_error": c.is_error}
                for c in turn.reply.tool_calls
            ],
            "tools": self._tools_of(turn),
            "comment": drawn.opinion.comment,
            "correction": drawn.opinion.correction,
        }

    def _with_stored_images(self, message: Json) -> Json:
        if not isinstance(parts := message.get("content"), list):
            return message
        if message["role"] != "user":  # providers take images from the user alone
            return message | {"content": text_of(message) or "[image]"}
        return message | {"content": [part if "text" in part else self._stored(part) for part in parts]}

    def _stored(self, part: Json) -> Json:
        """An address is never fetched. It has no content, so it is refused."""
        image = Image.of(from_data_url(part.get("image_url", {}).get("url", "")))
        self.images[image.input["sha256"]] = image.content
        return image.input


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _sendable(messages: Sequence[Json]) -> Iterator[Json]:
    """Providers refuse a history unless each tool call has an id of its own, and is followed by its result."""
    made = 0
    for place, message in enumerate(messages):
        if message["role"] == "tool":
            continue
        if not message.get("tool_calls"):
            yield {"role": message["role"], "content": message.get("content") or ""}
            continue
        end = next((n for n in range(place + 1, len(messages)) if messages[n]["role"] != "tool"), len(messages))
        waiting, calls, results = list(messages[place + 1 : end]), [], []
        for call in message["tool_calls"]:
            id, made = f"past{made:05}", made + 1  # Mistral takes only nine letters and digits
            own = next((each for each in waiting if each.get("tool_call_id") in (call.get("id"), "", None)), None)
            waiting = [each for each in waiting if each is not own]
            name, arguments = call["function"]["name"], arguments_of(call["function"].get("arguments"))
            function = {"name": usable_name(name), "arguments": as_text(arguments)}
            calls.append({"id": id, "type": "function", "function": function})
            results.append({"role": "tool", "tool_call_id": id, "content": text_of(own) if own else NO_RESULT})
        yield {"role": "assistant", "content": message.get("content") or None, "tool_calls": calls}
        yield from results
