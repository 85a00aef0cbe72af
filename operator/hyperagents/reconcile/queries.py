"""The stored trials that the reconcilers will look at. The driver loads them before a pass."""

import math
from dataclasses import replace

from hyperagents.api.base import Split
from hyperagents.api.generation import Generation
from hyperagents.api.rounds import Series
from hyperagents.api.run import PreparedDomain
from hyperagents.reconcile.revisions import outdated_agents
from hyperagents.reconcile.state import Observed, TrialQuery
from hyperagents.reconcile.verdict_plan import VerdictPlan
from hyperagents.reconcile.work import in_flight, is_preparing
from hyperagents.search.policy import Population

# With Pareto, the engine holds this many trials of each agent and domain in memory.
MOST_RANKED_TASKS = 500
Queries = dict[tuple[int, str], TrialQuery]
"""By agent and domain."""


def population_of(observed: Observed) -> Population:
    population, trials = _without_trials(observed), observed.trials
    train, selection = _queries(population, observed)
    return replace(
        population,
        train_scores={key: [None if t.pasted else t.score or 0 for t in trials[query]] for key, query in train.items()},
        selection_scores={key: [t.score or 0 for t in trials[query]] for key, query in selection.items()},
    )


def needed_trials(observed: Observed) -> set[TrialQuery]:
    run = observed.run
    if is_preparing(run) or outdated_agents(observed):
        return set()
    needed = {query for each in _queries(_without_trials(observed), observed) for query in each.values()}
    if run.status.best and not run.is_over:
        needed.update(VerdictPlan(observed, run.status.best.generation).queries())
    return needed


def _without_trials(observed: Observed) -> Population:
    return Population(
        observed.prepared.searched, observed.inventory, in_flight(observed), quarantined=observed.quarantined
    )


def _queries(population: Population, observed: Observed) -> tuple[Queries, Queries]:
    """The queries for train, and those for the selection split."""
    policy, domains = observed.policy, population.domains

    def query(agent: Generation, domain: PreparedDomain, split: Split, most: float = math.inf) -> TrialQuery:
        series = Series(str(agent.status.commit), policy.staged_round.name, domain.name, split)
        return TrialQuery(series, int(min(most, agent.status.domains[domain.name][split].scored)), domain.grading)

    compared = policy.needs_train_scores(population)
    ranked = [] if observed.run.is_over else policy.needs_selection_scores(population)
    return (
        {(each.spec.index, d.name): query(each, d, "train") for each in compared for d in domains},
        {
            (each.spec.index, d.name): query(each, d, d.selection_split, MOST_RANKED_TASKS)
            for each in ranked
            for d in domains
        },
    )
