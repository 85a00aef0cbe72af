"""Searches in which an agent's `ensemble.py` answers from other agents' stored predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hyperagents.api.evaluation import EvaluationSpec, Window
from hyperagents.api.generation import Generation, GenerationStatus, Outcome
from hyperagents.api.rounds import ENSEMBLE, TASK_AGENT, Round
from hyperagents.api.run import PreparedDomain
from hyperagents.records.orders import AgentSummary
from hyperagents.search.policy import Check, Extension, Population, Traits
from hyperagents.search.stages import SEARCH_SPLITS, best_on_train, domain_score, selection_score


@dataclass(frozen=True)
class EnsembleBeside(Extension):
    """The ensemble is scored after the task agent, and in each domain the better of the two counts."""

    size: int

    @property
    def traits(self) -> Traits:
        return replace(self.base.traits, rounds=(*self.base.rounds, ENSEMBLE))

    def last_check(self, agent: Generation, outcome: Outcome, population: Population) -> Check | None:
        if agent.status.members is None:
            # The members are stored before any Evaluation starts, so that all its Jobs get the same ones.
            members = self._members(AgentSummary.of(agent).but(outcome=outcome), population)
            return Check("members", "", [], lambda status, _: status.but(members=members))
        if agent.status.ensemble:
            return None
        evaluations = [_on_every_task(agent, domain) for domain in population.domains]
        return Check("ensemble", "its ensemble", evaluations, lambda status, scores: status.but(ensemble=scores))

    def round_on_test(self, domain: PreparedDomain, status: GenerationStatus) -> Round:
        return ENSEMBLE if is_ensemble_better(domain, status) else TASK_AGENT

    def rank(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        return selection_score(domains, status.domains, status.ensemble)

    def _members(self, agent: AgentSummary, population: Population) -> list[int]:
        agents = [*population.best_on_train(self.size), agent]
        return [each.index for each in best_on_train(population.domains, agents, self.size)]


class EnsembleAlone(Extension):
    """The ensemble answers in place of the task agent, and its members come from another run."""

    @property
    def traits(self) -> Traits:
        return replace(self.base.traits, rounds=(ENSEMBLE,))

    def notes_for_editor(self) -> list[str]:
        note = "Only the ensemble is scored. `members/` here has the train results of the agents that it gets."
        return [*self.base.notes_for_editor(), note]

    def round_on_test(self, domain: PreparedDomain, status: GenerationStatus) -> Round:
        """A test-only domain has no stored predictions."""
        return ENSEMBLE if domain.sizes["train"] else TASK_AGENT


def is_ensemble_better(domain: PreparedDomain, status: GenerationStatus) -> bool:
    return domain_score(domain, status.ensemble) > domain_score(domain, status.domains)


def _on_every_task(agent: Generation, domain: PreparedDomain) -> EvaluationSpec:
    return EvaluationSpec(
        run=agent.spec.run,
        generation=agent.spec.index,
        domain=domain.name,
        splits=[split for split in SEARCH_SPLITS if domain.sizes[split]],
        tasks=Window(count=domain.stages[-1].tasks),
        ensemble=True,
    )
