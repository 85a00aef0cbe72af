"""What the gateway and its workers agree on."""

import json

HEALTH = "/health"
CHECK = "/check"
SETTLE = "/settle"
MODEL = "/models/{role}"
ARCHIVE = "/archive"
KEYS = "/archive/keys"

AFTER_SEARCH = "after-search"
COST_HEADER = "X-Cost"
BLOCKED = 424
"""The status of a reply whose body is a Problem."""


def error_body(message: str, code: str) -> bytes:
    """An error as OpenAI's clients expect it."""
    return json.dumps({"error": {"message": message, "type": "invalid_request_error", "code": code}}).encode()
