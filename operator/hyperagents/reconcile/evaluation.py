"""An Evaluation: a Job for each shard of its tasks, and the sum of their results."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

from hyperagents.api.base import Split
from hyperagents.api.errors import did_you_mean
from hyperagents.api.evaluation import Evaluation, EvaluationStatus, Quoted, SplitScore
from hyperagents.api.judges import SECOND_JUDGE
from hyperagents.api.progress import JobProgress
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import advance
from hyperagents.reconcile.looks import is_users_look, look_of
from hyperagents.reconcile.new_child import make_child, why_no_child
from hyperagents.reconcile.state import Action, Observed, StartJob, status_change
from hyperagents.reconcile.steering import hints_ever_given
from hyperagents.reconcile.twins import files_of, twin_for
from hyperagents.reconcile.work import is_indispensable
from hyperagents.records.orders import AgentSummary, EvaluateOrder, Member, Order
from hyperagents.search.policies import why_cannot_answer
from hyperagents.search.stages import shards

# A draft's editor is waiting, and can ask again, so its Jobs are soon given up.
DRAFT_ATTEMPTS = 2
Part = dict[Split, Sequence[int]]
"""Tasks by their positions, in order."""


def reconcile_evaluation(evaluation: Evaluation, observed: Observed) -> list[Action]:
    if observed.run.status.phase == "Failed" and evaluation.status.shards:
        return []  # it resumes if the seed is fixed
    if obstacle := _obstacle(evaluation, observed):
        return status_change(evaluation, evaluation.status.afresh(message=obstacle))
    if evaluation.spec.child and not evaluation.status.child:
        return make_child(evaluation, observed)
    spec, status, positions = evaluation.spec, evaluation.status, _positions(evaluation, observed)
    parts, listed = _parts(evaluation, positions, observed)
    splits = {split: SplitScore(total=len(tasks)) for split, tasks in positions.items()}
    # A draft is Pending while none of its Jobs runs, so that its edit can tell how long it has been kept waiting.
    running = status.afresh(
        phase="Pending" if spec.draft else "Running", splits=splits, revision=observed.prepared.revision
    )
    if not 0 < len(status.shards) <= len(parts):
        # Jobs start only once the status lists them, because a pass deletes every Job that no status lists.
        return status_change(evaluation, running.but(shards=[JobProgress()] * listed))
    if is_users_look(evaluation, observed) and look_of(evaluation) not in observed.run.status.looks.counted:
        return []

    actions: list[Action] = []
    steps, has_running_job = [], False
    for number, (part, progress) in enumerate(zip(parts, status.shards, strict=False)):
        job = names.shard_job(evaluation, number, progress.attempt)
        step = advance(progress, job, observed)
        steps.append(step)
        if (state := observed.jobs.get(job)) and state.running_since and not state.ended:
            running, has_running_job = running.but(phase="Running"), True
        if step.start:
            actions.append(StartJob(job, partial(_order, evaluation, part, observed)))
        if step.result and (shard := step.result.shard):
            for split, scores in shard.scores.items():
                invalid, usage = shard.invalid[split], shard.usage.get(split)
                own = SplitScore(score=fmean(scores), scored=len(scores), invalid=invalid, usage=usage)
                failed = sum(score < 1 for score in scores) if spec.screens else None
                splits[split] += own.but(pasted=(shard.pasted_scores or {}).get(split), failed=failed)
            running = running.but(pasted=running.pasted or shard.pasted)
            if shard.quoted:
                running = running.but(quoted=shard.quoted + (running.quoted or Quoted()))

    status = running.but(
        message=next((step.message for step in steps if step.message), ""),
        splits=splits,
        shards=[step.progress for step in steps] + [JobProgress()] * (listed - len(steps)),
    )
    if broken := next((step.result.broken for step in steps if step.result and step.result.broken), None):
        return status_change(evaluation, status.but(phase="Unscored", broken=True, message=broken))
    if len(steps) == len(parts) and all(step.result for step in steps):
        return status_change(evaluation, status.but(phase="Succeeded"))
    if spec.draft and any(_stops_a_draft(step.progress) for step in steps):  # the trials under way are paid for
        return status_change(evaluation, status if has_running_job else status.but(phase="Unscored"))
    if any(step.exhausted for step in steps) and not is_indispensable(evaluation.purpose, spec.on_behalf_of):
        return status_change(evaluation, status.but(phase="Unscored"))
    return status_change(evaluation, status) + actions


def _stops_a_draft(progress: JobProgress) -> bool:
    problem = progress.problem
    return problem is not None and (not problem.reason.is_transient or progress.setbacks >= DRAFT_ATTEMPTS)


def _parts(evaluation: Evaluation, positions: Part, observed: Observed) -> tuple[list[Part], int]:
    """Each Job's tasks, and how many of the Jobs the status should list so far."""
    spec, domain = observed.run.spec, observed.prepared.domain(evaluation.spec.domain)
    asked = spec.domain(domain.name)
    parts: list[Part]
    if not domain.containers:  # these are split by number, since a draft's tasks need not be neighbours
        numbered = shards({split: range(len(tasks)) for split, tasks in positions.items()}, asked.tasks_per_job)
        parts = [{split: positions[split][n.start : n.stop] for split, n in part.items()} for part in numbered]
        return parts, len(parts)
    # Each listed Job costs an archive read in every pass, so Jobs are listed only when they can soon start.
    parts = [{split: range(each, each + 1)} for split, tasks in positions.items() for each in tasks]
    finished = sum(bool(shard.finished_job) for shard in evaluation.status.shards)
    if spec.preflight == "Strict" and not finished and _is_seeds_first_stage(evaluation, observed):
        return parts, 1  # if the first task shows that the seed must be fixed, no others have been paid for
    return parts, min(len(parts), finished + (asked.concurrency or max(spec.max_jobs or 0, domain.concurrency)))


def _is_seeds_first_stage(evaluation: Evaluation, observed: Observed) -> bool:
    spec = evaluation.spec
    is_stage = evaluation.purpose == "search" and evaluation.round == observed.policy.staged_round
    return is_stage and spec.generation == 0 and not (spec.tasks and spec.tasks.offset)


def reconcile_without_run(evaluation: Evaluation) -> list[Action]:
    message = f"spec.run: there is no EvolutionRun {evaluation.spec.run!r} in this namespace; apply it first"
    return status_change(evaluation, EvaluationStatus(message=message))


def _obstacle(evaluation: Evaluation, observed: Observed) -> str | None:
    spec, status = evaluation.spec, observed.run.status
    if not status.prepared or status.phase == "Failed":
        return f"the run is {status.phase}: {status.message}"
    if spec.draft and evaluation.purpose != "draft":
        return "spec.draft: only the operator scores drafts; remove the field"
    if spec.model == SECOND_JUDGE:
        return f"spec.model: only the verdict may use {SECOND_JUDGE}; name another model"
    if spec.domain not in (domains := [domain.name for domain in status.prepared.domains]):
        return f"spec.domain: the run has no domain {spec.domain!r}; {did_you_mean(spec.domain, domains)}"
    agent = observed.generations.get(spec.generation)
    if not agent or not agent.status.commit:
        return f"spec.generation: agent {spec.generation} is not in the archive; name one that has a commit"
    if why := why_cannot_answer(observed.policy, agent, evaluation) or why_no_child(evaluation, observed):
        return why
    if empty := [split for split, tasks in _positions(evaluation, observed).items() if not tasks]:
        size = status.prepared.domain(spec.domain).sizes[empty[0]]
        return f"spec.splits: {empty[0]} has {size} tasks and none is chosen; leave it out, or lower spec.tasks.offset"
    return None


def _positions(evaluation: Evaluation, observed: Observed) -> Part:
    if draft := evaluation.spec.draft:
        return {"train": draft.positions}
    sizes = observed.prepared.domain(evaluation.spec.domain).sizes
    return {split: evaluation.positions(split, sizes[split]) for split in evaluation.spec.splits}


def _order(evaluation: Evaluation, part: Part, observed: Observed) -> Order:
    spec, own = evaluation.spec, observed.generations[evaluation.spec.generation]
    purpose, round = evaluation.purpose, evaluation.round
    is_own, draft = purpose not in ("evaluation", "draft"), spec.draft
    members = (own.status.members or []) if round.has_members else []
    twin = twin_for(evaluation, observed)
    work = EvaluateOrder(
        agent=draft.child if draft else spec.generation,
        lineage=observed.lineage(spec.generation) + ([draft.commit] if draft else []),
        domain=spec.domain,
        positions={split: (tasks[0], tasks[-1] + 1) for split, tasks in part.items()},
        only=list(part["train"]) if draft else None,
        round=round.name,
        purpose=purpose,
        # A run's own round also has the trials of earlier stages.
        totals={
            split: tasks[-1] + 1 if is_own else len(tasks) for split, tasks in _positions(evaluation, observed).items()
        },
        twin=twin.status.commit if twin else None,
        files=(files_of(own) or None) if purpose == "search" else None,
        answerer=round.answerer,
        repeats=spec.repeats or 1,
        model=spec.model,
        data=spec.data,
        control=spec.control,
        hints=(hints_ever_given(observed.run) or None) if purpose == "verdict" else None,
        members=[
            Member(
                agent=AgentSummary.of(observed.generations[index]),
                lineage=observed.lineage(index),
                editor_paths=observed.prepared.editor_paths,
            )
            for index in members
        ],
    )
    if spec.child:
        work = work.but(agent=spec.child.number, lineage=[*observed.lineage(0), evaluation.status.child_to_score])
    return Order(spec=observed.run.spec, prepared=observed.prepared, work=work)
