"""The stored trials that the reconcilers will look at. The driver loads them before a pass."""

from dataclasses import replace

from hyperagents.api.generation import Generation
from hyperagents.api.run import PreparedDomain
from hyperagents.api.trial import OWN_ROUNDS, Series
from hyperagents.reconcile.revisions import is_preparing, outdated_agents
from hyperagents.reconcile.state import Observed, TrialQuery
from hyperagents.reconcile.testing import Testing
from hyperagents.reconcile.work import in_flight
from hyperagents.search.policy import Population


def population_of(observed: Observed) -> Population:
    population = _without_trials(observed)
    scores = {
        (agent.spec.index, domain.name): [trial.score or 0 for trial in observed.trials[query]]
        for agent, domain, query in _train_queries(population, observed)
    }
    return replace(population, train_scores=scores)


def needed_trials(observed: Observed) -> set[TrialQuery]:
    run = observed.run
    if is_preparing(run) or outdated_agents(observed):
        return set()
    needed = {query for _, _, query in _train_queries(_without_trials(observed), observed)}
    if run.status.best and not run.is_over:
        needed.update(Testing(observed, run.status.best.generation).queries())
    return needed


def _without_trials(observed: Observed) -> Population:
    return Population(
        observed.prepared.searched, observed.generations, in_flight(observed), quarantined=observed.quarantined
    )


def _train_queries(population: Population, observed: Observed) -> list[tuple[Generation, PreparedDomain, TrialQuery]]:
    round = OWN_ROUNDS[observed.policy.traits.answerer]
    queries = []
    for agent in observed.policy.compared(population):
        for domain in population.domains:
            series = Series(str(agent.status.commit), round, domain.name, "train")
            queries.append(
                (agent, domain, TrialQuery(series, agent.status.domains[domain.name]["train"].scored, domain.grading))
            )
    return queries
