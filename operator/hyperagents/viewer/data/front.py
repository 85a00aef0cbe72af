"""Score against what a task costs, and the agents that no other beats on both."""

from dataclasses import dataclass

from hyperagents.archive.objects import RunObjects
from hyperagents.client.progress import shown_score
from hyperagents.search.cost_penalty import usage_for_a_task


@dataclass(frozen=True)
class CostPoint:
    agent: int
    score: float
    tokens: float
    usd: float
    is_on_front: bool


def cost_front(objects: RunObjects) -> list[CostPoint]:
    """The points, the cheapest first: in dollars, or in tokens if nothing has a price. Format 1 stored no usage."""
    domains = objects.run.status.prepared.searched if objects.run.status.prepared else []
    known = [
        (used, score, each.spec.index)
        for each in objects.generations
        if (score := shown_score(each, objects)) is not None
        and (used := usage_for_a_task(domains, each.status.domains))
    ]
    is_priced = any(used.usd for used, _, _ in known)
    points, highest = [], -1.0
    for used, score, index in sorted(known, key=lambda each: (each[0].usd if is_priced else each[0].tokens, -each[1])):
        points.append(CostPoint(index, score, used.tokens, used.usd, is_on_front=score > highest))
        highest = max(highest, score)
    return points
