"""Builds a run's policy from its settings, and answers the questions that are the same for every policy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.api.evaluation import Evaluation, EvaluationSpec
from hyperagents.api.generation import Generation
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import RunSpec
from hyperagents.search.chain import Chain
from hyperagents.search.clade import Clade
from hyperagents.search.climb import Climb
from hyperagents.search.cost_penalty import CostPenalty
from hyperagents.search.editor_only import EditorOnly
from hyperagents.search.editor_turns import EditorTurns
from hyperagents.search.ensemble import EnsembleAlone, EnsembleBeside
from hyperagents.search.paper import Paper
from hyperagents.search.pareto import Pareto
from hyperagents.search.policy import Move, Policy, Population
from hyperagents.search.racing import Race
from hyperagents.search.screening import Screening
from hyperagents.search.selection import Candidate, merit
from hyperagents.search.stages import effective_tasks, stage_tasks
from hyperagents.search.survey import Survey, failures_wanted


def policy_of(spec: RunSpec) -> Policy:
    search, selection = spec.search, spec.search.parent_selection
    policy: Policy = Paper(selection.type, spec.random_seed)
    if selection.type == "Clade":
        policy = Clade(policy, selection.expansion, spec.random_seed)
    if selection.type == "Pareto":
        policy = Pareto(policy, spec.random_seed)
    if selection.type == "Chain":
        policy = Chain(policy)
    if selection.type == "Climb":
        policy = Climb(policy)
    if search.screening:
        policy = Screening(policy, search.screening.tasks)
    if search.racing:
        policy = Race(policy, search.racing.confidence)
    # The other policies score a parent on all of train in its stages.
    if search.screening and policy.traits.ranks_on_partial_scores and (failures := failures_wanted(search)):
        policy = Survey(policy, search.screening.tasks, failures)
    if search.ensemble:
        policy = EnsembleAlone(policy) if search.ensemble.from_run else EnsembleBeside(policy, search.ensemble.members)
    if search.task_cost:
        policy = CostPenalty(policy, search.task_cost)
    if search.editor_selection == "Gain":
        policy = EditorTurns(policy, spec.random_seed)
    return EditorOnly(policy)


@dataclass(frozen=True)
class Modules:
    """The modules that every agent of a run must be able to import, unless a command replaces them."""

    in_trials: list[str]
    elsewhere: list[str]

    @property
    def all(self) -> list[str]:
        return [*self.elsewhere, *self.in_trials]


def required_modules(spec: RunSpec) -> Modules:
    traits = policy_of(spec).traits
    answerers = dict.fromkeys(["task_agent", *(each.answerer for each in traits.rounds)])
    return Modules(list(answerers), [spec.search.meta_agent.module, *filter(None, [traits.selector])])


def next_stage(policy: Policy, agent: Generation, domains: Sequence[PreparedDomain]) -> list[EvaluationSpec]:
    """One Evaluation for each domain that has tasks in the agent's next stage."""
    run, index, specs = agent.spec.run, agent.spec.index, []
    for domain in domains:
        splits, tasks = stage_tasks(domain, agent.status.stages)
        if splits:
            spec = EvaluationSpec(run=run, generation=index, domain=domain.name, splits=splits, tasks=tasks)
            specs.append(spec.in_round(policy.staged_round))
    return specs


def why_cannot_answer(policy: Policy, agent: Generation, evaluation: Evaluation) -> str | None:
    """A user's Evaluation may ask for an ensemble that the search never gave any members."""
    if evaluation.round.has_members and not policy.staged_round.has_members and agent.status.members is None:
        return f"spec.ensemble: agent {agent.spec.index} has no ensemble that was scored; remove the field"
    return None


def choose_moves(policy: Policy, slots: int, unused: list[int], population: Population) -> list[Move]:
    """The choice is cached, because a slot may stay free for many passes, as in a suspended run."""
    if not unused and not (slots > 0 and policy.scores_further):
        return []
    return population.inventory.cached_until_agents_change(_moves, policy, slots, unused, population)


def _moves(policy: Policy, slots: int, unused: list[int], population: Population) -> list[Move]:
    return policy.moves(slots, unused, possible_parents(policy, population), population)


def best_agent(policy: Policy, population: Population) -> Generation | None:
    ranked = population.inventory.agents_by(merit_of, policy, population.domains, population.quarantined)
    return ranked[-1] if ranked else None


def possible_parents(policy: Policy, population: Population) -> list[Candidate]:
    """This reads every agent, so it is only for a pass that has a choice to make."""
    agents = [agent for agent in population.agents.values() if agent.is_child]
    ranks_on_partial_scores = policy.traits.ranks_on_partial_scores
    begun = Counter(agent.spec.parent for agent in agents if agent.status.outcome != "Unscored")
    failed = Counter(agent.spec.parent for agent in agents if agent.status.outcome in ("NoChange", "Broken"))
    return [
        Candidate(
            index,
            fitness,
            begun[index] - failed[index],
            failed[index],
            agent.spec.parent,
            effective_tasks(population.domains, agent.status.domains) if ranks_on_partial_scores else 1,
            agent.status.inherits_from,
        )
        for index, agent in sorted(population.agents.items())
        if (fitness := _fitness(agent, policy, population.domains, population.quarantined)) is not None
    ]


def _fitness(
    agent: Generation, policy: Policy, domains: Sequence[PreparedDomain], quarantined: frozenset[int]
) -> float | None:
    """The one rule for who may be a parent: an agent of its own that has a fitness and is not quarantined."""
    is_only_an_editor = agent.spec.inherited and agent.spec.inherited.is_editor_only
    return None if agent.spec.index in quarantined or is_only_an_editor else policy.fitness(agent, domains)


def merit_of(
    agent: Generation, policy: Policy, domains: Sequence[PreparedDomain], quarantined: frozenset[int]
) -> tuple[float, int, int] | None:
    """A sort key that is highest for the best agent. None if the agent is excluded or has no score of its own."""
    if agent.status.score is None or (fitness := _fitness(agent, policy, domains, quarantined)) is None:
        return None
    ranks_on_partial_scores = policy.traits.ranks_on_partial_scores
    tasks = effective_tasks(domains, agent.status.domains) if ranks_on_partial_scores else 1
    candidate = Candidate(agent.spec.index, fitness, tasks=tasks, inherits_from=agent.status.inherits_from)
    return merit(candidate, cautious=ranks_on_partial_scores)
