"""What the gateway and its workers agree on."""

import json
import re
from typing import Literal, NamedTuple

from hyperagents.api.base import ApiModel
from hyperagents.api.judges import SECOND_JUDGE
from hyperagents.api.limits import Limits
from hyperagents.api.spec import Price, RunSpec
from hyperagents.api.spend import Spend
from hyperagents.records.call import Call
from hyperagents.sandbox.http import HttpRequest

HEALTH = "/health"
ATTEMPT = "/attempt"
CHECK = "/check"
PROBE = "/probe"
ACCOUNTS = "/accounts"
CALL = "/call"
TUNNEL = "/tunnel"
NOTICES = "/notices"
SETTLE = "/settle"
OUTLOOK = "/outlook"
ARCHIVE = "/archive"
LISTING = "/archive/keys"
TRIALS = "/archive/trials"
TOOLS = "/tools"
"""A route of the worker's relay, which never reaches the gateway."""

JOB_HEADER, WORKER_HEADER = "X-Job", "X-Worker"
REPLY_HEADER = "X-Reply"
"""The status and the headers that the agent gets, as JSON."""
AT_LIMIT_HEADER = "x-hyperagents-at-limit"
"""A header of the agent's reply, set once the trial or edit has reached a limit."""

LOST = 412
"""A gateway received the request and then died. The request cannot be resent, and its reply cannot be replayed."""
UNKNOWN_KEY = 410
"""The gateway has restarted since the key was given out. Opening the account again gives the same key."""
BLOCKED = 424
"""The body is a Problem."""
SUPERSEDED = 409
STAND_IN = " as "


class Payer(ApiModel):
    """An edit whose limits on dollars and tokens also cover its drafts."""

    account: str
    limits: Limits

    @classmethod
    def for_edit(cls, spec: RunSpec, child: int) -> "Payer":
        return cls(account=f"edit-{child}", limits=spec.search.meta_agent.limits_in_force)

    @property
    def drafts(self) -> str:
        """The names of its drafts' accounts start with this and a slash."""
        return f"{self.account}.drafts"


class AccountRequest(ApiModel):
    """What a worker asks for when it opens an account."""

    account: str
    kind: Literal["trial", "edit", "grader", "user"]
    role: str
    limits: Limits | None = None
    """None for the domain's own calls to a judge, and for a simulated user."""
    by_seed: bool = False
    after_search: bool = False
    """Whether the account may spend the share of the budget that is reserved for the verdict."""
    tools_are_needed: bool = False
    """Whether a model that refuses all tools is a fault of the set-up, and not of this agent."""
    holds_streams: bool = False
    """Whether streams are forwarded only once they are complete, so that the agent never sees one break off."""
    resumes: bool = False
    """Whether the account may have calls already."""
    payer: Payer | None = None
    """Set for an edit that may try drafts, and for their trials."""


class Statement(ApiModel):
    """What the gateway knows of an account when it is closed."""

    calls: list[Call] = []
    waited: bool = False
    gave_up: bool = False
    """For `waited` and `gave_up`, see `records.trial_faults.Ending`."""
    has_wasted_calls: bool = False
    """Whether an earlier attempt used part of the account's limits on calls that this attempt could not reuse."""
    on_drafts: Spend | None = None
    """What an edit's drafts have cost, in all its attempts."""


class Outlook(ApiModel):
    """What the holder of an account can know before its first call."""

    window: int | None = None
    """The most tokens in a request to its model, if that is known."""
    prices: dict[str, Price] = {}
    """By role, those that are known."""
    limits: Limits = Limits()
    """With the defaults that follow from the budget."""
    usd_left: float | None = None
    tokens_left: int | None = None
    """Both are of the share of the budget that the account may use."""


def role_for(spec: RunSpec, domain: str, model: str | None) -> str:
    """The role that answers a domain's tasks. A `model` that the run lacks gets a role derived from the domain's."""
    own = spec.domain(domain).model
    if not model:
        return own
    named = (role for role in (own, *spec.models) if spec.models[role].name == model and role != SECOND_JUDGE)
    return model if model in spec.models else next(named, f"{own}{STAND_IN}{model}")


class ServiceTarget(NamedTuple):
    key: str
    name: str
    rest: str
    """The rest of the path, with its query."""


def service_path(key: str, service: str) -> str:
    """Where agent code reaches a service. The key is in the path, so that clients need no header."""
    return f"/services/{key}/{service}"


def service_at(path: str) -> ServiceTarget | None:
    found = re.fullmatch(r"/services/([^/?]*)/([^/?]*)(.*)", path, re.DOTALL)
    return ServiceTarget(*found.groups()) if found else None


def tools_path(key: str) -> str:
    """Where agent code reaches its task's tools over MCP."""
    return f"{TOOLS}/{key}/mcp"


def key_for_tools(path: str) -> str | None:
    found = re.fullmatch(rf"{TOOLS}/([^/?]*)/mcp/?(\?.*)?", path)
    return found[1] if found else None


def pack_request(request: HttpRequest) -> bytes:
    """Packs an agent's request into a body, so that its path and headers cannot be mistaken for the worker's."""
    return json.dumps([request.method, request.path, request.headers]).encode() + b"\n" + request.body


def unpack_request(packed: bytes) -> HttpRequest:
    head, _, body = packed.partition(b"\n")
    method, path, headers = json.loads(head)
    return HttpRequest(method, path, headers, body)
