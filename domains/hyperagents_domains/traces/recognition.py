"""Tells traces from a table of chats that has labels."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path

from hyperagents.domain import BadInput
from hyperagents_domains.labels.guess import LABEL_NAMES
from hyperagents_domains.labels.scorers import normal
from hyperagents_domains.labels.splits import MOST_CLASSES, are_classes
from hyperagents_domains.tables import column_key
from hyperagents_domains.traces.export import Export, format_of
from hyperagents_domains.traces.formats import openai
from hyperagents_domains.traces.formats.messages import text_of

LONGEST_CLASS_WORDS = 5
FIRST_ROW_BYTES = 2**24


def are_traces(data: Path) -> bool:
    if (format := format_of(data)) != openai.FORMAT.name:
        return format is not None
    columns = _first_columns(data)
    if "label" in columns:
        return False
    replies: Counter[str] = Counter()
    has_label, is_read = not columns.isdisjoint(LABEL_NAMES), False
    with suppress(BadInput):  # the domain that reads it will report the fault
        for turn in (turn for recording in Export(data).conversations() for turn in recording.turns[-1:]):
            if any(rating.name.casefold() not in LABEL_NAMES for rating in turn.ratings):
                return True
            reply, is_read = normal(" ".join(map(text_of, turn.reply.messages))), True
            is_class = not turn.reply.tool_calls and len(reply.split()) <= LONGEST_CLASS_WORDS
            if not has_label:
                replies[reply] += 1
                if not is_class or len(replies) > MOST_CLASSES:
                    return True
    return is_read and not has_label and not are_classes(replies)


def _first_columns(data: Path) -> set[str]:
    files = sorted(each for each in data.iterdir() if format_of(each) and each.is_file()) if data.is_dir() else [data]
    with suppress(ValueError, TypeError, IndexError, OSError, RecursionError), files[0].open("rb") as file:
        text = file.read(FIRST_ROW_BYTES).decode("utf-8-sig", errors="replace").lstrip("[ \t\r\n")
        return set(map(column_key, json.JSONDecoder().raw_decode(text)[0]))
    return set()
