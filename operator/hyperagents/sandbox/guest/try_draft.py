"""The command `try-draft`. Standard library of Python 3.9 only.

The worker installs it for each edit, with a file beside it that says where the worker listens. Coding tools hide
variables that look like keys from their shells, so the key is in that file too.
"""

from __future__ import annotations

import argparse
import http.client
import json
import os
import sys
from urllib.parse import urlsplit

ROUTE, ADDRESS_FILE = "/try-draft", "try-draft.json"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="try-draft",
        description="Scores the repository as it is now on train tasks, with the task model, beside its parent.",
        epilog="It may take minutes. If it is interrupted, run it again: no trial is paid for twice.",
    )
    parser.add_argument("--count", type=int, metavar="N", help="how many tasks to try, including those that you name")
    parser.add_argument("--task", action="append", default=[], metavar="ID", help="a train task; may be repeated")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    asked = parser.parse_args()
    with open(os.path.join(os.path.dirname(os.path.realpath(__file__)), ADDRESS_FILE)) as file:
        address = json.load(file)
    connection = http.client.HTTPConnection(urlsplit(address["url"]).netloc)
    body = json.dumps({"count": asked.count, "tasks": asked.task}).encode()
    try:
        connection.request("POST", ROUTE, body, {"Authorization": f"Bearer {address['key']}"})
        reply = json.load(connection.getresponse())
    except (OSError, ValueError, http.client.HTTPException) as error:
        reply = {"error": f"the run does not answer ({error}); if your shell has no network, allow it 127.0.0.1"}
    if "error" in reply:
        print(
            json.dumps(reply) if asked.json else f"try-draft: {reply['error']}",
            file=sys.stdout if asked.json else sys.stderr,
        )
        return 1
    text = json.dumps(reply["report"], indent=1) if asked.json else reply["text"]
    sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
