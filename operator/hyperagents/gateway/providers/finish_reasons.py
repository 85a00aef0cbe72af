"""The finish reasons that a provider really gave.

Some stand for a failure on its side. litellm turns those into `stop`, and in a stream or a translation it keeps no
trace of them. They all pass through one table, so that is where they are seen. The table is private, but no
public hook is given these reasons.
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
    """Gathers those of the calls inside it. litellm must be loaded."""
    _watch_table()
    token = _failures.set(found := list[str]())
    try:
        yield found
    finally:
        _failures.reset(token)
