"""What differs between two agents' files."""

import re
import tempfile
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.archive.history import History
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store


def agent_named(objects: RunObjects, name: str) -> int:
    if name == "best" and not objects.run.status.best:
        raise BadInput(f"{objects.run.name} has no best agent yet ({objects.run.status.message}); wait for a score")
    if name in ("best", "seed"):
        return objects.best if name == "best" else 0
    if not re.fullmatch(r"[0-9]{1,9}", name):
        raise BadInput(f"{name!r} names no agent; give an index, `best` or `seed`")
    return objects.agent(int(name)).spec.index


def pair(objects: RunObjects, first: str, second: str | None) -> tuple[int, int]:
    """The agents before and after."""
    index = agent_named(objects, first)
    if second is not None:
        return index, agent_named(objects, second)
    if (parent := objects.agent(index).spec.parent) is None:
        who = "the best agent is the seed, which" if first == "best" else "the seed"
        raise BadInput(f"{who} has no parent; name a child, or two agents")
    return parent, index


async def between(objects: RunObjects, store: Store, before: int, after: int) -> str:
    old, new = objects.lineage(before), objects.lineage(after)
    with tempfile.TemporaryDirectory() as scratch, History(Path(scratch)) as history:
        await history.load(store, list(dict.fromkeys(old + new)))
        return history.diff(old[-1], new[-1]).decode(errors="backslashreplace")
