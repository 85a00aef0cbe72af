"""The models of examples/conversation, for the scripted provider. Standard library only, so that it runs in a Pod."""

import json
import re
import sys

from agents.script import SHELL, call
from support.provider import Provider, is_probe, replying

LESSON = "Refund orders of the last 30 days."


def reply_to(request):
    """The agent's model learns the order from the user and its age from a tool. It refunds only after the edit."""
    if is_probe(request):
        return None
    messages, text = request["messages"], json.dumps(request["messages"])
    results = [json.dumps(message) for message in messages if message["role"] == "tool"]
    if request["model"] == "gpt-6.2-sol":
        return (not results and call(request, SHELL, f"echo '{LESSON}' >> prompt.md")) or replying("stop", "Done.")
    order = re.search(r"\bA1\d\d\b", text)
    if request["model"] == "gpt-5.4-mini":
        is_asked = "Which order" in json.dumps(messages[-1])
        return replying("stop", "I want a refund." if len(messages) == 2 else order[0] if is_asked else "[END]")
    if not order:
        return replying("stop", "Which order is it?")
    if not results:
        return call(request, "look_up_order", {"number": order[0]})
    if len(results) == 1 and LESSON in text and int(re.search(r"delivered (\d+) days", results[0])[1]) <= 30:
        return call(request, "refund", {"number": order[0]})
    return replying("stop", "That is all I can do.")


if __name__ == "__main__":
    server = Provider(("", 8000))
    server.key, server.fault_for = sys.argv[1], reply_to
    server.serve_forever()
