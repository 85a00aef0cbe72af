"""What to do about a verdict whose agent is no longer the best."""

import shlex
from pathlib import Path

from hyperagents.api.run import RunStatus
from hyperagents.client.locate import InCluster, RunLocation
from hyperagents.client.restart import restart


def how_to_renew(status: RunStatus, location: RunLocation) -> str | None:
    """Advice for a run that has ended with an outdated verdict. A run in progress renews its verdict by itself."""
    if status.phase != "Succeeded" or not (status.verdict and status.verdict.outdated):
        return None
    if isinstance(location, InCluster):
        return "The operator is about to renew it."
    if not isinstance(out := location.location, Path):
        return f"To renew it, bring the run back: hyperagents restore {shlex.quote(out)}"
    return f"To renew it: {restart(status, location).command}"
