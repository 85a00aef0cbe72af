"""How a search has gone, and how much of it is left."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from statistics import median

from hyperagents.api.generation import Generation
from hyperagents.api.spend import Spend
from hyperagents.archive.objects import RunObjects
from hyperagents.search.policies import merit_of, policy_of

# The pace is estimated from the newest children only, since agents get slower and more expensive as they evolve.
RECENT_CHILDREN = 20
# An overdue child is assumed to have done this share of its work.
NEARLY_DONE = 0.9


@dataclass(frozen=True)
class SearchPoint:
    """The state of the search after one agent. Quarantined agents' scores do not count."""

    agent: Generation
    spent: Spend
    best: float
    """The score of the agent that was the best by then."""
    mean: float


def by_child(objects: RunObjects) -> list[SearchPoint]:
    return _points(objects.generations, objects)


def by_finish(objects: RunObjects) -> list[SearchPoint]:
    """The points in the order in which agents finished. Children overlap, so this is the order of spending."""
    return _points(sorted(objects.generations, key=_finished_at), objects)


def _finished_at(agent: Generation) -> datetime:
    return agent.status.finished_at or datetime.min.replace(tzinfo=UTC)


def shown_score(agent: Generation, objects: RunObjects) -> float | None:
    """The score that plots of the search show. None for a quarantined agent."""
    return None if agent.spec.index in objects.quarantined else agent.status.score


def _points(agents: Iterable[Generation], objects: RunObjects) -> list[SearchPoint]:
    policy, prepared = policy_of(objects.run.spec), objects.run.status.prepared
    domains = prepared.searched if prepared else []
    points, spent, total, scored = [], Spend(), 0.0, 0
    highest, best = None, 0.0
    for agent in (each for each in agents if each.status.outcome):
        spent += agent.status.spend
        if (score := shown_score(agent, objects)) is not None:
            total, scored = total + score, scored + 1
            if (merit := merit_of(agent, policy, domains, objects.quarantined)) and (not highest or merit > highest):
                highest, best = merit, score
        if highest:
            points.append(SearchPoint(agent, spent, best, total / scored))
    return points


def _recent(objects: RunObjects) -> list[Generation]:
    ended = (each for each in objects.generations if each.is_child and each.status.outcome)
    return sorted(ended, key=_finished_at)[-RECENT_CHILDREN:]


def children_affordable(objects: RunObjects) -> int | None:
    """How many more children the search's remaining budget can pay for. None if no limit is known."""
    budget, spent, recent = objects.run.spec.budget, objects.run.status.spend, _recent(objects)
    cost = sum((each.status.spend for each in recent), Spend())
    # What unfinished children have spent is part of their cost, and must not be counted twice.
    spent -= sum((each.status.spend for each in objects.generations if not each.status.outcome), Spend())
    counts = [
        max(0, int((limit * (1 - budget.verdict_share) - used) * len(recent) / total))
        for limit, used, total in ((budget.usd, spent.usd, cost.usd), (budget.tokens, spent.tokens, cost.tokens))
        if limit and total
    ]
    return min(counts, default=None)


def children_left(objects: RunObjects) -> int:
    """The children still to finish, including those in progress, up to what the budget can pay for."""
    wanted, affordable = objects.children_wanted - objects.run.status.finished, children_affordable(objects)
    return max(0, wanted if affordable is None else min(wanted, affordable))


def time_left(objects: RunObjects, now: datetime) -> timedelta | None:
    """The time until the search ends. None unless the search is running and at least one child has finished."""
    times = [
        (each.status.finished_at - each.metadata.creation_timestamp).total_seconds()
        for each in _recent(objects)
        if each.status.finished_at and each.metadata.creation_timestamp
    ]
    times = [time for time in times if time > 0]  # a Generation restored from the archive was created after it finished
    if objects.run.status.phase != "Running" or not times or not (left := children_left(objects)):
        return None
    usual = median(times)  # one child that waited through a suspension would distort the mean
    flying = [each.metadata.creation_timestamp for each in objects.generations if not each.status.outcome]
    ages = [max(0, (now - (begun or now)).total_seconds()) for begun in flying]
    work = [usual - min(age, usual * NEARLY_DONE) for age in ages][:left]
    work += [usual] * (left - len(work))
    return timedelta(seconds=max(*work, sum(work) / objects.run.spec.parallelism))


def time_taken(objects: RunObjects, now: datetime) -> timedelta | None:
    """Since the run began, pauses included."""
    status = objects.run.status
    complete = status.condition("Complete")
    if status.phase == "Failed" or not status.started_at:  # nothing records when a run failed
        return None
    return (complete.last_transition_time if complete and complete.status == "True" else now) - status.started_at
