"""How people name an agent."""

import re

from hyperagents.api.base import BadInput
from hyperagents.archive.objects import RunObjects


def agent_named(objects: RunObjects, name: str) -> int:
    if name == "best" and not objects.run.status.best:
        raise BadInput(f"{objects.run.name} has no best agent yet ({objects.run.status.message}); wait for a score")
    if name in ("best", "seed"):
        return objects.best if name == "best" else 0
    if not re.fullmatch(r"[0-9]{1,9}", name):
        raise BadInput(f"{name!r} names no agent; give an index, `best` or `seed`")
    return objects.agent(int(name)).spec.index
