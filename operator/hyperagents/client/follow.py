"""Follows a run that another process is running."""

import time
from collections.abc import Callable, Iterator

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.client.locate import locate
from hyperagents.client.run import Run, load_from

PAUSE_SECONDS = 2
# A laptop's connection drops now and then, which should not end a night's watch.
MOST_FAILED_READS = 30


def follow(run: str, namespace: str | None, on_retry: Callable[[Exception], None]) -> Iterator[Run]:
    """Yields the run repeatedly, until it ends or its engine stops."""
    location, failures, seen = locate(run, namespace), 0, False
    while True:
        # Check for the engine before reading, so that the read includes an exiting engine's last write.
        began, has_engine = time.monotonic(), location.has_engine()
        try:
            loaded = load_from(location)
        except (BadInput, Blocked) as error:
            failures += 1
            may_pass = seen if has_engine is None else has_engine  # an engine that has just begun has written nothing
            if not may_pass or failures >= MOST_FAILED_READS or "NotFound" in str(error):
                raise
            if failures == 1:
                on_retry(error)
        else:
            failures, seen = 0, True
            yield loaded
            if has_engine is False or loaded.objects.run.is_over:
                return
        # A large run takes long to read, and is read less often.
        time.sleep(max(PAUSE_SECONDS, 2 * (time.monotonic() - began)))
