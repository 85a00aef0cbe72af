"""Chooses the agents and editors that a successor inherits."""

from collections.abc import Iterator

from hyperagents.api.generation import Generation
from hyperagents.api.inheritance import Origin
from hyperagents.records.legacy import LeftAgent
from hyperagents.search.credit import editors_of
from hyperagents.search.editor_turns import CONTENDERS, barred_versions, credit_of, records_of, usable
from hyperagents.search.policies import merit_of
from hyperagents.search.policy import Policy, Population

LEADERS = 4
"""The best agent and three more. Each is scored again, so each costs about as much as a child."""


def left_by(run: str, policy: Policy, population: Population) -> tuple[list[LeftAgent], list[LeftAgent]]:
    """The leading agents, and an agent for each of the best editors. This reads every agent."""
    agents, editors = population.agents, editors_of(population.agents)
    credit, barred = credit_of(editors, len(agents)), barred_versions(editors, population.quarantined)
    records, carriers = records_of(credit), usable(editors, population.quarantined)
    proven = [version for version in carriers if credit[version].children]
    best_first = sorted(proven, key=lambda version: -records[version].gain / records[version].cost)

    def left(agent: Generation) -> LeftAgent:
        is_barred = agent.status.editor in barred
        editors_agent = carriers.get(next(iter(best_first), ""), agents[0]) if is_barred else agent
        earned = credit.get(editors_agent.status.editor or "")
        origin = Origin(run=run, index=agent.spec.index, credit=earned if earned and earned.children else None)
        return LeftAgent(
            origin=origin.but(is_steered=_is_steered(agent, population) or None),
            commit=str(agent.status.commit),
            editor_commit=editors_agent.status.commit if is_barred else None,
        )

    return list(map(left, _leaders(policy, population))), [left(carriers[each]) for each in best_first[:CONTENDERS]]


def _leaders(policy: Policy, population: Population) -> Iterator[Generation]:
    """No two of them are the same to a trial."""
    seen = set[str | int]()
    for agent in reversed(population.inventory.agents_by(merit_of, policy, population.domains, population.quarantined)):
        files = agent.status.task_files or agent.status.tree or agent.spec.index
        if files not in seen and not (seen and agent.status.outcome != "Scored"):
            seen.add(files)
            yield agent
        if len(seen) == LEADERS:
            return


def _is_steered(agent: Generation, population: Population) -> bool:
    while not agent.is_steered and agent.spec.parent is not None:
        agent = population.agents[agent.spec.parent]
    return agent.is_steered
