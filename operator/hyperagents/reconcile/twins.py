"""Finds an agent whose trials another can reuse, because no trial can tell the two apart."""

from bisect import bisect_left, bisect_right

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.reconcile.state import Observed


def twin_for(evaluation: Evaluation, observed: Observed) -> Generation | None:
    """One that has finished the same step, the parent before others. Failing that, the first with these files."""
    own, run = observed.generations[evaluation.spec.generation], observed.run.name
    if evaluation.purpose in ("evaluation", "draft") or not (files := files_of(own)):
        return None
    agents = observed.inventory.agents_by(_files_and_index)
    twins = agents[bisect_left(agents, files, key=files_of) : bisect_right(agents, files, key=files_of)]
    if evaluation.round.has_members:  # the results also depend on the members
        twins = [each for each in twins if own.status.changed_only_editor and each.status.members == own.status.members]
    step = evaluation.name.removeprefix(f"{run}-{own.spec.index}-")
    for twin in sorted(twins, key=lambda each: each.spec.index != own.spec.parent):
        theirs = observed.evaluations.get(f"{run}-{twin.spec.index}-{step}")
        if twin is not own and theirs and theirs.status.phase == "Succeeded":
            return twin
    return twins[0] if twins and twins[0] is not own else None


def files_of(agent: Generation) -> str:
    return agent.status.task_files or agent.status.tree or ""


def _files_and_index(agent: Generation) -> tuple[str, int] | None:
    return (files, agent.spec.index) if (files := files_of(agent)) else None
