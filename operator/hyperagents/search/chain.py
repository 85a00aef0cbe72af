"""Stacks a few screened edits on the best agent, and scores only the last of them on every task.

A cheap edit costs far less than scoring its child, and one edit's gain is too small to show on a validation split.
A link is a child that passed screening and a short check. It keeps its parent's rank until it is scored in full.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hyperagents.api.generation import Generation, GenerationStatus
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import Stage
from hyperagents.search.policy import Extension, MakeChild, Move, Population, ScoreFurther, Stop, Traits
from hyperagents.search.scores import TOO_FEW_TASKS
from hyperagents.search.selection import Candidate, is_hopeless
from hyperagents.search.stages import effective_tasks, has_stage, score_so_far, train_up_to_gates

LINKS = 3
CHECK_TASKS = 5
"""Each edit is checked on this many train and validation tasks. An edit that breaks the agent ends the chain."""


@dataclass(frozen=True)
class Node:
    index: int
    parent: int | None
    fitness: float
    is_complete: bool
    """Whether it has been evaluated on every task."""
    is_link: bool
    stands_for_parent: bool = False
    """Whether it changed only the editor, and has just its parent's trials. It makes a chain no longer."""


@dataclass(frozen=True)
class Chain(Extension):
    @property
    def traits(self) -> Traits:
        return replace(
            self.base.traits, ranks_on_partial_scores=True, scores_further=True, first_stage_gives_score=False
        )

    def staged(self, domain: PreparedDomain) -> PreparedDomain:
        stages, size = list(domain.stages), domain.sizes[domain.selection_split]
        if min(stages[0].tasks or size, size) >= 2 * CHECK_TASKS:
            stages.insert(0, Stage(tasks=CHECK_TASKS))
        return train_up_to_gates(domain.but(stages=stages))

    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        agents = [_node(each, population) for each in candidates]
        tip, links = tip_of(agents)
        is_checking = any(each.status.outcome for each in population.in_flight)
        is_last = not unused and not population.in_flight
        if slots > 0 and not is_checking and links >= (1 if is_last else links_wanted(agents)):
            return [ScoreFurther(tip)]
        return [MakeChild(index, tip) for index in unused]

    def stop(self, agent: Generation, population: Population) -> Stop | None:
        status, parent = agent.status, agent.spec.parent
        if status.stages > 1 or parent is None or not agent.is_by_editor:
            return None
        domains, inherited = population.domains, population.agents[parent].status.rank or 0
        own = score_so_far(domains, status.domains)
        if is_hopeless(own, effective_tasks(domains, status.domains), inherited):
            return Stop("Scored", "its first few tasks put it far behind its parent")
        screen = status.screen
        assert screen
        gain = f"it took the {screen.tasks} tasks that it aimed at from {screen.parent:.2g} to {screen.child:.2g}"
        return Stop("Scored", gain + TOO_FEW_TASKS, inherited)

    def rank(self, domains: Sequence[PreparedDomain], status: GenerationStatus) -> float:
        return score_so_far(domains, status.domains)


def _node(candidate: Candidate, population: Population) -> Node:
    status, parent = population.agents[candidate.index].status, population.agents.get(candidate.parent or 0)
    is_complete = status.phase == "Done" and not has_stage(population.domains, status.stages)
    is_link = not is_complete and status.outcome == "Scored" and bool(parent and status.rank == parent.status.rank)
    stands_for_parent = status.changed_only_editor and bool(parent and status.stages == parent.status.stages)
    return Node(candidate.index, candidate.parent, candidate.score, is_complete, is_link, stands_for_parent)


def links_wanted(agents: Sequence[Node]) -> int:
    """Until some agent has been evaluated on every task, there is no score to build on, so one link is enough."""
    return LINKS if any(each.is_complete for each in agents) else 1


def tip_of(agents: Sequence[Node]) -> tuple[int, int]:
    """The last agent of the longest unscored chain on the best agent, and that chain's length.

    `agents` must list each parent before its children.
    """
    by_index = {each.index: each for each in agents}
    closed = set[int]()  # links of chains whose end has been scored in full
    for each in agents:
        parent = by_index.get(each.parent) if each.is_complete and each.parent is not None else None
        while parent and not parent.is_complete and parent.index not in closed:
            closed.add(parent.index)
            parent = None if parent.parent is None else by_index.get(parent.parent)
    own = [each for each in agents if not (each.stands_for_parent and each.parent in by_index)]
    best = max(own, key=lambda each: (each.is_complete, not each.is_link, each.fitness, each.index))
    links = {best.index: 0}
    for each in agents:
        if (each.is_link or each.stands_for_parent) and each.parent in links and each.index not in closed:
            links[each.index] = links[each.parent] + (not each.stands_for_parent)
    return max(links.items(), key=lambda pair: (pair[1], pair[0]))
