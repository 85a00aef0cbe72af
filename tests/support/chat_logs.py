"""Made-up chat logs, with numbered questions and replies."""

import json

SYSTEM = "You work at the help desk of a lamp shop. Never promise a refund."


def chat(number, turns=1, *, system=SYSTEM, steps=(), **fields):
    """A higher number is newer. `steps` come before the last reply, and `fields` rate that reply."""
    messages = [{"role": "system", "content": system}]
    for turn in range(turns):
        messages.append({"role": "user", "content": f"question {number}.{turn}"})
        messages += steps if turn == turns - 1 else ()
        messages.append({"role": "assistant", "content": f"reply {number}.{turn}"})
    return {"conversation_id": f"c{number}", "timestamp": 1_770_000_000 + number, "messages": messages} | fields


def used(name, arguments, result):
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": result}]


def write(path, lines):
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path
