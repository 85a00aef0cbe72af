"""Tracks whether litellm got as far as sending a request, and what it sent.

litellm's errors do not tell: it raises the same ones for a request that it cannot translate, which is free, and for a
reply that it cannot read, which is billed. But it calls its input callbacks just before it sends a request.
"""

import functools
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import Json
from hyperagents.gateway.providers.pricing import load_litellm


@dataclass
class SendTracker:
    was_sent: bool = False
    given: object = None

    @property
    def body(self) -> Json | None:
        """The body that was sent, or None if litellm does not reveal it."""
        with suppress(ValueError):
            body = json.loads(self.given) if isinstance(self.given, str | bytes) else self.given
            return body if isinstance(body, dict) and body else None
        return None


_tracker: ContextVar[SendTracker] = ContextVar("tracker")


def mark_sent(body: object) -> None:
    tracker = _tracker.get(SendTracker())
    tracker.was_sent, tracker.given = True, body


@functools.cache
def _watch_log() -> None:
    from litellm.integrations.custom_logger import CustomLogger

    class SendLogger(CustomLogger):  # type: ignore[misc]
        def log_pre_api_call(self, model: str, messages: Any, kwargs: Any) -> None:
            mark_sent((kwargs.get("additional_args") or {}).get("complete_input_dict"))

    load_litellm().input_callback.append(SendLogger())


@contextmanager
def watching(tracker: SendTracker) -> Iterator[None]:
    """litellm must be loaded."""
    _watch_log()
    token = _tracker.set(tracker)
    try:
        yield
    finally:
        _tracker.reset(token)
