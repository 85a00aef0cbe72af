"""What differs between two agents' files."""

import tempfile
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.archive.history import History
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.client.names import agent_named


def pair(objects: RunObjects, first: str, second: str | None) -> tuple[int, int]:
    """The indexes of the agents to compare. Given only one agent, compares it with its parent."""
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
