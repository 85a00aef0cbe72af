"""A trial's trajectory: the conversation that the worker saw, or else what the agent's recorded calls show."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hyperagents.api.base import Json
from hyperagents.archive.transcripts import MOST_MESSAGE_CHARACTERS, section_of
from hyperagents.records.call import Call
from hyperagents.records.trajectory import ToolCall, Trajectory
from hyperagents.records.trial import Trace


def trajectory_of(trace: Trace) -> Trajectory:
    if trace.trajectory is not None:
        return trace.trajectory
    if trace.transcript is not None:
        return Trajectory(cut="archive format 1 kept no calls")
    return _from_calls([call for call in trace.calls if call.by == "agent" and not call.service])


def _from_calls(calls: Sequence[Call]) -> Trajectory:
    """Several conversations follow each other in the order in which they began. A start that they share comes once."""
    reader, cuts = _Reader(), []
    for call in calls:
        if call.trimmed:
            cuts.append(f"the record reached its size limit after reply {reader.replies}, and the rest is missing")
            break
        reader.take(call)
    messages = [message for thread in reader.threads for message in thread.messages]
    recorded = (message for call in calls for message in call.messages)
    if shortened := sum(len(message.get("content") or "") > MOST_MESSAGE_CHARACTERS for message in recorded):
        cuts.append(f"{shortened} of its messages exceeded {MOST_MESSAGE_CHARACTERS:,} characters, and lack the middle")
    return Trajectory(messages=messages, tool_calls=[each.call for each in reader.made], cut="; ".join(cuts) or None)


@dataclass(eq=False)
class _Made:
    """A tool call that the model made."""

    id: str | None
    call: ToolCall
    is_answered: bool = False


@dataclass(eq=False)
class _Thread:
    """One of the agent's conversations."""

    length: int
    """How many messages it has, including those at its start that are kept in another thread."""
    messages: list[Json] = field(default_factory=list)
    waiting: list[tuple[str | None, _Made | None]] = field(default_factory=list)
    """The unanswered calls of its last assistant message, by id. None for one that the agent wrote itself."""


class _Reader:
    def __init__(self) -> None:
        self.threads: list[_Thread] = []
        self.made: list[_Made] = []
        self.replies = 0
        self._thread_of: dict[str, _Thread] = {}
        self._unanswered: list[_Made] = []

    def take(self, call: Call) -> None:
        if not (call.messages or call.reply):
            return
        thread, messages = self._place(call)
        self._thread_of[call.id] = thread
        for message in messages:
            if message["role"] == "tool":
                message = self._answer(thread, message)
            elif message["role"] == "assistant":
                thread.waiting = self._sent_back(message)
            thread.messages.append(message)
        thread.length += len(messages)
        if call.reply:
            reply = _as_message(call.choice["message"])
            made = [_Made(each.get("id"), _as_tool_call(each)) for each in reply.get("tool_calls", ())]
            self.made += made
            self._unanswered += made
            thread.messages.append(reply)
            thread.length, thread.waiting = thread.length + 1, [(each.id, each) for each in made]
            self.replies += 1

    def _place(self, call: Call) -> tuple[_Thread, list[Json]]:
        """The thread that the call goes on with, and the messages that are new to it."""
        earlier = self._thread_of.get(call.continues or "")
        # Earlier releases did not record which call a request continues, so the latest thread that fits is taken.
        candidates = [earlier] if earlier else self.threads[::-1] if call.repeated else []
        for thread in candidates:
            if thread.length == call.repeated:
                return thread, call.messages
            if thread.length == call.repeated + 1 and call.messages and _is_echo(call.messages[0], thread.messages[-1]):
                thread.waiting = self._sent_back(call.messages[0])
                return thread, call.messages[1:]
        self.threads.append(thread := _Thread(call.repeated))
        return thread, call.messages

    def _sent_back(self, message: Json) -> list[tuple[str | None, _Made | None]]:
        """Finds the model's calls in a message of a request. The agent may have changed their ids or their spacing."""
        found: list[tuple[str | None, _Made | None]] = []
        for each in message.get("tool_calls") or ():
            call, taken = _as_tool_call(each), [made for _, made in found]
            alike = [made for made in self._unanswered if made.call == call and made not in taken]
            is_answered = any(made.is_answered and made.id == each.get("id") for made in self.made)
            same = [made for made in alike if made.id == each.get("id")] or ([] if is_answered else alike)
            found.append((each.get("id"), same[0] if same else None))
        return found

    def _answer(self, thread: _Thread, message: Json) -> Json:
        """Gives the result to its call: by id, or in a record without ids, by order."""
        id = message.get("tool_call_id")
        own = [each for each in thread.waiting if each[0] == id]
        elsewhere = [(id, made) for made in self._unanswered if id and made.id == id]
        if found := next(iter(own or elsewhere or thread.waiting), None):
            thread.waiting = [each for each in thread.waiting if each is not found]
            id, made = id or found[0], found[1]
            if made and not made.is_answered:
                result = _parsed(message["content"])
                made.call = made.call.but(result=result, is_error=bool(message.get("is_error")))
                made.is_answered = True
                self._unanswered.remove(made)
        return {"role": "tool", "content": message["content"]} | ({"tool_call_id": id} if id else {})


def _is_echo(message: Json, reply: Json) -> bool:
    """Whether it is the model's reply, which the agent has sent back in another form."""
    sent, got = ([_as_tool_call(call) for call in each.get("tool_calls") or ()] for each in (message, reply))
    is_same = sent == got and (bool(got) or message["content"].strip() == reply["content"].strip())
    return is_same and message["role"] == reply["role"] == "assistant"


def _as_message(reply: Json) -> Json:
    _, text = section_of({"content": reply.get("content") or reply.get("refusal")})
    calls = [
        {"id": each.get("id"), "type": "function", "function": each.get("function") or {}}
        for each in reply.get("tool_calls") or ()
    ]
    return {"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})


def _as_tool_call(call: Json) -> ToolCall:
    """Arguments that are no JSON object, such as a patch, are kept as `input`."""
    function = call["function"]
    arguments = _parsed(function.get("arguments") or "{}")
    return ToolCall(
        name=str(function.get("name") or ""),
        arguments=arguments if isinstance(arguments, dict) else {"input": arguments},
    )


def _parsed(text: Any) -> Any:
    """A JSON object or list as its value. Other text stays, since `42` may be what the tool said."""
    try:
        value = json.loads(text)
    except (ValueError, TypeError, RecursionError):
        return text
    return value if isinstance(value, dict | list) else text
