"""Takes an agent, with its history, from another run's archive."""

from hyperagents.api.base import BadInput
from hyperagents.archive import layout
from hyperagents.archive.objects import load_objects
from hyperagents.archive.store import Bucket, Store, require


async def copy_agent(source: Bucket, index: int | None, target: Store, field: str) -> list[str]:
    """Without an index, that run's best agent. Returns the commits from its seed to it."""
    try:
        objects = await load_objects(source)
    except BadInput as error:
        raise BadInput(f"{field}: {error}") from None
    agents, best = {generation.spec.index: generation for generation in objects.generations}, objects.run.status.best
    if index is None:
        if not best:
            raise BadInput(f"{field}: the run {objects.run.name} has no scored agent yet; wait for one")
        index = best.generation
    if index not in agents or agents[index].status.score is None:
        raise BadInput(
            f"{field}.generation: the run {objects.run.name} has no scored agent {index}; name one that it has"
        )
    commits: list[str] = []
    while index is not None:
        commits.insert(0, str(agents[index].status.commit))
        await target.put(layout.bundle(commits[0]), await require(source, layout.bundle(commits[0])))
        index = agents[index].spec.parent
    return commits
