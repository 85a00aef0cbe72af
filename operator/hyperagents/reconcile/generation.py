"""A Generation: its edit, the checks and stages that the policy asks for, and its outcome."""

from collections.abc import Sequence
from functools import partial

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation, GenerationStatus, Outcome, earlier_index
from hyperagents.api.run import PreparedDomain
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import advance
from hyperagents.reconcile.gathering import EvaluationFailed, Finished, Pending, gather
from hyperagents.reconcile.inherited import inherited_agents, with_inherited_files
from hyperagents.reconcile.revisions import with_seeds_files
from hyperagents.reconcile.state import Action, Observed, StartJob, status_change
from hyperagents.reconcile.work import is_being_scored, open_jobs
from hyperagents.records.orders import EDITS_LISTED, NOTES_LISTED, AgentSummary, EditOrder, Order, Tried
from hyperagents.search.policies import next_stage
from hyperagents.search.policy import Check, Policy, Population, Stop
from hyperagents.search.scores import with_own_score
from hyperagents.search.stages import best_on_train, failed_gate, has_stage

# How many agents' full records a meta agent gets.
SHOWN_ANCESTORS, SHOWN_BEST, SHOWN_NEWEST = 4, 2, 2

Next = tuple[GenerationStatus, list[Action]]


def reconcile_generation(generation: Generation, population: Population, observed: Observed) -> list[Action]:
    status, actions = _next_step(generation, population, observed)
    status = with_own_score(status, observed.policy, population.domains)
    if status.outcome and not status.finished_at:
        status = status.but(finished_at=observed.now.replace(microsecond=0))
    return status_change(generation, status) + actions


def correct_scores(observed: Observed) -> list[Action]:
    """Corrects the agents whose rank an earlier release stored as their score."""
    policy, domains = observed.policy, observed.prepared.searched
    agents = observed.inventory.agents_where(_shows_its_rank, policy, domains)
    return [action for each in agents for action in status_change(each, with_own_score(each.status, policy, domains))]


def _shows_its_rank(agent: Generation, policy: Policy, domains: Sequence[PreparedDomain]) -> bool:
    return with_own_score(agent.status, policy, domains).score != agent.status.score


def _done(status: GenerationStatus, outcome: Outcome, message: str) -> Next:
    dropped = status.dropped and f"changes outside editablePaths were dropped: {status.dropped}"
    return status.but(phase="Done", outcome=outcome, message="; ".join(filter(None, (message, dropped)))), []


def _next_step(generation: Generation, population: Population, observed: Observed) -> Next:
    """The result of each step is written to the status before the next step begins."""
    match observed.policy.first_check(generation, population.domains):
        case Check(is_shared=True) if _waits_for_sibling(generation, population, observed):
            return generation.status.but(message="waiting for the parent's trials, which a sibling has begun"), []
        case Check() as check:
            return _run_check(check, generation, observed)
        case Stop(outcome, message):
            return _done(generation.status, outcome, message)
    return _evaluate(generation, population, observed) if generation.status.commit else _edit(generation, observed)


def _waits_for_sibling(child: Generation, population: Population, observed: Observed) -> bool:
    """Whether an earlier child of the same parent is still scoring that parent, and the budget can pay for it."""
    ahead = {
        each.spec.index
        for each in population.in_flight
        if each.spec.parent == child.spec.parent and each.spec.index < child.spec.index and not each.status.commit
        if isinstance(observed.policy.first_check(each, population.domains), Check)
    }
    return bool(ahead and ahead - {job.generation for job in open_jobs(observed) if job.out_of_budget})


def _run_check(check: Check, generation: Generation, observed: Observed) -> Next:
    status = generation.status if generation.status.commit else generation.status.but(phase="Editing")
    wanted = [names.new_evaluation(observed.run, check.name, spec) for spec in check.evaluations]
    match gather(wanted, {}, check.message, observed):
        case Pending(message, to_create):
            return status.but(message=message), to_create
        case EvaluationFailed(outcome, message):
            # A check may score another agent, such as the parent. That agent's failure says nothing about this one.
            is_own = all(spec.generation == generation.spec.index for spec in check.evaluations)
            return _done(status, outcome if is_own else "Unscored", message)
        case Finished(scores, spend):
            return check.record(status, scores).but(spend=status.spend + spend), []


def _edit(generation: Generation, observed: Observed) -> Next:
    status, parent = generation.status.but(revision=observed.prepared.revision), generation.spec.parent
    if parent is None:
        return with_seeds_files(status, observed.prepared).but(phase="Evaluating"), []
    if origin := generation.spec.inherited:
        return with_inherited_files(status, origin, observed).but(phase="Evaluating"), []
    job = names.edit_job(generation, status.edit.attempt)
    step = advance(status.edit, job, observed)
    spend = status.spend - status.edit.spend + step.progress.spend
    status = status.but(phase="Editing", edit=step.progress, spend=spend, message=step.message)
    status = status.but(made_by=_version_that_makes(generation, observed))
    if step.result and (edit := step.result.edit):
        status = status.but(
            commit=edit.commit,
            tree=edit.tree,
            task_files=edit.task_files,
            editor=edit.editor,
            changed_meta_agent=edit.changed_meta_agent,
            dropped=edit.dropped,
            summary=edit.summary,
            left_notes=True if edit.memo and edit.memo.notes else None,
        )
        if edit.outcome:
            return _done(status, edit.outcome, edit.message)
        if edit.task_files and edit.task_files == observed.generations[parent].status.task_files:
            status = status.but(inherits_from=observed.generations[parent].task_agent, screen=None)
        return status.but(phase="Evaluating"), []
    if step.exhausted:
        return _done(status, "Unscored", step.message)
    if not step.start or _is_being_graded_again(parent, observed):
        return status, []
    if observed.run.spec.steering.hints and not generation.spec.added:
        status = status.but(hinted=True)
    return status, [StartJob(job, partial(edit_order, generation.spec.index, parent, observed))]


def _version_that_makes(child: Generation, observed: Observed) -> str | None:
    if child.spec.added:
        return None
    chosen = child.spec.parent or 0 if child.spec.editor_from is None else child.spec.editor_from
    return observed.generations[0 if observed.run.spec.search.meta_agent.is_frozen else chosen].status.editor


def _is_being_graded_again(index: int, observed: Observed) -> bool:
    """An edit waits for its parent's new grades, unless the budget cannot pay for them."""
    return not observed.generations[index].status.outcome and _can_be_paid_for(index, observed)


def _waits_for_parents_trials(child: Generation, population: Population, observed: Observed) -> bool:
    """A child that inherits its trials would pay for those that its parent has yet to finish."""
    if not child.status.changed_only_editor or child.status.phase == "Done" or is_being_scored(child, observed):
        return False
    parent = child.spec.parent or 0
    return any(each.spec.index == parent for each in population.in_flight) and _can_be_paid_for(parent, observed)


def _can_be_paid_for(index: int, observed: Observed) -> bool:
    return not any(job.out_of_budget for job in open_jobs(observed) if job.generation == index)


def _evaluate(generation: Generation, population: Population, observed: Observed) -> Next:
    status = generation.status
    if _waits_for_parents_trials(generation, population, observed):
        return status.but(message="waiting for its parent's trials"), []
    if status.phase != "Done" and (stop := _stop(generation, population, observed)):
        return _finish(generation, stop, population, observed)
    doing = "it is being scored on more tasks" if status.phase == "Done" else f"stage {status.stages + 1}"
    match gather(stage_evaluations(generation, observed), status.domains, doing, observed):
        case Pending(message, to_create):
            return status.but(message=message), to_create
        case EvaluationFailed(_, message) if status.outcome:  # a further batch failed; keep its scores so far
            return status.but(outcome="StoppedEarly", message=message), []
        case EvaluationFailed(outcome, message):
            return _done(status, outcome, message)
        case Finished(scores, spend):
            status = status.but(stages=status.stages + 1, domains=scores, spend=status.spend + spend)
            # An agent that was scored further keeps its outcome and rank until the next pass has loaded its new trials.
            return status.but(phase="Evaluating"), []


def _stop(generation: Generation, population: Population, observed: Observed) -> Stop | None:
    """Why the agent goes through no more stages. None if it goes on."""
    domains, status, number = population.domains, generation.status, generation.status.stages
    if status.outcome == "StoppedEarly":  # a further batch failed
        return Stop("StoppedEarly", status.message)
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
    if check := policy.last_check(generation, stop.outcome, population):
        return _run_check(check, generation, observed)
    rank = policy.rank(population.domains, status) if stop.estimate is None else stop.estimate
    is_editors_edit = status.changed_only_editor and generation.is_child
    inherits = "it changed only the editor, so it has its parent's trials" if is_editors_edit else ""
    return _done(status.but(ranked_by=rank), stop.outcome, "; ".join(filter(None, (inherits, stop.message))))


def stage_evaluations(generation: Generation, observed: Observed) -> list[Evaluation]:
    """The Evaluations of the agent's next stage."""
    specs = next_stage(observed.policy, generation, observed.prepared.searched)
    return [names.new_evaluation(observed.run, names.stage(generation.status.stages), spec) for spec in specs]


def edit_order(index: int, parent: int, observed: Observed) -> Order:
    spec = observed.run.spec
    ancestors, everyone = [each.spec.index for each in observed.ancestry(parent)], sorted(observed.generations.items())
    hidden = observed.quarantined - set(ancestors)
    agents = [AgentSummary.of(each) for n, each in everyone if (each.status.outcome or n == parent) and n not in hidden]
    agents = [agent.without_pasted() for agent in agents]
    shown = set(ancestors[-SHOWN_ANCESTORS:])
    added = {n: each.spec.added_commit for n, each in everyone if each.spec.added and n <= index}
    best = best_on_train(observed.prepared.searched, agents, SHOWN_BEST)
    shown |= {agent.index for agent in best + agents[-SHOWN_NEWEST:]}
    remembered = [each for n, each in everyone if each.is_child and n not in observed.quarantined]
    if not observed.policy.keeps_archive:
        agents, shown, remembered = [agent for agent in agents if agent.index == parent], {parent}, []
    ended = [each for each in remembered if each.status.outcome]
    earlier = [each for each in ended[:-EDITS_LISTED] if each.spec.index == parent] + ended[-EDITS_LISTED:]
    noted = [each for each in remembered if each.status.left_notes][-NOTES_LISTED:]
    child, inherited = observed.generations.get(index), inherited_agents(observed)
    aim = observed.policy.aim(child, observed.prepared.searched) if child else {}
    work = EditOrder(
        index=index,
        parent=parent,
        lineage=observed.lineage(parent),
        editor=None if not child or child.spec.editor_from is None else observed.lineage(child.spec.editor_from),
        iterations_left=max(0, spec.generations + len(added) + len(inherited) - index),
        given=added.get(index),
        earlier_index=earlier_index(observed.ancestry(parent)),
        aim={domain: (tasks.start, tasks.stop) for domain, tasks in aim.items()},
        tried=[Tried.of(each, observed.generations[each.spec.parent or 0]) for each in earlier],
        noted={each.spec.index: job for each in noted if (job := each.status.edit.finished_job)},
        agents=[agent if agent.index in shown else agent.but(commit=None) for agent in agents],
        shown={each: observed.generations[each].status.edit.finished_job for each in sorted(shown)},
    )
    return Order(spec=spec, prepared=observed.prepared, work=work)
