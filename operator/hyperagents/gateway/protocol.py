"""What the gateway and its workers agree on."""

import json
from dataclasses import dataclass
from typing import Literal

from hyperagents.api.base import ApiModel
from hyperagents.api.call import Call
from hyperagents.api.limits import Limits

HEALTH = "/health"
ATTEMPT = "/attempt"
CHECK = "/check"
PROBE = "/probe"
ACCOUNTS = "/accounts"
CALL = "/call"
NOTICES = "/notices"
SETTLE = "/settle"
ARCHIVE = "/archive"
LISTING = "/archive/keys"
TRIALS = "/archive/trials"

JOB_HEADER, WORKER_HEADER = "X-Job", "X-Worker"

AT_LIMIT = 403
UNKNOWN_KEY = 410
"""The gateway has restarted since the key was given out. Opening the account again gives the same key."""
BLOCKED = 424
"""The body is a Problem."""
SUPERSEDED = 409


class Permit(ApiModel):
    """What a worker asks for when it opens an account."""

    account: str
    kind: Literal["trial", "edit", "grader"]
    role: str
    limits: Limits | None = None
    """None for the domain's own calls to a judge."""
    by_seed: bool = False
    after_search: bool = False
    """Whether it may spend the share of the budget that the search leaves."""
    tools_are_needed: bool = False
    """Whether a model that refuses all tools is a fault of the set-up, and not of this agent."""
    resumes: bool = False
    """Whether the account may have calls already."""


class Statement(ApiModel):
    """What the gateway knows of an account when it is closed."""

    calls: list[Call] = []
    waited: bool = False
    gave_up: bool = False
    """Both as in `faults.trials.Ending`."""
    has_wasted_calls: bool = False
    """Whether an earlier attempt used some of its limits on calls that this one could not reuse."""


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    content_type: str = "application/json"


def error_reply(status: int, message: str, code: str) -> Reply:
    """An error as OpenAI's clients expect it."""
    body = {"error": {"message": message, "type": "invalid_request_error", "code": code}}
    return Reply(status, json.dumps(body).encode())


BAD_KEY = error_reply(401, "this key is not good, or its task has ended", "invalid_api_key")


def service_path(key: str, service: str) -> str:
    """Where agent code reaches a service. The key is in the path, so that clients need no header."""
    return f"/services/{key}/{service}"
