"""Builds a Markdown transcript from recorded calls. A grader's calls are left out, since they quote held-out text."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import get_args

from hyperagents.api.base import Json
from hyperagents.api.generation import Outcome
from hyperagents.api.progress import shorten
from hyperagents.archive.turns import ENDINGS, Kind, as_text, turns_of
from hyperagents.records.call import Call
from hyperagents.records.trajectory import Trajectory
from hyperagents.records.trial import Trace

MOST_MESSAGE_CHARACTERS = 50_000
PRINTED, KEPT, NOTES = "printed by the agent", "the draft that was kept", "notes for later editors"
NOTES_BLOCK = re.compile(r"<notes>(.*?)</notes>", re.DOTALL)
Section = tuple[str, str]
"""A title and a text."""
TURN_TITLES: dict[Kind, str] = {"agent": "assistant", "call": "tool call", "result": "tool", "error": "tool error"}
OWN_CALLS = "model calls"
# The titles that a transcript gives its sections. Any other heading is part of a message.
_TITLES = "|".join(
    [
        "system|developer|user|assistant|tool|cut|embeddings|refused call|service \\S+",
        "changed by the gateway|dropped|stopped",
        "tool call|tool error|user's call|ending|final state",
        OWN_CALLS,
        NOTES,
        PRINTED,
        KEPT,
        *get_args(Outcome),
    ]
)


def of_trial(trace: Trace) -> str:
    return of_calls(trace) if trace.trajectory is None else _of_conversation(trace, trace.trajectory)


def of_calls(trace: Trace) -> str:
    if trace.transcript is not None:
        return trace.transcript
    asked = [f"{c.host}:{c.port} {c.outcome}, {c.count} times" for c in trace.connections if c.phase == "agent"]
    return draw(trace.calls, trace.printed, [("connections", "\n".join(asked))] if asked else ())


def _of_conversation(trace: Trace, trajectory: Trajectory) -> str:
    """The agent's model calls follow it, unless they only repeat it, as a text agent's do."""
    calls = [call for call in trace.calls if call.by == "agent" and (call.fault or not call.error)]
    said = {"", *(message.get("content") for message in trajectory.messages)}
    only_repeat = all(call.reply and call.text.strip() in said for call in calls)
    prompt = [section_of(each) for call in calls[:1] for each in call.messages[:1] if each["role"] == "system"]
    turns = [(TURN_TITLES.get(turn.kind, turn.kind), turn.text) for turn in turns_of(trajectory)]
    end = {
        "ending": ENDINGS.get(trajectory.ended_by or ""),
        "cut": trajectory.cut,
        "final state": None if trajectory.state is None else as_text(trajectory.state),
        OWN_CALLS: None if only_repeat else "The agent's own calls follow.",
    }
    sections = [*(prompt if only_repeat else ()), *turns, *((title, text) for title, text in end.items() if text)]
    return "\n".join(filter(None, [draw([], "", sections), of_calls(trace.but(calls=[]) if only_repeat else trace)]))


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
