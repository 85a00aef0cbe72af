"""Builds a Markdown transcript from recorded calls. A grader's calls are left out, since they quote held-out text."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import get_args

from hyperagents.api.base import Json
from hyperagents.api.generation import Outcome
from hyperagents.api.progress import shorten
from hyperagents.records.call import Call
from hyperagents.records.trial import Trace

MOST_MESSAGE_CHARACTERS = 50_000
PRINTED, KEPT, NOTES = "printed by the agent", "the draft that was kept", "notes for later editors"
NOTES_BLOCK = re.compile(r"<notes>(.*?)</notes>", re.DOTALL)
Section = tuple[str, str]
"""A title and a text."""
# The titles that a transcript gives its sections. Any other heading is part of a message.
_TITLES = "|".join(
    [
        "system|developer|user|assistant|tool|cut|embeddings|refused call|service \\S+",
        "changed by the gateway|dropped|stopped",
        NOTES,
        PRINTED,
        KEPT,
        *get_args(Outcome),
    ]
)


def of_trial(trace: Trace) -> str:
    if trace.transcript is not None:
        return trace.transcript
    asked = [f"{c.host}:{c.port} {c.outcome}, {c.count} times" for c in trace.connections if c.phase == "agent"]
    return draw(trace.calls, trace.printed, [("connections", "\n".join(asked))] if asked else ())


def draw(calls: Sequence[Call], printed: str, notes: Sequence[Section] = ()) -> str:
    sections = [*_sections(calls), *([(PRINTED, printed)] if printed.strip() else []), *notes]
    return "\n".join(f"## {title}\n\n{shorten(text, MOST_MESSAGE_CHARACTERS)}\n" for title, text in sections)


def last_words(transcript: str) -> str:
    """The meta agent's last prose message, in which it sums up its edit. If it has none, what the agent printed.

    Where the worker chose among drafts, it is what was said of the one that was kept.
    """
    sections = _parsed(transcript)
    said = [text for wanted in (PRINTED, "assistant", KEPT) for title, text in sections if title == wanted]
    prose = [
        re.split(r"^(?:Tool call: |<file(?:-\d+)? name=)", text, maxsplit=1, flags=re.MULTILINE)[0].strip()
        for text in said
    ]
    return next(filter(None, reversed(prose)), "")


def notes_left(transcript: str) -> str:
    return dict(_parsed(transcript)).get(NOTES, "").strip()


def _parsed(transcript: str) -> list[Section]:
    _, *parts = re.split(rf"^## ({_TITLES})\n\n", transcript, flags=re.MULTILINE)
    return list(zip(parts[::2], parts[1::2], strict=True))


def steps(trace: Trace) -> str:
    """What an agent did once it had its task. Empty if that was only to get one reply from its model."""
    calls = [call for call in trace.calls if call.by == "agent" and (call.fault or not call.error)]
    if len(calls) == 1 and calls[0].reply and not trace.printed.strip():
        return ""
    after_the_task = [*(call.but(messages=[], notes=[]) for call in calls[:1]), *calls[1:]]
    return trace.transcript or draw(after_the_task, trace.printed)


def _sections(calls: Sequence[Call]) -> Iterator[Section]:
    for call in (call for call in calls if call.by == "agent"):
        yield from map(section_of, call.messages)
        if call.trimmed:
            yield "cut", "The record of its calls reached its size limit here."
            return
        if call.notes:
            yield "changed by the gateway", "\n".join(call.notes)
        if asked := call.service:
            answer = f"{asked.status} {asked.reply}" if asked.status else call.error
            yield f"service {asked.name}", f"{asked.method} {asked.path} {asked.request}\n\n{answer}"
        elif call.reply:
            yield section_of(call.choice["message"])
        elif call.fault:
            yield "refused call", call.fault.message
        elif not call.error:
            yield "embeddings", f"{call.spend.tokens} tokens"


def section_of(message: Json) -> Section:
    content = message.get("content") or message.get("refusal") or ""
    lines = [content] if isinstance(content, str) else [part.get("text", "[image]") for part in content]
    for call in message.get("tool_calls") or ():
        function = call.get("function") or {}
        lines.append(f"Tool call: {json.dumps(function.get('name'))} {function.get('arguments')}")
    return str(message.get("role")), "\n".join(filter(None, map(str, lines)))
