"""An exchange is the model calls that answer a user's message: the first, and one after each tool's result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from hyperagents.api.base import Json
from hyperagents_domains.traces.entries import Span
from hyperagents_domains.traces.formats.messages import text_of

# How many exchanges back a call may go on from. More than one is open where agents work side by side.
OPEN_AT_ONCE = 20


def split_at_question(messages: Sequence[Json]) -> tuple[Sequence[Json], Sequence[Json]]:
    """The messages up to and with the user's last, and those of the agent and its tools after it."""
    end = next((place for place in range(len(messages), 0, -1) if messages[place - 1]["role"] == "user"), 0)
    return messages[:end], [message for message in messages[end:] if message["role"] != "system"]


def question_in(messages: Sequence[Json]) -> str | None:
    return next((text_of(each).strip() for each in reversed(messages) if each["role"] == "user"), None)


def answer_in(messages: Sequence[Json]) -> str:
    is_final = messages and messages[-1]["role"] == "assistant" and "tool_calls" not in messages[-1]
    return text_of(messages[-1]).strip() if is_final else ""


def system_in(messages: Sequence[Json]) -> str:
    return "\n\n".join(text_of(message) for message in messages if message["role"] == "system")


def said_in(messages: Sequence[Json]) -> list[tuple[str, str]]:
    """The user's messages and the agent's final replies, without what agents vary when they resend a history."""
    kept = (each for each in messages if each["role"] in ("user", "assistant") and "tool_calls" not in each)
    return [(message["role"], text_of(message).strip()) for message in kept]


@dataclass(eq=False)
class Exchange:
    calls: list[Span]

    @cached_property
    def question(self) -> str | None:
        return question_in(self.calls[0].request)

    @cached_property
    def system(self) -> str:
        return system_in(self.calls[0].request)

    @cached_property
    def history(self) -> list[tuple[str, str]]:
        """What was said before the question."""
        return said_in(split_at_question(self.calls[0].request)[0])[:-1]

    @property
    def answer(self) -> str:
        return answer_in(self.calls[-1].reply)

    def goes_on_in(self, call: Span) -> bool:
        last = next((each for each in reversed(self.calls[-1].reply) if each["role"] == "assistant"), {})
        if not (waiting := _tools_called([last])) or question_in(call.request) not in (None, self.question):
            return False
        since = split_at_question(call.request)[1]
        return bool(waiting & resent if (resent := _tools_called(since)) else since)


def exchanges_of(calls: Iterable[Span]) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for call in calls:
        if earlier := next((each for each in reversed(exchanges[-OPEN_AT_ONCE:]) if each.goes_on_in(call)), None):
            earlier.calls.append(call)
        else:
            exchanges.append(Exchange([call]))
    return exchanges


def _tools_called(messages: Sequence[Json]) -> set[str]:
    return {call["function"]["name"] for message in messages for call in message.get("tool_calls", ())}
