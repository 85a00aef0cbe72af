"""Fills free slots with children, whose parents a rule draws or the archive's own selector chooses in a Job."""

from collections import Counter
from dataclasses import replace
from itertools import count, islice

from hyperagents.api.generation import GenerationSpec
from hyperagents.api.progress import JobProgress, shorten
from hyperagents.api.records import Order, RankedAgent, SelectOrder
from hyperagents.api.run import Selection
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import advance
from hyperagents.reconcile.generation import next_stage
from hyperagents.reconcile.state import Action, Create, Observed, StartJob
from hyperagents.reconcile.work import in_flight
from hyperagents.search import clade
from hyperagents.search.selection import Candidate, draw_parent, generator
from hyperagents.search.stages import has_stage, stage_tasks, tasks_behind

SELECTORS_TRIED = 10
FAILURES_KEPT = 32


def candidates_of(observed: Observed) -> list[Candidate]:
    agents = observed.generations.values()
    begun = Counter(agent.spec.parent for agent in agents if agent.status.outcome != "Unscored")
    failed = Counter(agent.spec.parent for agent in agents if agent.status.outcome in ("NoChange", "Broken"))
    domains, is_frugal = observed.prepared.searched, observed.run.spec.search.is_frugal
    return [
        Candidate(
            index,
            agent.status.score,
            begun[index] - failed[index],
            failed[index],
            agent.spec.parent,
            tasks_behind(domains, agent.status.domains) if is_frugal else 1,
        )
        for index, agent in sorted(observed.generations.items())
        if agent.status.score is not None
    ]


def begin_work(
    slots: int, to_make: int, candidates: list[Candidate], observed: Observed
) -> tuple[Selection, list[Action]]:
    run, type = observed.run, observed.run.spec.search.parent_selection.type
    unused = (index for index in count(1) if index not in observed.generations)
    indexes = list(islice(unused, max(0, min(slots, to_make))))
    if indexes and type == "Agent":
        return _ask_selectors(indexes[0], candidates, observed)
    if type == "Clade":
        return run.status.selection, _clade_steps(slots, indexes, candidates, observed)
    actions: list[Action] = []
    for index in indexes:
        parent = _draw(index, candidates, observed)
        candidates = [
            replace(each, children=each.children + 1) if each.index == parent else each for each in candidates
        ]
        actions.append(_create(index, parent, None, observed))
    return run.status.selection.but(child=None), actions


def _draw(index: int, candidates: list[Candidate], observed: Observed) -> int:
    spec = observed.run.spec
    return draw_parent(candidates, spec.search.parent_selection.type, spec.random_seed, index)


def _clade_steps(slots: int, indexes: list[int], candidates: list[Candidate], observed: Observed) -> list[Action]:
    """Each free slot makes a child, or scores an agent on its next batch."""

    def batch(stage: int) -> int:
        return sum(
            len(stage_tasks(d, stage)[1].positions(d.sizes[d.selection_split]))
            for d in domains
            if stage < len(d.stages)
        )

    spec, domains, agents = observed.run.spec, observed.prepared.searched, observed.generations
    flying, children, actions = in_flight(observed), len(agents) - 1, list[Action]()
    scored = sum(batch(each.status.stages) for each in flying)
    scored += sum(
        a.status.domains[d.name][d.selection_split].scored for a in agents.values() if a.status.stages for d in domains
    )
    open = {
        index
        for index, each in agents.items()
        if each.status.outcome == "Scored" and has_stage(domains, each.status.stages)
    }
    open -= {each.spec.index for each in flying}
    for _ in range(slots):
        if open and not clade.wants_child(scored, children, spec.search.parent_selection.expansion):
            chosen = agents[clade.draw_to_score(candidates, open, generator(spec.random_seed, -scored))]
            open, scored = open - {chosen.spec.index}, scored + batch(chosen.status.stages)
            actions += map(Create, next_stage(chosen, observed))
        elif indexes:
            index, children, scored = indexes.pop(0), children + 1, scored + batch(0)
            parent = clade.draw_parent(candidates, generator(spec.random_seed, index))
            actions.append(_create(index, parent, None, observed))
    return actions


def _create(index: int, parent: int, selector: int | None, observed: Observed) -> Create:
    spec = GenerationSpec(run=observed.run.name, index=index, parent=parent, selector=selector)
    return Create(names.new_generation(observed.run, spec))


def _ask_selectors(index: int, candidates: list[Candidate], observed: Observed) -> tuple[Selection, list[Action]]:
    """One child at a time, so that each choice sees the one before it."""
    selection = observed.run.status.selection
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
        return selection, [_create(index, _draw(index, candidates, observed), None, observed)]
    return selection, [StartJob(job, _order(index, candidates, observed))] if step.start else []


def _order(index: int, candidates: list[Candidate], observed: Observed) -> Order:
    children = {candidate.index: candidate.children for candidate in candidates}
    working = [each for each in reversed(children) if each and each not in observed.run.status.selection.failed]
    agents = [
        RankedAgent(
            index=number,
            parent=agent.spec.parent,
            outcome=agent.status.outcome,
            score=agent.status.score,
            children=children.get(number, 0),
            domains=agent.status.domains,
        )
        for number, agent in sorted(observed.generations.items())
    ]
    selectors = [(each, observed.lineage(each)) for each in [*working[:SELECTORS_TRIED], 0]]
    work = SelectOrder(index=index, agents=agents, selectors=selectors)
    return Order(spec=observed.run.spec, prepared=observed.prepared, work=work)
