"""A way of searching. The reconcilers and workers ask a policy, and never look at the settings that chose it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from hyperagents.api.generation import Generation, GenerationStatus, Outcome
from hyperagents.api.rounds import Answerer
from hyperagents.api.run import PreparedDomain
from hyperagents.records.orders import AgentSummary
from hyperagents.search.inventory import Inventory
from hyperagents.search.selection import Candidate
from hyperagents.search.stages import rank_on_train


@dataclass(frozen=True)
class Population:
    domains: Sequence[PreparedDomain]
    """Those that guide the search."""
    inventory: Inventory
    in_flight: Sequence[Generation] = ()
    train_scores: Mapping[tuple[int, str], Sequence[float]] = field(default_factory=dict)
    """By agent and domain, task by task, for the agents that the policy names in `compared`."""
    selection_scores: Mapping[tuple[int, str], Sequence[float]] = field(default_factory=dict)
    """The same on the split that selection sees, for the agents that it names in `ranked`."""
    quarantined: frozenset[int] = frozenset()

    @property
    def agents(self) -> Mapping[int, Generation]:
        return self.inventory.agents

    def best_on_train(self, count: int) -> list[AgentSummary]:
        """The best first, of those that are not quarantined."""
        ranked = self.inventory.agents_by(_rank_on_train, self.domains, self.quarantined)
        return [AgentSummary.of(agent) for agent in reversed(ranked[-count:])]


def _rank_on_train(
    agent: Generation, domains: Sequence[PreparedDomain], quarantined: frozenset[int]
) -> tuple[float, int] | None:
    return None if agent.spec.index in quarantined else rank_on_train(domains, AgentSummary.of(agent))


@dataclass(frozen=True)
class MakeChild:
    index: int
    parent: int


@dataclass(frozen=True)
class ScoreFurther:
    agent: int


Move = MakeChild | ScoreFurther


@dataclass(frozen=True)
class Stop:
    """Why an agent's stages end where they are."""

    outcome: Outcome
    message: str = ""
    estimate: float | None = None
    """What to rank it by, where that is not what its trials give."""


@dataclass(frozen=True)
class Traits:
    """What the rest of the product needs to know of a policy."""

    answerer: Answerer = "task_agent"
    """Who is scored in stages."""
    second_answerer: Answerer | None = None
    """Who is scored after them."""
    selector: str | None = None
    """A module of each agent that chooses parents. The parent that `moves` gives stands in if they all fail."""
    ranks_on_partial_scores: bool = False
    """Whether agents are ranked on only some of the tasks."""
    scores_further: bool = False
    """Whether an agent that has its outcome may be scored on further stages."""
    checks_links: bool = False
    """Whether the first stage only checks that a child works, so that one which stops there has no score."""
    keeps_archive: bool = True
    """Whether a meta agent learns of others than its parent."""


class Policy(Protocol):
    @property
    def traits(self) -> Traits: ...

    def staged(self, domain: PreparedDomain) -> PreparedDomain:
        """The domain with the stages in which this policy scores agents."""

    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        """What to do with the free slots. `unused` are the indexes that new children may take."""

    def compared(self, population: Population) -> list[Generation]:
        """The agents whose train trials `stop` will look at."""

    def ranked(self, population: Population) -> list[Generation]:
        """The agents whose scores `moves` will look at, task by task."""

    def stop(self, agent: Generation, population: Population) -> Stop | None:
        """Asked after each stage whose gates the agent has passed."""

    def members(self, agent: AgentSummary, population: Population) -> list[int]:
        """The agents whose predictions the second answerer gets."""

    def answerer_on_test(self, domain: PreparedDomain, status: GenerationStatus) -> Answerer: ...

    def score(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        """What the search ranks an agent by."""

    def worth(self, agent: Generation, domains: Sequence[PreparedDomain]) -> float | None:
        """What selection sees. None for an agent that may be neither a parent nor the best."""


@dataclass(frozen=True)
class Extension:
    """A policy that is another, but for what it overrides."""

    base: Policy

    @property
    def traits(self) -> Traits:
        return self.base.traits

    def staged(self, domain: PreparedDomain) -> PreparedDomain:
        return self.base.staged(domain)

    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        return self.base.moves(slots, unused, candidates, population)

    def compared(self, population: Population) -> list[Generation]:
        return self.base.compared(population)

    def ranked(self, population: Population) -> list[Generation]:
        return self.base.ranked(population)

    def stop(self, agent: Generation, population: Population) -> Stop | None:
        return self.base.stop(agent, population)

    def members(self, agent: AgentSummary, population: Population) -> list[int]:
        return self.base.members(agent, population)

    def answerer_on_test(self, domain: PreparedDomain, status: GenerationStatus) -> Answerer:
        return self.base.answerer_on_test(domain, status)

    def score(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        return self.base.score(domains, status)

    def worth(self, agent: Generation, domains: Sequence[PreparedDomain]) -> float | None:
        return self.base.worth(agent, domains)
