"""Which agent came from which. Nothing here recurses, since a lineage may be thousands of agents long."""

from collections import defaultdict

from hyperagents.archive.objects import RunObjects


def children_of(objects: RunObjects) -> dict[int | None, list[int]]:
    """Each agent's children. The seed is under None, as is any agent whose parent's Generation is briefly missing."""
    present, children = {each.spec.index for each in objects.generations}, defaultdict(list)
    for each in objects.generations:
        children[each.spec.parent if each.spec.parent in present else None].append(each.spec.index)
    return children


def levels(objects: RunObjects) -> list[list[int]]:
    """The agents at each depth, in the order of their parents, so that no edges cross."""
    children, found = children_of(objects), []
    level = children[None]
    while level:
        found.append(level)
        level = [child for parent in level for child in children[parent]]
    return found


def best_lineage(objects: RunObjects) -> list[int]:
    return [each.spec.index for each in objects.ancestry(objects.best)] if objects.run.status.best else []
