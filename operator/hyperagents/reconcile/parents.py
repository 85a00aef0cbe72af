"""Fills free slots with the moves that the run's policy chooses. Asking the archive's selectors takes a Job."""

from dataclasses import replace
from functools import partial
from itertools import islice

from hyperagents.api.generation import GenerationSpec
from hyperagents.api.progress import JobProgress, shorten
from hyperagents.api.run import Selection
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import advance
from hyperagents.reconcile.generation import stage_evaluations
from hyperagents.reconcile.state import Action, Create, Observed, StartJob
from hyperagents.records.orders import Order, RankedAgent, SelectOrder
from hyperagents.search.policies import choose_moves, possible_parents
from hyperagents.search.policy import MakeChild, Population, ScoreFurther

SELECTORS_TRIED = 10
FAILURES_KEPT = 32


def begin_work(slots: int, to_make: int, population: Population, observed: Observed) -> tuple[Selection, list[Action]]:
    indexes = list(islice(filter(None, observed.inventory.unused_indexes()), max(0, min(slots, to_make))))
    if indexes and observed.policy.uses_selectors:  # one child at a time, so that each choice sees the one before it
        return _ask_selectors(indexes[0], population, observed)
    actions: list[Action] = []
    for move in choose_moves(observed.policy, slots, indexes, population):
        match move:
            case MakeChild():
                actions.append(_create(move, None, observed))
            case ScoreFurther(agent):
                actions += map(Create, stage_evaluations(observed.generations[agent], observed))
    return observed.run.status.selection.but(child=None), actions


def _create(move: MakeChild, selector: int | None, observed: Observed) -> Create:
    spec, agents = GenerationSpec(run=observed.run.name, index=move.index, parent=move.parent), observed.generations
    is_borrowed = move.editor is not None and agents[move.editor].status.editor != agents[move.parent].status.editor
    spec = spec.but(selector=selector, editor_from=move.editor if is_borrowed else None)
    return Create(names.new_generation(observed.run, spec))


def _ask_selectors(index: int, population: Population, observed: Observed) -> tuple[Selection, list[Action]]:
    selection = observed.run.status.selection
    if selection.child != index:
        # The Job starts only once the status lists it, because a pass deletes every Job that no status lists.
        return selection.but(child=index, job=JobProgress()), []
    job = names.select_job(observed.run, index, selection.job.attempt)
    step = advance(selection.job, job, observed)
    selection = selection.but(job=step.progress)
    if step.result and (choice := step.result.choice):
        failed = sorted({*selection.failed, *choice.failures})[-FAILURES_KEPT:]
        said = (shorten(f"agent {selector}: {why}") for selector, why in choice.failures.items())
        selection = selection.but(failed=failed, last_failure=next(said, selection.last_failure))
    if step.result or step.exhausted:
        (move,) = choose_moves(observed.policy, 1, [index], population)
        assert isinstance(move, MakeChild)
        if step.result and (choice := step.result.choice) and choice.parent is not None:
            return selection, [_create(replace(move, parent=choice.parent), choice.selector, observed)]
        return selection, [_create(move, None, observed)]
    return selection, [StartJob(job, partial(_order, index, population, observed))] if step.start else []


def _order(index: int, population: Population, observed: Observed) -> Order:
    children = {candidate.index: candidate.children for candidate in possible_parents(observed.policy, population)}
    working = [each for each in reversed(children) if each and each not in observed.run.status.selection.failed]
    agents = [
        RankedAgent(
            index=number,
            parent=agent.spec.parent,
            outcome=agent.status.outcome,
            score=agent.status.rank if number in children else None,
            children=children.get(number, 0),
            domains=agent.status.domains,
        )
        for number, agent in sorted(observed.generations.items())
    ]
    selectors = [(each, observed.lineage(each)) for each in [*working[:SELECTORS_TRIED], 0]]
    work = SelectOrder(index=index, agents=agents, selectors=selectors)
    return Order(spec=observed.run.spec, prepared=observed.prepared, work=work)
