"""One request's side of the gateway, through all its tries."""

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
    by: Literal["agent", "grader", "probe"]
    after_search: bool
    by_seed: bool = False
    has_paid: bool = False
    tools_are_needed: bool = False
    holds_stream: bool = False
    """Whether a stream is passed on only once it is whole, so that any failure can be retried unseen."""
    is_gone: Callable[[], bool] = lambda: False
    closed: asyncio.Event = field(default_factory=asyncio.Event)
    describe: Callable[[Call, Request], Call] = lambda call, _: call
    """Adds the request's text to the record of its answer."""
    reaches_limit: Callable[[Spend], object] = lambda _: False
    outbox: Outbox = field(default_factory=Outbox)
    tries: list[Call] = field(default_factory=list)
    met_outage: bool = False
    was_queued: bool = False
    is_answered: bool = False

    @property
    def was_let_down(self) -> bool:
        """Whether it has no answer, by no fault of the agent's."""
        return not self.is_answered and (self.met_outage or self.was_queued)

    @property
    def has_wasted_its_limit(self) -> bool:
        """Whether its failed tries alone have cost all that its trial or edit may spend."""
        return bool(self.reaches_limit(total_spend(self.tries)))

    def new_key(self) -> str:
        """These sort by time."""
        return f"{layout.calls(self.account)}/{time.time_ns()}-{secrets.token_hex(2)}.json"

    def require_present(self) -> None:
        if self.closed.is_set() or self.is_gone():  # its work is run again, and must not be paid for here too
            raise Blocked(Reason.INTERRUPTED, "the worker that asked is gone")
