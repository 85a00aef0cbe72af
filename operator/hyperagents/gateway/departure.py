"""Whether litellm got as far as sending a request.

Its errors do not say: it raises the same ones for a request that it cannot translate, which costs nothing, as for a
reply that it cannot read, which is billed. But it logs each request just before it sends it.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass
class Departure:
    has_left: bool = False


_departure: ContextVar[Departure] = ContextVar("departure")


def depart() -> None:
    _departure.get(Departure()).has_left = True


@functools.cache
def _watch_log() -> None:
    from litellm.litellm_core_utils import litellm_logging

    logging: Any = litellm_logging.Logging
    log_request = logging.pre_call

    @functools.wraps(log_request)
    def watched(*arguments: Any, **named: Any) -> Any:
        depart()
        return log_request(*arguments, **named)

    logging.pre_call = watched


@contextmanager
def watching(departure: Departure) -> Iterator[None]:
    """litellm must be loaded."""
    _watch_log()
    token = _departure.set(departure)
    try:
        yield
    finally:
        _departure.reset(token)
