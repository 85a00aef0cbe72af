"""Fills free slots with the moves that the run's policy chooses. Asking the archive's selectors takes a Job."""

from itertools import count, islice

from hyperagents.api.generation import GenerationSpec
from hyperagents.api.progress import JobProgress, shorten
from hyperagents.api.records import Order, RankedAgent, SelectOrder
from hyperagents.api.run import Selection
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import advance
from hyperagents.reconcile.generation import next_stage
from hyperagents.reconcile.state import Action, Create, Observed, StartJob
from hyperagents.search.policy import MakeChild, Population, ScoreFurther
from hyperagents.search.selection import Candidate

SELECTORS_TRIED = 10
FAILURES_KEPT = 32


def begin_work(
    slots: int, to_make: int, candidates: list[Candidate], population: Population, observed: Observed
) -> tuple[Selection, list[Action]]:
    unused = (index for index in count(1) if index not in observed.generations)
    indexes = list(islice(unused, max(0, min(slots, to_make))))
    actions: list[Action] = []
    for move in observed.policy.moves(slots, indexes, candidates, population):
        match move:
            case MakeChild(ask_selectors=True):
                return _ask_selectors(move, candidates, observed)
            case MakeChild(index, parent):
                actions.append(_create(index, parent, None, observed))
            case ScoreFurther(agent):
                actions += map(Create, next_stage(observed.generations[agent], observed))
    return observed.run.status.selection.but(child=None), actions


def _create(index: int, parent: int, selector: int | None, observed: Observed) -> Create:
    spec = GenerationSpec(run=observed.run.name, index=index, parent=parent, selector=selector)
    return Create(names.new_generation(observed.run, spec))


def _ask_selectors(move: MakeChild, candidates: list[Candidate], observed: Observed) -> tuple[Selection, list[Action]]:
    selection, index = observed.run.status.selection, move.index
    if selection.child != index:
        # Its Job starts only once the status lists it, or it would be swept away as a stray.
        return selection.but(child=index, job=JobProgress()), []
    job = names.select_job(observed.run, index, selection.job.attempt)
    step = advance(selection.job, job, observed)
    selection = selection.but(job=step.progress)
    if step.result and (choice := step.result.choice):
        failed = sorted({*selection.failed, *choice.failures})[-FAILURES_KEPT:]
        said = (shorten(f"agent {selector}: {why}") for selector, why in choice.failures.items())
        selection = selection.but(failed=failed, last_failure=next(said, selection.last_failure))
        if choice.parent is not None:
            return selection, [_create(index, choice.parent, choice.selector, observed)]
    if step.result or step.exhausted:
        return selection, [_create(index, move.parent, None, observed)]
    return selection, [StartJob(job, _order(index, candidates, observed))] if step.start else []


def _order(index: int, candidates: list[Candidate], observed: Observed) -> Order:
    children = {candidate.index: candidate.children for candidate in candidates}
    working = [each for each in reversed(children) if each and each not in observed.run.status.selection.failed]
    agents = [
        RankedAgent(
            index=number,
            parent=agent.spec.parent,
            outcome=agent.status.outcome,
            score=agent.status.score if number in children else None,
            children=children.get(number, 0),
            domains=agent.status.domains,
        )
        for number, agent in sorted(observed.generations.items())
    ]
    selectors = [(each, observed.lineage(each)) for each in [*working[:SELECTORS_TRIED], 0]]
    work = SelectOrder(index=index, agents=agents, selectors=selectors)
    return Order(spec=observed.run.spec, prepared=observed.prepared, work=work)
