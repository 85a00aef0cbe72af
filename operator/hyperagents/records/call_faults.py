"""Decides whose fault a failed model call is.

The text of a provider's error is never proof, since it can change, and can quote text that the agent wrote. The proof
is a probe: a plain request that the gateway writes itself. The text only decides which failures need no probe.
"""

import random
import re
from dataclasses import dataclass, field
from enum import Enum, auto

from hyperagents.api.progress import Problem, Reason, shorten
from hyperagents.api.spend import Spend

# A strike is a failure of the request while a probe succeeds. After this many strikes the failure is the agent's fault.
# A few can happen by chance. An error that was already proved to be an agent's fault needs fewer.
STRIKES, STRIKES_IF_KNOWN, STRIKES_FOR_SILENCE, STRIKES_IF_COSTLY = 8, 2, 3, 2
# A server error is usually temporary, so the request is retried this many times without a probe.
FREE_RETRIES = 2
# How long the gateway waits for an outage to end. After that the Job ends, and is started again later.
PATIENCE_SECONDS, PATIENCE_WITH_NOTHING_TO_LOSE = 900, 30
LEAST_TRIES = 3
LONGEST_PAUSE = 120
GREED_FACTOR = 4

CONTEXT_FULL = re.compile(
    r"context_length_exceeded|ContextWindowExceeded|prompt is too long|input is too long|maximum context length"
    r"|context length is only|longer than the maximum model length|exceeds the available context|request too large"
    r"|exceeds the maximum number of tokens allowed|(exceeds|longer than) the context length",
    re.IGNORECASE,
)
NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance|usage limits|billing_error|billing_hard_limit|PerDayPer", re.IGNORECASE
)


class Kind(Enum):
    FULL = auto()
    """The request does not fit the model."""
    BUSY = auto()
    """Throttling. It can block large requests while small ones succeed, so a probe would prove nothing."""
    DOWN = auto()
    SILENT = auto()
    DENIED = auto()
    """Refused because of the key, the model's name or a lack of credit, or perhaps because of this one request."""
    INVALID = auto()


class Failure(Exception):
    """One request that gave no usable reply. `status` is None where there was no HTTP error."""

    def __init__(self, text: str, status: int | None = None, retry_after: float = 0, *, silent: bool = False) -> None:
        if retry_after > PATIENCE_SECONDS:
            text = f"wait {retry_after / 3600:.1f} hours (Retry-After). {text}"
        super().__init__(text)
        self.status, self.retry_after = status, retry_after
        self.kind = Kind.SILENT if silent else _kind(text, status, retry_after)

    @property
    def is_outage(self) -> bool:
        return self.kind in (Kind.BUSY, Kind.DOWN, Kind.SILENT)

    @property
    def signature(self) -> str:
        """The same for errors that differ only in ids and counts."""
        return re.sub(r"\w*\d\w*", "", str(self))[:200]


def retry_delay(header: str, status: int | None, text: str) -> float:
    """The seconds to wait, from the Retry-After header, or from the error's text, where Google puts them."""
    delay = re.fullmatch(r"(\d+(\.\d+)?)", header) or (status == 429 and re.search(r"retryDelay\W+(\d+)", text))
    return float(delay[1]) if delay else 0


def _kind(text: str, status: int | None, retry_after: float) -> Kind:
    if status in (400, 413, 422, 429) and CONTEXT_FULL.search(text):
        return Kind.FULL
    if retry_after > PATIENCE_SECONDS or NO_CREDIT.search(text):
        return Kind.DENIED
    if status in (429, 529) or (status == 402 and retry_after):
        return Kind.BUSY
    if status in (401, 402, 403, 404):
        return Kind.DENIED
    return Kind.INVALID if status and 400 <= status < 500 and status not in (408, 409) else Kind.DOWN


@dataclass(frozen=True)
class Retry:
    pause: float
    is_outage: bool


@dataclass(frozen=True)
class AgentsFault:
    pass


Decision = Retry | AgentsFault | Problem


@dataclass
class Inquiry:
    """Follows the failures of one request until it is clear what to do."""

    role: str
    has_paid: bool
    """Whether the trial or edit has already paid for calls, which giving up would waste."""
    known: set[str] = field(default_factory=set)
    """Signatures of errors that were already proved to be an agent's fault.

    All requests to the model share this set.
    """
    tries: int = 0
    strikes: int = 0
    is_costly: bool = False
    """Whether the failed tries have used up the spending limit of the trial or edit. If so, fewer retries are made."""

    def needs_probe(self, failure: Failure) -> bool:
        if failure.kind is Kind.DOWN:
            return self.is_costly or self.tries >= FREE_RETRIES
        return failure.kind not in (Kind.FULL, Kind.BUSY)

    def decide(self, failure: Failure, probe: Failure | None, seconds: float) -> Decision:
        """`probe` is the probe's failure, if one was needed and failed. `seconds` have passed since the first try."""
        if failure.kind is Kind.FULL:
            return AgentsFault()
        if probe or not self.needs_probe(failure):
            return self.without_agent(probe or failure, seconds)
        self.tries, self.strikes = self.tries + 1, self.strikes + 1
        if self.strikes < self._strikes_needed(failure):
            return Retry(pause_after(min(self.strikes, 2)) if failure.is_outage else 0, is_outage=False)
        if not failure.is_outage:
            self.known.add(failure.signature)
        return AgentsFault()

    def after_full_probe(self, failure: Failure, probe: Failure | None, seconds: float) -> Decision:
        """A last check before the agent is blamed.

        `probe` is the failure of a probe at the model's full output limit.
        """
        if probe and probe.is_outage:
            return self.without_agent(probe, seconds)
        if not probe or probe.signature != failure.signature:
            return AgentsFault()
        fix = "lower its maxOutputTokens, or add credit"
        message = f"spec.models.{self.role} answers only requests for few tokens; {fix}. The provider says: {probe}"
        return Problem(reason=Reason.MODEL_REFUSED, message=shorten(message))

    def without_agent(self, failure: Failure, seconds: float) -> Retry | Problem:
        """Decides about a failure that cannot be an agent's fault, such as the failure of a probe."""
        self.tries, self.strikes, where = self.tries + 1, 0, f"spec.models.{self.role}"
        if not failure.is_outage:
            fix = "check its name, address, key and credit"
            if failure.kind is not Kind.DENIED:
                fix = "check its name and parameters, and your account with the provider"
            message = f"{where} is refused; {fix}. The provider says: {failure}"
            return Problem(reason=Reason.MODEL_REFUSED, message=shorten(message))
        if is_out_of_patience(self.tries, seconds, is_patient=self.has_paid or failure.kind is Kind.BUSY):
            message = f"{where} gave no answer in {self.tries} tries; check its address. The last error: {failure}"
            return Problem(reason=Reason.PROVIDER_UNAVAILABLE, message=shorten(message))
        return Retry(min(LONGEST_PAUSE, failure.retry_after) or pause_after(self.tries), is_outage=True)

    def _strikes_needed(self, failure: Failure) -> int:
        if self.is_costly:
            return STRIKES_IF_COSTLY
        if failure.kind is Kind.SILENT:  # each timeout takes the full time limit, and is charged at its worst case
            return STRIKES_FOR_SILENCE
        return STRIKES_IF_KNOWN if failure.signature in self.known else STRIKES


def is_out_of_patience(tries: int, seconds: float, *, is_patient: bool) -> bool:
    return tries >= LEAST_TRIES and seconds > (PATIENCE_SECONDS if is_patient else PATIENCE_WITH_NOTHING_TO_LOSE)


def pause_after(tries: int) -> float:
    return min(LONGEST_PAUSE, float(2 ** min(tries, 5)) * random.uniform(0.25, 0.5))


def may_be_the_limit(failure: Failure, asked: int | None) -> bool:
    """Whether the request's output limit may have caused the error. The usual probe asks for too few tokens to tell."""
    if failure.kind is Kind.FULL:  # some servers count the output limit towards the context, and say so
        return bool(re.search(rf"max_\w*tokens|\b{asked} in the (completion|output)", str(failure)))
    return asked is not None and not failure.is_outage


def asks_for_fewer_tokens(failure: Failure, asked: int) -> bool:
    """Whether the error says that the request's limit of output tokens is too high."""
    return not failure.is_outage and bool(re.search(rf"max_\w*tokens|output tokens|\b{asked}\b", str(failure)))


def may_be_the_stream(failure: Failure | None) -> bool:
    """Whether the failure may mean that the server cannot stream.

    Such a server may refuse the request, crash, or send a whole reply.
    """
    return failure is not None and failure.kind in (Kind.INVALID, Kind.DENIED, Kind.DOWN)


def is_greedy(worst: Spend, seeds_largest: Spend) -> bool:
    """Whether a child's request is far larger than any of the seed's.

    This matters when the request never fits the budget or the provider's rate limit. If the seed's requests are about
    as large, the budget or limit is too small. Otherwise the child is blamed, so that one child cannot end the search.
    """
    return worst.tokens > GREED_FACTOR * seeds_largest.tokens or worst.usd > GREED_FACTOR * seeds_largest.usd


def is_false_usage(claimed: Spend, worst: Spend) -> bool:
    """Whether the provider reports implausibly many tokens.

    Hidden prompts and reasoning can make a true count exceed the worst case, but not by this much.
    """
    return claimed.tokens > 20 * worst.tokens + 100_000
