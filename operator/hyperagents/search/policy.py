"""The interface of a search policy. Other packages ask the policy, and do not read the settings that chose it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from hyperagents.api.evaluation import EvaluationSpec, ScoreTable
from hyperagents.api.generation import Generation, GenerationStatus, Outcome
from hyperagents.api.rounds import SCREENING, TASK_AGENT, Round
from hyperagents.api.run import PreparedDomain
from hyperagents.records.orders import AgentSummary
from hyperagents.search.inventory import Inventory
from hyperagents.search.selection import Candidate
from hyperagents.search.stages import rank_on_train, selection_score


@dataclass(frozen=True)
class Population:
    domains: Sequence[PreparedDomain]
    """The domains that guide the search."""
    inventory: Inventory
    in_flight: Sequence[Generation] = ()
    train_scores: Mapping[tuple[int, str], Sequence[float | None]] = field(default_factory=dict)
    """Each train task's score, by agent and domain, for the agents in `Policy.needs_train_scores`. None if pasted."""
    selection_scores: Mapping[tuple[int, str], Sequence[float]] = field(default_factory=dict)
    """Each task's score on the selection split, for the agents in `Policy.needs_selection_scores`."""
    quarantined: frozenset[int] = frozenset()

    @property
    def agents(self) -> Mapping[int, Generation]:
        return self.inventory.agents

    def number_of(self, index: int) -> int:
        """What seeds the draws for this child. In a successor it is not the index, or they would be repeated."""
        return index + (seed.number if (seed := self.agents.get(0)) else 0)

    def best_on_train(self, count: int) -> list[AgentSummary]:
        """The best agents that are not quarantined, best first."""
        ranked = self.inventory.agents_by(_rank_on_train, self.domains, self.quarantined)
        return [AgentSummary.of(agent) for agent in reversed(ranked[-count:])]


def _rank_on_train(
    agent: Generation, domains: Sequence[PreparedDomain], quarantined: frozenset[int]
) -> tuple[float, int] | None:
    if agent.spec.index in quarantined or agent.status.changed_only_editor:  # it would only repeat its parent
        return None
    return rank_on_train(domains, AgentSummary.of(agent))


@dataclass(frozen=True)
class MakeChild:
    index: int
    parent: int
    editor: int | None = None
    """An agent with the version of the editor that is to make the child. None leaves it to the parent's."""


@dataclass(frozen=True)
class ScoreFurther:
    agent: int


Move = MakeChild | ScoreFurther


@dataclass(frozen=True)
class Stop:
    """Why an agent is scored no further."""

    outcome: Outcome
    message: str = ""
    estimate: float | None = None
    """Its rank, if that is not the score of its own trials."""


@dataclass(frozen=True)
class Check:
    """Evaluations outside the stages. The agent waits for them, and their scores go into its status."""

    name: str
    """The last part of the Evaluations' names."""
    message: str
    """The agent's status message while it waits."""
    evaluations: Sequence[EvaluationSpec]
    record: Callable[[GenerationStatus, ScoreTable], GenerationStatus]
    """Returns the status with the result added. The policy is then asked for the next check."""
    is_shared: bool = False
    """Whether siblings need the same trials. They then take turns, so that each trial is paid for once."""


@dataclass(frozen=True)
class Traits:
    """Fixed facts about a policy. Only this package reads them."""

    rounds: tuple[Round, ...] = (TASK_AGENT,)
    """The round of the stages, followed by the rounds of the checks."""
    selector: str | None = None
    """The module of an agent that chooses parents. If it fails in every agent, `moves` chooses."""
    ranks_on_partial_scores: bool = False
    """Whether agents are ranked before they have been evaluated on every task."""
    scores_further: bool = False
    first_stage_gives_score: bool = True
    """False if the first stage only checks that a child works. A child that stops there has no score."""
    keeps_archive: bool = True


class Policy(ABC):
    """By default, each agent goes through every stage whose gate it passes, and through no checks."""

    @property
    @abstractmethod
    def traits(self) -> Traits: ...

    @property
    def rounds(self) -> Sequence[Round]:
        """Every round in which the search scores agents."""
        return self.traits.rounds

    @property
    def staged_round(self) -> Round:
        """The round in which agents go through their stages."""
        return self.traits.rounds[0]

    @property
    def train_rounds(self) -> list[Round]:
        """The rounds whose train trials editors see."""
        return [self.staged_round, *(each for each in self.rounds if each == SCREENING)]

    @property
    def uses_selectors(self) -> bool:
        """Whether the agents' own code chooses parents."""
        return self.traits.selector is not None

    @property
    def scores_further(self) -> bool:
        """Whether an agent that has its outcome may go through more stages."""
        return self.traits.scores_further

    @property
    def keeps_archive(self) -> bool:
        """Whether a meta agent is told about other agents than its parent."""
        return self.traits.keeps_archive

    def staged(self, domain: PreparedDomain) -> PreparedDomain:
        """The domain with the stages in which this policy scores agents."""
        return domain

    @abstractmethod
    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        """What to do with the free slots. `unused` are the indexes that new children may take."""

    def needs_train_scores(self, population: Population) -> list[Generation]:
        """The agents whose train scores `stop` reads task by task."""
        return []

    def needs_selection_scores(self, population: Population) -> list[Generation]:
        """The agents whose scores on the selection split `moves` reads task by task."""
        return []

    def notes_for_editor(self) -> list[str]:
        """What a meta agent must know about how its child will be judged."""
        return []

    def aim(self, child: Generation, domains: Sequence[PreparedDomain]) -> dict[str, range]:
        """The train tasks that the child's edit aims at, by domain."""
        return {}

    def first_check(self, agent: Generation, domains: Sequence[PreparedDomain]) -> Check | Stop | None:
        """The check that is due before the agent's edit or its stages. A Stop rejects the agent without a score."""
        return None

    def stop(self, agent: Generation, population: Population) -> Stop | None:
        """Whether to end the agent's stages early. Called after each stage whose gates it has passed."""
        return None

    def last_check(self, agent: Generation, outcome: Outcome, population: Population) -> Check | None:
        """The check that is due after the agent's stages, before it gets this outcome."""
        return None

    def round_on_test(self, domain: PreparedDomain, status: GenerationStatus) -> Round:
        """The round in which the agent answers the test split."""
        return TASK_AGENT

    def rank(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        """The figure that is stored as `status.rankedBy` when the agent gets its outcome."""
        return selection_score(domains, status.domains)

    def fitness(self, agent: Generation, domains: Sequence[PreparedDomain]) -> float | None:
        """The agent's rank after any penalty. None if it may be neither a parent nor the best agent."""
        return agent.status.rank


@dataclass(frozen=True)
class Extension(Policy):
    """Wraps another policy, and behaves like it wherever a subclass overrides nothing."""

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

    def needs_train_scores(self, population: Population) -> list[Generation]:
        return self.base.needs_train_scores(population)

    def needs_selection_scores(self, population: Population) -> list[Generation]:
        return self.base.needs_selection_scores(population)

    def notes_for_editor(self) -> list[str]:
        return self.base.notes_for_editor()

    def aim(self, child: Generation, domains: Sequence[PreparedDomain]) -> dict[str, range]:
        return self.base.aim(child, domains)

    def first_check(self, agent: Generation, domains: Sequence[PreparedDomain]) -> Check | Stop | None:
        return self.base.first_check(agent, domains)

    def stop(self, agent: Generation, population: Population) -> Stop | None:
        return self.base.stop(agent, population)

    def last_check(self, agent: Generation, outcome: Outcome, population: Population) -> Check | None:
        return self.base.last_check(agent, outcome, population)

    def round_on_test(self, domain: PreparedDomain, status: GenerationStatus) -> Round:
        return self.base.round_on_test(domain, status)

    def rank(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        return self.base.rank(domains, status)

    def fitness(self, agent: Generation, domains: Sequence[PreparedDomain]) -> float | None:
        return self.base.fitness(agent, domains)
