"""A call to a model or a service, as the gateway records it."""

import base64
import json
import zlib
from typing import Literal, Self

from hyperagents.api.base import ApiModel, Json
from hyperagents.api.spend import Spend
from hyperagents.records.fault import Fault


class ServiceCall(ApiModel):
    name: str
    method: str
    path: str
    request: str = ""
    status: int | None = None
    reply: str = ""
    """Long texts are cut."""


class Call(ApiModel):
    """One request that was sent, or one that the gateway refused. A request that is retried leaves several."""

    id: str
    """The same for every try of one request."""
    role: str
    """The key in `spec.models`. Empty for a call to a service."""
    service: ServiceCall | None = None
    by: Literal["agent", "grader", "user", "probe"] = "agent"
    digest: str | None = None
    """The request's digest. If the edit is attempted again, the same request gets this call's reply."""
    repeated: int = 0
    """How many of the request's first messages repeat an earlier call's messages and reply, and are not stored again.
    """
    continues: str | None = None
    """The id of that earlier call."""
    messages: list[Json] = []
    """The request's other messages."""
    reply: Json | None = None
    """As a chat completion, whatever the protocol. Embeddings are not kept."""
    packed_body: str | None = None
    """The reply exactly as the agent got it, if that differs from `reply`. It is kept so that it can be replayed."""
    thoughts: Json | None = None
    """The model's reasoning, which must be sent back to it with the results of its tool calls."""
    notes: list[str] = []
    """What the gateway changed in the request. Each is noted once in a trial."""
    error: str | None = None
    """Why this try gave no reply."""
    fault: Fault | None = None
    """Set once the gateway knows whose fault the error is."""
    spend: Spend = Spend()
    seconds: float = 0
    trimmed: bool = False
    """Whether the call's text is left out, because earlier calls reached the size limit."""
    question: str | None = None
    """For a judge's reply that was used, a digest of the model and the prompt."""
    paid_by: str | None = None
    """The earlier run that made this call, if it is reused. `spend` is what it cost that run."""

    def for_trial(self) -> Self:
        """A copy without the fields that only the gateway needs."""
        return self.but(packed_body=None, thoughts=None)

    def with_body(self, body: bytes) -> Self:
        return self.but(packed_body=base64.b64encode(zlib.compress(body, 1)).decode())

    @property
    def body(self) -> bytes:
        return (
            zlib.decompress(base64.b64decode(self.packed_body)) if self.packed_body else json.dumps(self.reply).encode()
        )

    @property
    def choice(self) -> Json:
        return dict(self.reply["choices"][0]) if self.reply else {}

    @property
    def text(self) -> str:
        return str(self.choice.get("message", {}).get("content") or "")

    @property
    def is_cut_off(self) -> bool:
        return self.choice.get("finish_reason") == "length"

    @property
    def is_blank(self) -> bool:
        return not self.text.strip() and not self.choice.get("message", {}).get("tool_calls")

    @property
    def is_declined(self) -> bool:
        refusal = self.choice.get("message", {}).get("refusal")
        return bool(refusal) or self.choice.get("finish_reason") == "content_filter"


def total_spend(calls: list[Call]) -> Spend:
    return sum((call.spend for call in calls if not call.paid_by), Spend())
