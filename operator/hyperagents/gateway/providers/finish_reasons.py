"""Detects finish reasons that mean that the provider failed.

litellm turns those reasons into `stop`, and keeps no trace of them in a stream or a translation. It looks every reason
up in one table, so this module watches that table. The table is private, but no public hook gets the reasons.
"""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

BROKEN_OFF = re.compile(r"(\w+_)?error|insufficient_system_resource|abort(ed)?|cancell?ed|timeout", re.IGNORECASE)
_failures: ContextVar[list[str]] = ContextVar("failures")


class _Watched(dict[str, str]):
    def get(self, reason: Any, default: Any = None) -> Any:
        if BROKEN_OFF.fullmatch(str(reason)):
            _failures.get([]).append(reason)
        return super().get(reason, default)


@functools.cache
def _watch_table() -> None:
    from litellm.litellm_core_utils import core_helpers

    core_helpers._FINISH_REASON_MAP = _Watched(core_helpers._FINISH_REASON_MAP)


@contextmanager
def failing_reasons() -> Iterator[list[str]]:
    """Collects the failing finish reasons of the calls made inside this context. litellm must be loaded."""
    _watch_table()
    token = _failures.set(found := list[str]())
    try:
        yield found
    finally:
        _failures.reset(token)
