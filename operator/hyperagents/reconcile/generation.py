"""A Generation: its edit, its screening and stages, its second answerer if the policy has one, and its outcome."""

from collections.abc import Sequence
from functools import partial

from hyperagents.api.evaluation import Evaluation, Window
from hyperagents.api.generation import Generation, GenerationStatus, Outcome
from hyperagents.api.rounds import Answerer
from hyperagents.api.run import PreparedDomain
from hyperagents.reconcile import names, screening
from hyperagents.reconcile.attempts import advance
from hyperagents.reconcile.gathering import EvaluationFailed, Finished, Pending, gather
from hyperagents.reconcile.state import Action, Observed, StartJob, status_change
from hyperagents.reconcile.unfinished import is_being_scored
from hyperagents.reconcile.work import open_jobs
from hyperagents.records.orders import AgentSummary, EditOrder, Order, Tried
from hyperagents.search.policy import Population, Stop, Traits
from hyperagents.search.scores import with_own_score
from hyperagents.search.screening import passes
from hyperagents.search.stages import SEARCH_SPLITS, best_on_train, failed_gate, has_stage, stage_tasks

# How many agents' full records a meta agent gets.
SHOWN_ANCESTORS, SHOWN_BEST, SHOWN_NEWEST = 4, 2, 2
EDITS_TOLD_OF = 20

Next = tuple[GenerationStatus, list[Action]]


def reconcile_generation(generation: Generation, population: Population, observed: Observed) -> list[Action]:
    if screened := _screen(generation, observed):
        status, actions = screened
    elif generation.status.commit:
        status, actions = _evaluate(generation, population, observed)
    else:
        status, actions = _edit(generation, observed)
    status = with_own_score(status, observed.policy.traits, population.domains)
    if status.outcome and not status.finished_at:
        status = status.but(finished_at=observed.now.replace(microsecond=0))
    return status_change(generation, status) + actions


def correct_scores(observed: Observed) -> list[Action]:
    """Of agents for which an earlier release stored their rank as their score."""
    traits, domains = observed.policy.traits, observed.prepared.searched
    agents = observed.inventory.agents_where(_shows_its_rank, traits, domains)
    return [action for each in agents for action in status_change(each, with_own_score(each.status, traits, domains))]


def _shows_its_rank(agent: Generation, traits: Traits, domains: Sequence[PreparedDomain]) -> bool:
    return with_own_score(agent.status, traits, domains).score != agent.status.score


def _done(status: GenerationStatus, outcome: Outcome, message: str) -> Next:
    dropped = status.dropped and f"changes outside editablePaths were dropped: {status.dropped}"
    return status.but(phase="Done", outcome=outcome, message="; ".join(filter(None, (message, dropped)))), []


def _screen(generation: Generation, observed: Observed) -> Next | None:
    """The next step of its screening, if one is due."""
    status, screen = generation.status, generation.status.screen
    if not screening.is_screened(generation, observed):
        return None
    if not screen or screen.parent is None:
        status = status if status.commit else status.but(phase="Editing")
        found = screening.measure_parent(generation, observed)
    elif not status.commit:
        return None
    elif screen.child is None:
        found = screening.measure_child(generation, observed)
    elif passes(screen.parent, screen.child):
        return None
    else:
        aimed = f"on the {screen.tasks} tasks that its edit aimed at"
        return _done(status, "NoGain", f"{aimed} it scores {screen.child:.3g}, and its parent {screen.parent:.3g}")
    match found:
        case Pending(message, to_create):
            return status.but(message=message), to_create
        case EvaluationFailed(outcome, message):
            return _done(status, outcome, message)
        case screening.Measured(measured, spend):
            return status.but(screen=measured, spend=status.spend + spend), []


def _edit(generation: Generation, observed: Observed) -> Next:
    status, parent = generation.status.but(revision=observed.prepared.revision), generation.spec.parent
    if parent is None:
        return status.but(
            phase="Evaluating", commit=observed.prepared.seed_commit, tree=observed.prepared.seed_tree
        ), []
    job = names.edit_job(generation, status.edit.attempt)
    step = advance(status.edit, job, observed)
    spend = status.spend - status.edit.spend + step.progress.spend
    status = status.but(phase="Editing", edit=step.progress, spend=spend, message=step.message)
    if step.result and (edit := step.result.edit):
        status = status.but(
            commit=edit.commit,
            tree=edit.tree,
            changed_meta_agent=edit.changed_meta_agent,
            dropped=edit.dropped,
            summary=edit.summary,
        )
        return _done(status, edit.outcome, edit.message) if edit.outcome else (status.but(phase="Evaluating"), [])
    if step.exhausted:
        return _done(status, "Unscored", step.message)
    if not step.start or _is_being_graded_again(parent, observed):
        return status, []
    if observed.run.spec.steering.hints and not generation.spec.added:
        status = status.but(hinted=True)
    return status, [StartJob(job, partial(edit_order, generation.spec.index, parent, observed))]


def _is_being_graded_again(index: int, observed: Observed) -> bool:
    """Its child's meta agent should see the new results, unless the budget holds those up."""
    if observed.generations[index].status.outcome:
        return False
    return not any(job.out_of_budget for job in open_jobs(observed) if job.generation == index)


def _evaluate(generation: Generation, population: Population, observed: Observed) -> Next:
    """One step at a time, each written to the status before the next."""
    status = generation.status
    if status.phase != "Done" and (stop := _stop(generation, population, observed)):
        return _finish(generation, stop, population, observed)
    match gather(next_stage(generation, observed), status.domains, f"stage {status.stages + 1}", observed):
        case Pending(message, to_create):
            return status.but(message=message), to_create
        case EvaluationFailed(_, message) if status.outcome:  # a further batch was lost, and what it has stands
            return status.but(outcome="StoppedEarly", message=message), []
        case EvaluationFailed(outcome, message):
            return _done(status, outcome, message)
        case Finished(scores, spend):
            status = status.but(stages=status.stages + 1, domains=scores, spend=status.spend + spend)
            # One that was scored further keeps its outcome and its rank, until the next pass has its new trials.
            return status.but(phase="Evaluating"), []


def _stop(generation: Generation, population: Population, observed: Observed) -> Stop | None:
    """Why the stages that it has finished are its last, if they are."""
    domains, status, number = population.domains, generation.status, generation.status.stages
    if not has_stage(domains, number):
        return Stop("Scored")
    if not number:
        return None
    for domain in domains:
        if reason := failed_gate(domain, number - 1, status.domains[domain.name]["train"]):
            return Stop("StoppedEarly", reason)
    return None if is_being_scored(generation, observed) else observed.policy.stop(generation, population)


def _finish(generation: Generation, stop: Stop, population: Population, observed: Observed) -> Next:
    policy, status = observed.policy, generation.status
    if second := policy.traits.second_answerer:
        if status.members is None:
            own = AgentSummary.of(generation.but(status=status.but(outcome=stop.outcome)))
            return status.but(members=policy.members(own, population)), []
        match gather(_all_at_once(generation, second, observed), {}, f"its {second}", observed):
            case Pending(message, to_create):
                return status.but(message=message), to_create
            case EvaluationFailed(outcome, message):
                return _done(status, outcome, message)
            case Finished(scores, spend):
                status = status.with_second_table(scores).but(spend=status.spend + spend)
    rank = policy.score(population.domains, status) if stop.estimate is None else stop.estimate
    return _done(status.but(ranked_by=rank), stop.outcome, stop.message)


def next_stage(generation: Generation, observed: Observed) -> list[Evaluation]:
    run, index, number = observed.run, generation.spec.index, generation.status.stages
    return [
        names.new_evaluation(run, index, d.name, names.stage(number), *tasks, answerer=observed.policy.traits.answerer)
        for d in observed.prepared.searched
        if (tasks := stage_tasks(d, number))[0]
    ]


def _all_at_once(generation: Generation, answerer: Answerer, observed: Observed) -> list[Evaluation]:
    return [
        names.new_evaluation(
            observed.run,
            generation.spec.index,
            domain.name,
            answerer,
            [split for split in SEARCH_SPLITS if domain.sizes[split]],
            Window(count=domain.stages[-1].tasks),
            answerer=answerer,
        )
        for domain in observed.prepared.searched
    ]


def edit_order(index: int, parent: int, observed: Observed) -> Order:
    spec = observed.run.spec
    ancestors, everyone = [each.spec.index for each in observed.ancestry(parent)], sorted(observed.generations.items())
    hidden = observed.quarantined - set(ancestors)
    agents = [AgentSummary.of(each) for n, each in everyone if (each.status.outcome or n == parent) and n not in hidden]
    shown = set(ancestors[-SHOWN_ANCESTORS:])
    added = {n: each.spec.added_commit for n, each in everyone if each.spec.added and n <= index}
    best = best_on_train(observed.prepared.searched, agents, SHOWN_BEST)
    shown |= {agent.index for agent in best + agents[-SHOWN_NEWEST:]}
    if not observed.policy.traits.keeps_archive:
        agents, shown = [agent for agent in agents if agent.index == parent], {parent}
    earlier = [observed.generations[agent.index] for agent in agents[-EDITS_TOLD_OF:] if agent.index]
    screen = own.status.screen if (own := observed.generations.get(index)) else None
    aim = screening.aim(index, screen, observed) if screen else {}
    work = EditOrder(
        index=index,
        parent=parent,
        lineage=observed.lineage(parent),
        iterations_left=max(0, spec.generations + len(added) - index),
        given=added.get(index),
        aim={domain: (tasks.start, tasks.stop) for domain, tasks in aim.items()},
        tried=list(map(_as_tried, earlier)),
        agents=[agent if agent.index in shown else agent.but(commit=None) for agent in agents],
        shown={each: observed.generations[each].status.edit.finished_job for each in sorted(shown)},
    )
    return Order(spec=spec, prepared=observed.prepared, work=work)


def _as_tried(agent: Generation) -> Tried:
    spec, status = agent.spec, agent.status
    return Tried(
        index=spec.index, parent=spec.parent, outcome=status.outcome, summary=status.summary, screen=status.screen
    )
