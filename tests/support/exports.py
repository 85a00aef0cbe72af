"""Builders for exports of traces."""

import csv
import io
import json
from itertools import count

from hyperagents_domains.traces.export import Export

_seconds = count()
ORDER_TOOL = {"name": "order", "description": "Finds an order.", "parameters": {"type": "object", "properties": {}}}


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def agent(text):
    return {"role": "assistant", "content": text}


def calls(name, arguments, call_id="c1"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def result(text, call_id="c1"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def observation(name, given=None, output=None, type="GENERATION", trace="t1", parent=None, **fields):
    """A row of Langfuse's. Each starts after the last one that was built."""
    row = {"id": name, "traceId": trace, "type": type, "name": name, "parentObservationId": parent}
    return row | {"startTime": 1_800_000_000 + next(_seconds), "input": given, "output": output} | fields


def langfuse_score(value, name="thumbs", kind="NUMERIC", **fields):
    return {"id": "s", "name": name, "value": value, "dataType": kind, "source": "API"} | fields


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def read(path):
    export = Export(path)
    return list(export.conversations()), export


def outline(recordings):
    """For each conversation, each turn's question and final reply."""
    return [[(turn.before[-1]["content"], turn.reply.messages[-1]["content"]) for turn in r.turns] for r in recordings]


def ratings_of(turn):
    return [(rating.name, rating.value) for rating in turn.ratings]


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()} for row in rows)
    return text.getvalue()


QUESTION, ANSWER = "Où est ma commande? 📦", 'It left today.\nIts name is "A1".'
CHAT = [user(QUESTION), agent(ANSWER)]
