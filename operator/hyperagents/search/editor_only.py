"""A child whose edit changed only the editor's files. No trial can tell it from its parent.

It goes through just the stages that its parent has been through. Those copy the parent's trials, and call no model.
"""

from collections.abc import Sequence

from hyperagents.api.generation import Generation, Outcome
from hyperagents.api.run import PreparedDomain
from hyperagents.search.policy import Check, Extension, Move, Population, ScoreFurther, Stop
from hyperagents.search.selection import Candidate
from hyperagents.search.stages import has_stage


class EditorOnly(Extension):
    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        """Further trials are run by the agent that made the task agent, and then copied by those that share it."""
        agents, busy = population.agents, {each.spec.index for each in population.in_flight}
        idle = (agents[each.index] for each in candidates if busy.isdisjoint((each.index, each.parent)))
        behind = [each.spec.index for each in idle if self.scores_further and _is_behind_parent(each, population)]
        if behind and slots > 0:
            return [ScoreFurther(index) for index in behind[:slots]]
        moves = (_at_source(move, population) for move in self.base.moves(slots, unused, candidates, population))
        return [move for move in dict.fromkeys(moves) if not (isinstance(move, ScoreFurther) and move.agent in busy)]

    def first_check(self, agent: Generation, domains: Sequence[PreparedDomain]) -> Check | Stop | None:
        return None if agent.status.changed_only_editor else self.base.first_check(agent, domains)

    def stop(self, agent: Generation, population: Population) -> Stop | None:
        if not agent.status.changed_only_editor:
            return self.base.stop(agent, population)
        parent = population.agents[agent.spec.parent or 0].status
        if not parent.outcome or parent.rank is None or agent.status.stages < parent.stages:
            return None
        if agent.status.stages == parent.stages:
            return Stop(parent.outcome, estimate=parent.rank)
        return self.base.stop(agent, population)  # its parent could not be scored further

    def last_check(self, agent: Generation, outcome: Outcome, population: Population) -> Check | None:
        if agent.status.changed_only_editor and agent.status.members is None:
            members = population.agents[agent.spec.parent or 0].status.members
            if members is not None:
                return Check("members", "", [], lambda status, _: status.but(members=members))
        return self.base.last_check(agent, outcome, population)


def _is_behind_parent(agent: Generation, population: Population) -> bool:
    status, parent = agent.status, population.agents[agent.spec.parent or 0].status
    return status.changed_only_editor and status.outcome == "Scored" and status.stages < parent.stages


def _at_source(move: Move, population: Population) -> Move:
    if not isinstance(move, ScoreFurther):
        return move
    source = population.agents[population.agents[move.agent].task_agent]
    can_go_on = source.status.outcome == "Scored" and has_stage(population.domains, source.status.stages)
    return ScoreFurther(source.spec.index) if can_go_on else move
