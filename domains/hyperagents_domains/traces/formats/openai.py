"""OpenAI chat JSON Lines: a conversation on each line, as for fine-tuning, or a request with its response.

A flat log, with a question and its reply in two columns, is read as a conversation of one turn.
The format has no ratings, so the team's own fields count as ratings, each under its name.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from hyperagents.api.base import Json
from hyperagents.domain import BadInput
from hyperagents_domains.traces.entries import Format, Rating, Span, earlier_reply_name
from hyperagents_domains.traces.formats.fields import corrected_reply, name, score, seconds
from hyperagents_domains.traces.formats.messages import (
    as_object,
    as_text,
    chat_messages,
    first,
    model_reply_in,
    request_in,
    role_of,
    tool_definitions,
)

REQUEST = ("request", "request_body", "body")
RESPONSE = ("response", "response_body", "completion", "reply")
QUESTION = ("input", "question", "query", "prompt", "user_message")
REPLY = ("output", "response", "completion", "reply")
SYSTEM = ("system", "system_prompt")
TIME = ("timestamp", "created_at", "createdAt", "created", "start_time", "startTime", "time", "ts", "date")
CONVERSATION = ("conversation_id", "conversationId", "session_id", "sessionId", "thread_id", "threadId", "chat_id")
USER = ("user_id", "userId", "user")
COMMENT = ("comment", "feedback_comment", "feedback_text", "user_comment")
CORRECTION = ("correction", "corrected_reply", "corrected_response", "corrected_output")
FINE_TUNING = {"messages", "tools", "functions", "parallel_tool_calls", "tool_choice"}
NOT_RATINGS = {
    *(*REQUEST, *RESPONSE, *TIME, *CONVERSATION, *USER, *COMMENT, *CORRECTION, *FINE_TUNING),
    *("id", "custom_id", "request_id", "model", "system", "temperature", "top_p", "max_tokens", "stream", "usage"),
    *("role", "content", "name", "weight", "refusal", "reasoning", "reasoning_content", "function_call", "type"),
}
RATING_NAME = re.compile("thumb|(?-i:(?<![a-z])rating|Rating|RATING)|feedback|vote|liked|helpful|csat", re.IGNORECASE)
THUMBS = re.compile("thumb", re.IGNORECASE)
LABEL_NAME = re.compile(
    "(.*[_ ])?(labels?|answers?|ideal|targets?|references?|gold|truth|class|category|intent|solution)"
    "|expected.*|output",
    re.IGNORECASE,
)


def recognizes(line: Json) -> bool:
    request = as_object(first(line := _unflattened(line), *REQUEST))
    return isinstance(line.get("messages"), list) or "messages" in request or {"input", "model"} <= request.keys()


def _unflattened(line: Json) -> Json:
    if "messages" in line:
        return line
    row = {_column(key): value for key, value in line.items()}
    # Beside a reply, `answer` is the right one.
    replies = REPLY if row.keys() & REPLY else ("answer",)
    question, reply = first(row, *QUESTION), first(row, *replies)
    if not (isinstance(question, str) and isinstance(reply, str)):
        return line
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
    others = {key: value for key, value in row.items() if key not in (*QUESTION, *replies, *SYSTEM)}
    return others | {"system": first(row, *SYSTEM), "messages": messages}


def _column(header: str) -> str:
    """A spreadsheet has `Session ID` for `session_id`. A rating keeps its name."""
    plain = "_".join(header.casefold().split())
    return plain if plain in NOT_RATINGS or plain in (*QUESTION, *REPLY, *SYSTEM, "answer") else header


def is_table(lines: Sequence[Json]) -> bool:
    """Whether these lines are rather a table's rows, with a conversation in one column and its label in another."""
    # A column `answer` nearly always has right answers, even beside votes or feedback.
    rating = THUMBS if any("answer" in map(_column, line) for line in lines) else RATING_NAME
    is_flat, lines = any(_unflattened(line) is not line for line in lines), list(map(_unflattened, lines))
    keys = {key for line in lines for key in line}
    # Only a rating shows that a flat table's replies are not its right answers.
    if any(LABEL_NAME.fullmatch(key) for key in keys) or (is_flat and not any(map(rating.search, keys))):
        return True
    answered = [line for line in lines if model_reply_in(first(line, *RESPONSE)) or _transcript(line)[1]]
    if 2 * len(answered) < len(lines):
        return True
    is_log = keys & {*TIME, *CONVERSATION, *CORRECTION, "model", "metadata"} or any(map(RATING_NAME.search, keys))
    has_bodies = any(as_object(first(line, *RESPONSE)).keys() & {"choices", "output", "body", "role"} for line in lines)
    return not (is_log or has_bodies or keys <= FINE_TUNING)


def is_fine_tuning(lines: Sequence[Json]) -> bool:
    replies = (message for line in lines for message in _transcript(line)[2].values())
    return all(line.keys() <= FINE_TUNING for line in lines) and not any(any(_ratings("", each)) for each in replies)


def read(line: Json) -> Iterator[Span | Rating]:
    line = _unflattened(line)
    body = line if isinstance(line.get("messages"), list) else as_object(first(line, *REQUEST))
    _check_roles(body.get("messages"))
    response = first(line, *RESPONSE)
    if "status_code" in (answer := as_object(response)):  # as the Batch API wraps it
        response = answer = as_object(answer.get("body"))
    fields = as_object(body.get("metadata")) | as_object(line.get("metadata")) | line
    if body is line and not line.keys() & RESPONSE:
        request, reply, written = _transcript(line)
    else:
        request, reply, written = request_in(body), model_reply_in(response), {}
    started = seconds(first(fields, *TIME) or (first(answer, "created", "created_at") if "id" in answer else None))
    conversation, user = name(first(fields, *CONVERSATION)), name(first(fields, *USER) or body.get("user"))
    # Without the ratings, since a later export may have the same line with more of them.
    identity = json.dumps([request, reply, started, conversation, user, answer.get("id")])
    line_id = hashlib.sha256(identity.encode()).hexdigest()[:16]
    yield Span(
        id=line_id,
        trace=line_id,
        kind="model",
        conversation=conversation,
        started=started,
        request=request,
        reply=reply,
        tools=tool_definitions(first(body, "tools", "functions")),
        model=name(first(body, "model") or first(answer, "model") or first(line, "model")),
        response_id=name(answer.get("id")),
        failed=bool(line.get("error") or answer.get("error")),
        user=user,
        follows=name(body.get("previous_response_id")),
        earlier_replies=[place for place in written if place < len(request)],
    )
    yield from _ratings(line_id, {key: value for key, value in fields.items() if key != "metadata"})
    for place, message in written.items():
        yield from _ratings(earlier_reply_name(line_id, place) if place < len(request) else line_id, message)


def _check_roles(messages: Any) -> None:
    """Otherwise the message would be left out, and the rest would pass for the whole conversation."""
    for number, message in enumerate(messages if isinstance(messages, list) else (), 1):
        if isinstance(message, dict) and message.get("content") and not role_of(message) and not chat_messages(message):
            role = as_text(message.get("role"))
            raise BadInput(f"has the role {role!r:.40} in message {number}; write system, user, assistant or tool")


def _transcript(line: Json) -> tuple[list[Json], list[Json], dict[int, Json]]:
    """The request and reply of the last call, and each of the agent's messages as it was written, by its place."""
    messages, written = chat_messages(line.get("system"), "system"), dict[int, Json]()
    for message in line["messages"] if isinstance(line.get("messages"), list) else ():
        messages += (read_as := chat_messages(message))
        # Fine-tuning gives the weight 0 to a reply that must not be learned from.
        if read_as and read_as[-1]["role"] == "assistant" and as_object(message).get("weight") != 0:
            written[len(messages) - 1] = as_object(message)
    last = end = max(written, default=len(messages))
    while end + 1 < len(messages) and messages[end + 1]["role"] == "tool":
        end += 1
    return messages[:last], messages[last : end + 1], written


def _ratings(about: str, fields: Json) -> Iterator[Rating]:
    values: dict[str, Any] = {}
    notes = dict(fields)
    for key, value in fields.items():
        if key in NOT_RATINGS:
            continue
        if isinstance(value, dict):  # such as "feedback": {"score": 0, "comment": "Wrong order."}
            notes |= {inner: each for inner, each in value.items() if inner in (*COMMENT, *CORRECTION) and each}
            inside = {inner: each for inner, each in value.items() if inner not in NOT_RATINGS}
            values |= {key if inner in ("score", "value") else inner: each for inner, each in inside.items()}
        elif key == "feedback" and isinstance(value, str) and len(value.split()) > 2:
            notes["comment"] = first(notes, *COMMENT) or value
        else:
            values[key] = value
    comment, correction = as_text(first(notes, *COMMENT)), corrected_reply(first(notes, *CORRECTION))
    scores = {key: found for key, value in values.items() if (found := score(value)) is not None}
    for key, value in scores.items():
        yield Rating(about, key, value, comment, correction)
    if (comment or correction) and not any(map(RATING_NAME.search, scores)):
        yield Rating(about, "correction" if correction else "comment", None, comment, correction)


FORMAT = Format(
    "OpenAI chat",
    recognizes,
    read,
    "log each request's `messages` with the reply, as the last of them or under `response`",
)
