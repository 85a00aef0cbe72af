"""A successor's inherited agents. No edit makes them: the prepare Job has committed their files."""

from collections.abc import Sequence

from hyperagents.api.generation import Generation, GenerationSpec, GenerationStatus
from hyperagents.api.inheritance import InheritedAgent, Origin
from hyperagents.reconcile import names
from hyperagents.reconcile.state import Observed


def inherited_agents(observed: Observed) -> Sequence[Generation]:
    """Without the seed."""
    return observed.inventory.agents_where(_is_inherited)


def _is_inherited(agent: Generation) -> bool:
    return bool(agent.spec.index and agent.spec.inherited)


def next_to_inherit(observed: Observed) -> Generation | None:
    present = [each.spec.inherited for each in inherited_agents(observed)]
    if not (missing := [each.origin for each in _prepared(observed) if each.origin not in present]):
        return None
    index = next(filter(None, observed.inventory.unused_indexes()))
    spec = GenerationSpec(run=observed.run.name, index=index, parent=0, inherited=missing[0])
    return names.new_generation(observed.run, spec)


def with_inherited_files(status: GenerationStatus, origin: Origin, observed: Observed) -> GenerationStatus:
    agent = next(each for each in _prepared(observed) if each.origin == origin)
    status = status.but(commit=agent.commit, tree=agent.tree, task_files=agent.task_files, editor=agent.editor)
    return status.but(inherits_from=0 if origin.is_editor_only else None)


def _prepared(observed: Observed) -> Sequence[InheritedAgent]:
    return observed.prepared.inheritance.agents if observed.prepared.inheritance else ()
