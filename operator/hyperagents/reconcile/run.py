"""An EvolutionRun: prepare, score the seed, keep children in flight, reach the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from hyperagents.api.generation import Generation, GenerationSpec, Outcome
from hyperagents.api.progress import Problem, Reason
from hyperagents.api.run import RunPhase, RunStatus
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import advance, current_problem
from hyperagents.reconcile.conditions import in_phase, stalled, with_condition
from hyperagents.reconcile.inherited import inherited_agents, next_to_inherit
from hyperagents.reconcile.looks import count_looks
from hyperagents.reconcile.parents import begin_work
from hyperagents.reconcile.revisions import FIXED_IN_SOURCES, READ_AGAIN_AFTER, preparing_again, with_prepared
from hyperagents.reconcile.state import (
    DEADLINE_REACHED,
    Action,
    Create,
    DeleteJob,
    Observed,
    SetGateway,
    StartJob,
    Wait,
    status_change,
)
from hyperagents.reconcile.steering import (
    added_children,
    is_out_of_patience,
    judged_children,
    next_addition,
    steering_notices,
    with_acts,
)
from hyperagents.reconcile.verdict import reach_verdict, still_stands
from hyperagents.reconcile.verdict_plan import VerdictPlan
from hyperagents.reconcile.work import OpenJob, is_indispensable, open_jobs
from hyperagents.records.orders import Order, PrepareOrder
from hyperagents.search.best import describe, with_best
from hyperagents.search.policy import Population

# How many attempts in a row may fail before the run is Stalled. A child gets more, since other children can go on.
ATTEMPTS_BEFORE_STALL, CHILD_ATTEMPTS_BEFORE_STALL = 2, 8
UNPRODUCTIVE_CHILDREN = 5


@dataclass(frozen=True)
class _Decision:
    status: RunStatus
    phase: RunPhase
    reason: str
    message: str
    awaited: Sequence[OpenJob] = ()
    """The Jobs whose problems show in the run's status."""
    actions: Sequence[Action] = field(default_factory=list)


def reconcile_run(observed: Observed, population: Population | None) -> list[Action]:
    """There is no population while the run is being prepared."""
    run, work = observed.run, open_jobs(observed)
    status = run.status.but(observed_generation=run.metadata.generation, spend=observed.spend)
    decision = _search(status, work, population, observed) if population else _prepare(status, work, observed)
    status = with_acts(_with_phase(decision, observed), run.spec, observed.now)
    status = status.but(notices=_notices(status, observed))

    wanted = set() if run.spec.suspend else {each.name for each in work}
    # An edit may be the fix for a Job that cannot start, so such a Job is made again.
    stuck = {name: job for name, job in observed.jobs.items() if job.waiting and not job.running_since}
    wanted -= {name for name, job in stuck.items() if job.run_generation != run.metadata.generation}
    busy = status.phase in ("Pending", "Running") or any(not each.out_of_budget for each in work)
    # A finished Job stays open work until a status has its result. The pass after that deletes it.
    return [
        *(() if run.spec.suspend else decision.actions),
        *status_change(run, status),
        *(DeleteJob(name) for name in observed.jobs if name not in wanted),
        SetGateway(running=busy and not run.spec.suspend),
    ]


def reconcile_without_search(observed: Observed) -> list[Action]:
    """For a prepared run that has no work but its users' Evaluations."""
    status = _with_phase(_Decision(observed.run.status, "Running", "Scoring", "scoring"), observed)
    status = status.but(spend=observed.spend, notices=list(observed.notices.said.values()))
    wanted = {each.name for each in open_jobs(observed)}
    return [*status_change(observed.run, status), *(DeleteJob(name) for name in observed.jobs if name not in wanted)]


def _prepare(status: RunStatus, work: list[OpenJob], observed: Observed) -> _Decision:
    run, before = observed.run, status.prepared
    phase: RunPhase = "Running" if before else "Pending"
    doing = "reading the sources again" if before else "fetching the agent and the data, and trying the models"
    # While the sources are read again, the status keeps showing the problems of the other Jobs.
    others = [each for each in work if each.purpose in ("search", "verdict") and not each.out_of_budget]
    if status.prepare.finished_job:  # that Job prepared an earlier spec
        return _Decision(preparing_again(status), phase, "Preparing", doing, others)
    job = names.prepare_job(run, status.prepare.attempt)
    step = advance(status.prepare, job, observed)
    status = status.but(prepare=step.progress)
    if step.result and (prepared := step.result.prepared):
        status = with_prepared(status, prepared, observed)
        others = [] if before and before.revision != prepared.revision else others
    own = OpenJob(job, None, None, step.progress, current_problem(step.progress, run))
    actions = [StartJob(job, partial(Order, spec=run.spec, prepared=before, work=PrepareOrder()))] if step.start else []
    return _Decision(status, phase, "Preparing", doing, [own, *others], actions)


def _notices(status: RunStatus, observed: Observed) -> list[str]:
    if not (prepared := status.prepared):
        return list(observed.notices.said.values())
    regraded = [
        f"the grader of {domain.name} changed (version {domain.grading + 1}), so every stored answer is graded again"
        for domain in prepared.domains
        if domain.grading
    ]
    checked = [check.message for check in prepared.judges if check.result != "Unchecked"]
    notices = [*regraded, *checked, *prepared.notices, *steering_notices(observed), *observed.notices.said.values()]
    if observed.run.spec.ttl_seconds_after_finished is not None and (keeper := observed.run.metadata.keeper):
        notices.append(
            f"the run is kept after its ttlSecondsAfterFinished, since {keeper} would make it again and it would spend "
            "its budget again; remove it from its source instead"
        )
    return notices


def _search(status: RunStatus, work: list[OpenJob], population: Population, observed: Observed) -> _Decision:
    run, seed = observed.run, observed.generations.get(0)
    may_be_fixed = any(each.problem and each.problem.reason in FIXED_IN_SOURCES for each in work)
    if may_be_fixed and (not status.prepared_at or observed.now - status.prepared_at > READ_AGAIN_AFTER):
        status = preparing_again(status)
    inherited, outcomes = inherited_agents(observed), observed.inventory.count_agents(_outcome_of_child)
    children = len(observed.generations) - bool(seed) - len(inherited)
    status = with_best(status, observed.policy, population).but(
        children=max(status.children, children),
        inherited=max(status.inherited or 0, len(inherited)) or None,
        finished=sum(outcomes.values()),
        outcomes=outcomes,
        looks=count_looks(observed),
    )
    status = _with_unproductive(status, observed)
    searching = [each for each in work if each.purpose == "search"]
    if seed and seed.status.outcome == "Broken":
        return _Decision(status, "Failed", "SeedBroken", seed.status.message)
    if not seed or not (best := status.best):
        first = [] if seed else [Create(names.new_generation(run, GenerationSpec(run=run.name, index=0)))]
        return _Decision(status, "Running", "ScoringSeed", "scoring the seed", searching, first)

    # A child that the budget cannot pay for is paused, and resumes if the budget is raised.
    affordable = [each for each in searching if not each.out_of_budget]
    held = {each.generation for each in searching} - {each.generation for each in affordable}
    in_flight = {each.spec.index for each in population.in_flight}
    is_out_of_budget = len(affordable) < len(searching) or _search_budget_is_spent(observed)
    wanted = run.spec.generations + len(added_children(observed))
    patience_ended = is_out_of_patience(best.generation, observed)
    must_stop = is_out_of_budget or patience_ended
    slots, to_make = (0, 0) if must_stop else (run.spec.parallelism - len(in_flight), wanted - children)
    heir = next_to_inherit(observed)
    # Children wait for the inherited agents, since one of those may be the parent to choose.
    if (heir or any(not each.status.outcome for each in inherited)) and not (must_stop or observed.is_past_deadline):
        first = [Create(heir)] if heir and slots > 0 else []
        return _Decision(status, "Running", "Searching", "scoring the inherited agents", affordable, first)
    addition = next_addition(observed)
    if addition and not observed.is_past_deadline:  # alone in its pass, since it takes the next index
        return _Decision(
            status, "Running", "Searching", f"adding {addition.spec.added}", affordable, [Create(addition)]
        )
    choosing, actions = begin_work(slots, to_make, population, observed)
    is_done = to_make <= 0 and in_flight <= held and not actions and not addition
    if observed.is_past_deadline and not is_done:
        return _conclude(status, best.generation, DEADLINE_REACHED, work, observed)
    status = status.but(selection=choosing)
    if is_done:
        is_complete = status.finished >= wanted and not heir and all(each.status.outcome for each in inherited)
        ending = "GenerationsDone" if is_complete else "PatienceEnded" if patience_ended else "BudgetSpent"
        return _conclude(status, best.generation, ending, work, observed)
    message = f"{status.finished} of {wanted} children finished, {len(in_flight)} in flight"
    return _Decision(status, "Running", "Searching", message, affordable, actions)


def _outcome_of_child(agent: Generation) -> Outcome | None:
    return agent.status.outcome if agent.is_child else None


def _with_unproductive(status: RunStatus, observed: Observed) -> RunStatus:
    """Warns when the newest children were all unchanged or broken, since each of them cost an edit."""
    ended = {child.spec.index: child for child in judged_children(observed)[-UNPRODUCTIVE_CHILDREN:]}
    last = list(ended)
    if len(last) < UNPRODUCTIVE_CHILDREN or any(ended[i].status.outcome not in ("NoChange", "Broken") for i in last):
        return with_condition(status, observed.now, "Unproductive", False, "ChildrenAreScored", "")
    message = (
        f"children {', '.join(map(str, last))} were all NoChange or Broken. Their transcripts say why: run "
        f"`hyperagents logs RUN {last[-1]}`, or read jobs/{ended[last[-1]].status.edit.finished_job}/transcript.md "
        "in the archive"
    )
    return with_condition(status, observed.now, "Unproductive", True, "NoUsableChildren", message)


def _search_budget_is_spent(observed: Observed) -> bool:
    budget, spend = observed.run.spec.budget, observed.spend
    share = 1 - budget.verdict_share
    return any(
        limit and used >= limit * share for used, limit in ((spend.usd, budget.usd), (spend.tokens, budget.tokens))
    )


def _conclude(status: RunStatus, best: int, ending: str, work: list[OpenJob], observed: Observed) -> _Decision:
    verdict = status.verdict
    if not verdict or not still_stands(verdict, best, status.finished, observed):
        if not observed.run.spec.suspend:
            status = status.but(looks=count_looks(observed, best, status.finished))
        verdict_plan = VerdictPlan(observed, best)
        if not (verdict := reach_verdict(verdict_plan, status.finished, status.looks.count)):
            doing, wanted = verdict_plan.next_step()
            found = filter(None, (observed.evaluations.get(each.name) for each in wanted))
            present = {evaluation.name for evaluation in found if observed.owns(evaluation)}
            awaited = [each for each in work if each.evaluation in {evaluation.name for evaluation in wanted}]
            # The verdict does not wait for a control that the budget cannot pay for.
            awaited = [each for each in awaited if not (each.purpose == "control" and each.out_of_budget)]
            actions = [Create(evaluation) for evaluation in wanted if evaluation.name not in present]
            return _Decision(status, "Running", "Testing", doing, awaited, actions)
    message = describe(verdict)
    if ending == "PatienceEnded":
        message += f". The search ended after {status.finished} children, since its patience ran out"
    if ending == DEADLINE_REACHED:
        message += f". The deadline ended the search after {status.finished} children; raise it to go on"
    if ending == "BudgetSpent":
        message += f". The budget ended the search after {status.finished} children; raise it to go on"
    return _Decision(status.but(verdict=verdict), "Succeeded", ending, message)


def _with_phase(decision: _Decision, observed: Observed) -> RunStatus:
    status, now = decision.status, observed.now
    if status.verdict:
        status = status.but(verdict=status.verdict.but(test_looks=status.looks.count))
    if decision.phase in ("Succeeded", "Failed"):
        return in_phase(status, now, decision.phase, decision.reason, decision.message)
    if observed.run.spec.suspend:
        return in_phase(status, now, "Suspended", "Suspended", "set spec.suspend to false to go on")
    if problem := observed.refusal or next(filter(None, map(needs_a_person, decision.awaited)), None):
        return stalled(status, now, problem, observed.failure or observed.gateway.waiting)
    waits = [observed.failure, observed.gateway.waiting]
    waits += [job.waiting for each in decision.awaited if (job := observed.jobs.get(each.name))]
    waits += [Wait(each.problem.reason.value, each.problem.message) for each in decision.awaited if each.problem]
    waits += [Wait(Reason.PROVIDER_UNAVAILABLE.value, said) for said in observed.notices.waiting.values()]
    waits.append(observed.slowed)
    return in_phase(status, now, decision.phase, decision.reason, decision.message, next(filter(None, waits), None))


def needs_a_person(job: OpenJob) -> Problem | None:
    if not (problem := job.problem) or not problem.reason.is_transient:
        return problem
    indispensable = is_indispensable(job.purpose, job.generation)
    if problem.reason is Reason.DISRUPTED:
        return None
    if problem.reason is Reason.INTERRUPTED:  # other work ends as Unscored after enough failures
        return problem if indispensable and job.progress.failures >= ATTEMPTS_BEFORE_STALL else None
    limit = ATTEMPTS_BEFORE_STALL if indispensable else CHILD_ATTEMPTS_BEFORE_STALL
    return problem if job.progress.setbacks >= limit else None
