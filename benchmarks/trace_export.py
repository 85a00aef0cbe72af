"""The CPU time and peak memory of making tasks from an export of traces, at several sizes.

python benchmarks/trace_export.py [MEGABYTES...]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

MEGABYTES = (50, 1000)
TURNS = 3
CONVERSATION_BYTES = 26_900
SYSTEM = "You answer the customers of a shop. Look up an order before you say where it is. " * 25
TOOLS = [{"name": "order", "description": "Finds an order.", "parameters": {"type": "object", "properties": {}}}]
WORDS = ["kettle", "parcel", "refund", "Monday", "blue", "late", "invoice", "address", "café", "thanks"]
TEXTS = [" ".join(random.Random(seed).choices(WORDS, k=70)) for seed in range(100)]
LOAD = """
import sys
from pathlib import Path
from hyperagents_domains.traces.domain import Traces
dataset = Traces(Traces.options_type(feedback="thumbs")).load(Path(sys.argv[1]), 0)
assert dataset.rated
print(sum(map(len, dataset.splits.values())))
"""
PARSE = """
import json, sys
print(sum(1 for line in open(sys.argv[1]) if json.loads(line)))
"""


def turn_of(conversation: int, turn: int) -> list[dict[str, Any]]:
    """A turn's messages, with one tool call."""
    name, text = f"{conversation}-{turn}", TEXTS[(conversation + turn) % len(TEXTS)]
    call = {"id": name, "type": "function", "function": {"name": "order", "arguments": json.dumps({"id": name})}}
    return [
        {"role": "user", "content": f"Where is order {name}? {text[:150]}"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": json.dumps({"status": "sent", "note": text[:150]})},
        {"role": "assistant", "content": f"Order {name} was sent. {text}"},
    ]


def write_export(path: Path, conversations: int) -> None:
    """In Langfuse's format. A conversation has one line in each sixth of the file, and its score at the end."""
    with path.open("w") as file:
        for step in range(2 * TURNS):
            for number in range(conversations):
                *request, reply = [each for turn in range(TURNS) for each in turn_of(number, turn)][: 2 * step + 2]
                row = {"id": f"g{number}-{step}", "traceId": f"t{number}-{step // 2}", "sessionId": f"s{number}"}
                given = {"messages": [{"role": "system", "content": SYSTEM}, *request], "tools": TOOLS}
                row |= {"type": "GENERATION", "input": json.dumps(given), "output": json.dumps(reply)}
                print(json.dumps(row | {"startTime": 1_800_000_000 + 60 * number + step}), file=file)
        for number in range(conversations):
            score = {"name": "thumbs", "dataType": "BOOLEAN", "value": number % 10 > 0, "sessionId": f"s{number}"}
            print(json.dumps(score), file=file)


def measure(program: str, path: Path) -> tuple[int, float, float]:
    """The number that the program prints, its CPU seconds, and its peak memory in MB."""
    with subprocess.Popen([sys.executable, "-c", program, path], stdout=subprocess.PIPE) as child:
        assert child.stdout
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return int(printed), usage.ru_utime + usage.ru_stime, peak / 1e6


def main(megabytes: Sequence[int] = MEGABYTES) -> None:
    for size in megabytes:
        with tempfile.TemporaryDirectory() as folder:
            path, conversations = Path(folder, "traces.jsonl"), size * 10**6 // CONVERSATION_BYTES
            write_export(path, conversations)
            written = path.stat().st_size / 1e6
            tasks, cpu, peak = measure(LOAD, path)
            lines, parsing, _ = measure(PARSE, path)
        print(
            f"An export of {written:,.0f} MB and {lines:,} lines gave {tasks} tasks in {cpu:.1f} s of CPU, "
            f"{1000 * cpu / written:.0f} ms for each MB, with a peak of {peak:.0f} MB; "
            f"against {parsing:.1f} s to parse its lines",
            flush=True,
        )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or MEGABYTES)
