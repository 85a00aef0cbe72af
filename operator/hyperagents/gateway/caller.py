"""The gateway's state for one request, across all its retries."""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.gateway.outbox import Outbox
from hyperagents.gateway.wire.request import Request
from hyperagents.records.call import Call, total_spend


@dataclass
class Caller:
    account: str
    id: str
    by: Literal["agent", "grader", "user", "probe"]
    after_search: bool
    by_seed: bool = False
    has_paid: bool = False
    tools_are_needed: bool = False
    holds_stream: bool = False
    """Whether a stream is forwarded only once it is complete, so that a retry is invisible to the agent."""
    is_gone: Callable[[], bool] = lambda: False
    closed: asyncio.Event = field(default_factory=asyncio.Event)
    describe: Callable[[Call, Request], Call] = lambda call, _: call
    """Adds the request's text to the record of its answer."""
    reaches_limit: Callable[[Spend], object] = lambda _: False
    outbox: Outbox = field(default_factory=Outbox)
    tries: list[Call] = field(default_factory=list)
    had_outage: bool = False
    was_queued: bool = False
    is_answered: bool = False

    @property
    def was_left_waiting(self) -> bool:
        """Whether the request went unanswered because of an outage or a queue."""
        return not self.is_answered and (self.had_outage or self.was_queued)

    @property
    def has_wasted_its_limit(self) -> bool:
        """Whether the request's failed tries alone have used up the spending limit of its trial or edit."""
        return bool(self.reaches_limit(total_spend(self.tries)))

    def new_key(self) -> str:
        """A new archive key for a call's record. The keys sort by time."""
        return f"{layout.calls(self.account)}/{time.time_ns()}-{secrets.token_hex(2)}.json"

    def require_present(self) -> None:
        if self.closed.is_set() or self.is_gone():  # the work will run again, and must not be paid for twice
            raise Blocked(Reason.INTERRUPTED, "the worker that asked is gone")
