"""Which policy a run's settings choose, and what follows from any policy."""

from collections import Counter
from dataclasses import dataclass

from hyperagents.api.spec import RunSpec
from hyperagents.search.chain import Chain
from hyperagents.search.clade import Clade
from hyperagents.search.ensemble import EnsembleAlone, EnsembleBeside
from hyperagents.search.paper import Paper
from hyperagents.search.pareto import Pareto
from hyperagents.search.policy import Policy, Population
from hyperagents.search.racing import Race
from hyperagents.search.selection import Candidate
from hyperagents.search.stages import tasks_behind
from hyperagents.search.thrift import Thrift


def policy_of(spec: RunSpec) -> Policy:
    search, selection = spec.search, spec.search.parent_selection
    policy: Policy = Paper(selection.type, spec.random_seed)
    if selection.type == "Clade":
        policy = Clade(policy, selection.expansion, spec.random_seed)
    if selection.type == "Pareto":
        policy = Pareto(policy, spec.random_seed)
    if selection.type == "Chain":
        policy = Chain(policy)
    if search.racing:
        policy = Race(policy, search.racing.confidence)
    if search.ensemble:
        policy = EnsembleAlone(policy) if search.ensemble.from_run else EnsembleBeside(policy, search.ensemble.members)
    if search.task_cost:
        policy = Thrift(policy, search.task_cost)
    return policy


@dataclass(frozen=True)
class Modules:
    """What every agent of a run must have, and be able to import, unless a command takes its place."""

    in_trials: list[str]
    elsewhere: list[str]

    @property
    def all(self) -> list[str]:
        return [*self.elsewhere, *self.in_trials]


def required_modules(spec: RunSpec) -> Modules:
    traits = policy_of(spec).traits
    answerers = dict.fromkeys(filter(None, ("task_agent", traits.answerer, traits.second_answerer)))
    return Modules(list(answerers), [spec.search.meta_agent.module, *filter(None, [traits.selector])])


def possible_parents(policy: Policy, population: Population) -> list[Candidate]:
    """The one rule for who may be a parent, or the best: an agent that has a worth and is not quarantined."""
    agents = population.agents.values()
    begun = Counter(agent.spec.parent for agent in agents if agent.status.outcome != "Unscored")
    failed = Counter(agent.spec.parent for agent in agents if agent.status.outcome in ("NoChange", "Broken"))
    is_frugal = policy.traits.is_frugal
    return [
        Candidate(
            index,
            worth,
            begun[index] - failed[index],
            failed[index],
            agent.spec.parent,
            tasks_behind(population.domains, agent.status.domains) if is_frugal else 1,
        )
        for index, agent in sorted(population.agents.items())
        if index not in population.quarantined and (worth := policy.worth(agent, population)) is not None
    ]
