"""Searches in which an agent's `ensemble.py` answers from other agents' stored predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hyperagents.api.generation import GenerationStatus
from hyperagents.api.rounds import Answerer
from hyperagents.api.run import PreparedDomain
from hyperagents.records.orders import AgentSummary
from hyperagents.search.policy import Extension, Population, Traits
from hyperagents.search.stages import best_on_train, domain_score, selection_score


@dataclass(frozen=True)
class EnsembleBeside(Extension):
    """The ensemble is scored after the task agent, and in each domain the better of the two counts."""

    size: int

    @property
    def traits(self) -> Traits:
        return replace(self.base.traits, second_answerer="ensemble")

    def members(self, agent: AgentSummary, population: Population) -> list[int]:
        agents = [*population.best_on_train(self.size), agent]
        return [each.index for each in best_on_train(population.domains, agents, self.size)]

    def answerer_on_test(self, domain: PreparedDomain, status: GenerationStatus) -> Answerer:
        """An agent is tested as it was ranked."""
        is_better = domain_score(domain, status.ensemble) > domain_score(domain, status.domains)
        return "ensemble" if is_better else "task_agent"

    def score(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        return selection_score(domains, status.domains, status.ensemble)


class EnsembleAlone(Extension):
    """Its members come from another run, and it answers in place of the task agent."""

    @property
    def traits(self) -> Traits:
        return replace(self.base.traits, answerer="ensemble")

    def answerer_on_test(self, domain: PreparedDomain, status: GenerationStatus) -> Answerer:
        """A test-only domain has no stored predictions."""
        return "ensemble" if domain.sizes["train"] else "task_agent"
