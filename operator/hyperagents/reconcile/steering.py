"""Steering: the record of a person's actions, the children that they add, and the verdict's cautions about them."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import filterfalse, takewhile

from hyperagents.api.generation import Generation, GenerationSpec
from hyperagents.api.run import EvolutionRun, RunStatus
from hyperagents.api.spec import RunSpec
from hyperagents.api.steering import Act, Change, InForce
from hyperagents.reconcile import names
from hyperagents.reconcile.state import Observed

MOST_ACTS = 200


def with_acts(status: RunStatus, spec: RunSpec, now: datetime) -> RunStatus:
    """Records what has changed in the spec's steering since the status was last written."""
    if (before := InForce.model_validate_json(status.steering_seen or "{}")) == spec.in_force:
        return status
    acts = [_as_act(change, now.replace(microsecond=0)) for change in before.changes_to(spec.in_force)]
    # Only the first reveal counts, since the test tasks never change. It is recorded before the actions that arrive
    # with it, because those may have come after it.
    was_revealed = before.steering.looks or any(map(_is_look, status.steered))
    reveals = [] if was_revealed else list(filter(_is_look, acts))
    looks = status.looks.but(count=status.looks.count + len(reveals))
    return status.but(
        steered=_newest([*status.steered, *reveals, *filterfalse(_is_look, acts)]),
        quarantined=sorted(spec.steering.quarantine),
        steering_seen=spec.in_force.encode().decode(),
        looks=looks,
        verdict=status.verdict and status.verdict.but(test_looks=looks.count),
    )


def _is_look(act: Act) -> bool:
    return act.kind == "Look"


def _newest(acts: list[Act]) -> list[Act]:
    """Drops the oldest actions, but never the reveal of the test split: a verdict checks what came after it."""
    kept = list(filter(_is_look, acts[:-MOST_ACTS]))[:1]
    return kept + acts[len(kept) - MOST_ACTS :]


def hints_ever_given(run: EvolutionRun) -> list[str]:
    recorded = (act.text for act in run.status.steered if act.kind in ("Hint", "Unhint"))
    return list(dict.fromkeys([*recorded, *run.spec.steering.hints]))


def _as_act(change: Change, at: datetime) -> Act:
    if change.addition:
        return Act(at=at, kind="Add", text=change.addition.name, agent=change.addition.parent)
    if change.kind == "Patience":
        return Act(at=at, kind="Patience", text=str(change.number or "none"))
    return Act(at=at, kind=change.kind, text=change.hint or "", agent=None if change.kind == "Look" else change.number)


def added_children(observed: Observed) -> Sequence[Generation]:
    return observed.inventory.agents_where(_is_added)


def _is_added(agent: Generation) -> bool:
    return agent.spec.added is not None


def next_addition(observed: Observed) -> Generation | None:
    """The first edit in `steering.add` that is not a child yet, and whose parent has finished."""
    made = {each.spec.added_commit for each in added_children(observed)}
    commits = {each.name: each.commit for each in observed.prepared.additions or ()}
    for addition in observed.run.spec.steering.add:
        if addition.name in commits and commits[addition.name] not in made and _has_files(observed, addition.parent):
            index = next(filter(None, observed.inventory.unused_indexes()))
            spec = GenerationSpec(run=observed.run.name, index=index, parent=addition.parent)
            return names.new_generation(
                observed.run, spec.but(added=addition.name, added_commit=commits[addition.name])
            )
    return None


def steering_notices(observed: Observed) -> Iterator[str]:
    steering = observed.run.spec.steering
    for index in (each for each in steering.quarantine if each not in observed.generations):
        yield f"spec.steering.quarantine: there is no agent {index} yet"
    for addition in (each for each in steering.add if each.parent and not _has_files(observed, each.parent)):
        yield f"spec.steering.add: {addition.name} waits for its parent {addition.parent}, which has no commit"


def _has_files(observed: Observed, index: int) -> bool:
    parent = observed.generations.get(index)
    return bool(parent and parent.status.commit and parent.status.outcome)


def judged_children(observed: Observed) -> Sequence[Generation]:
    """The children that have an outcome other than Unscored, sorted by index. Editor-only edits are left out."""
    return observed.inventory.agents_by(_index_if_judged)


def _index_if_judged(agent: Generation) -> int | None:
    is_judged = agent.status.outcome not in (None, "Unscored") and not agent.status.changed_only_editor
    return agent.spec.index if agent.is_child and is_judged else None


def is_out_of_patience(best: int, observed: Observed) -> bool:
    patience, judged = observed.run.spec.search.patience, judged_children(observed)
    last_gain = observed.generations[best].task_agent if best in observed.generations else best
    return patience is not None and len(judged) >= patience and judged[-patience].spec.index > last_gain


def is_steered(observed: Observed, best: int) -> bool:
    return any(each.is_steered for each in observed.ancestry(best))


def steering_cautions(observed: Observed, best: int) -> list[str]:
    """The ways in which a person influenced this agent, or the choice of it as the best."""
    line, said = observed.ancestry(best), []
    if added := [f"{each.spec.index} ({each.spec.added})" for each in line if each.spec.added]:
        said.append(f"a person edited agent {best}'s lineage by hand, in agent {', '.join(added[-8:])}")
    if hinted := [str(each.spec.index) for each in line if each.status.hinted]:
        said.append(f"a person gave hints to agent {best}'s lineage, in the making of agent {', '.join(hinted[-8:])}")
    if origins := [each.spec.inherited for each in line[1:] if each.spec.inherited and each.is_steered]:
        said.append(f"a person's edit or hint went into {origins[0].in_words}, which agent {best} comes from")
    if late := [str(each.spec.index) for each in line if _follows_reveal(each, observed)]:
        said.append(
            f"a person's edit or hint went into agent {', '.join(late[-8:])} after the test split was revealed, "
            "so the test may flatter it"
        )
    if quarantined := observed.quarantined:
        said.append(f"a person quarantined {len(quarantined):,} of the agents, and so had a say in which is the best")
    return said


def _follows_reveal(agent: Generation, observed: Observed) -> bool:
    """Whether the agent got a person's edit or hint after the test split was revealed."""
    acts, spec, ended = observed.run.status.steered, agent.spec, agent.status.finished_at or observed.now
    later = acts[len(list(takewhile(lambda act: not _is_look(act), acts))) :]
    given = [act for act in later if act.at <= ended]
    if not spec.added:
        return bool(agent.status.hinted) and any(act.kind == "Hint" for act in given)
    # Changing the files of an addition makes another child under the same name, and records no action.
    namesakes = [each.spec.index for each in added_children(observed) if each.spec.added == spec.added]
    return any((act.kind, act.text) == ("Add", spec.added) or spec.index > min(namesakes) for act in given)
