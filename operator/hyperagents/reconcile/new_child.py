"""The first step of an Evaluation with `spec.child`: the agent's editor makes a child of the seed."""

import hashlib
from functools import partial

from hyperagents.api.evaluation import FIRST_OUTSIDE_ID, Evaluation, MadeChild
from hyperagents.api.progress import JobProgress
from hyperagents.api.steering import Steering
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import advance
from hyperagents.reconcile.state import Action, Observed, StartJob, status_change
from hyperagents.records.orders import AgentSummary, EditOrder, Order

ONLY_THE_EDITOR = "the meta agent changed only its own files"


def why_no_child(evaluation: Evaluation, observed: Observed) -> str | None:
    if not (child := evaluation.spec.child) or evaluation.status.child:
        return None
    if not observed.generations[0].status.outcome:
        return "spec.child: the seed has not been scored yet"
    if child.made_by and not _made_by(child.made_by, observed):
        return f"spec.child.madeBy: the run has no Evaluation {child.made_by!r} that made a child to score"
    return None


def _made_by(name: str, observed: Observed) -> MadeChild | None:
    maker = observed.evaluations.get(name)
    return maker.status.child if maker and maker.status.child_to_score else None


def make_child(evaluation: Evaluation, observed: Observed) -> list[Action]:
    wanted, status = evaluation.spec.child, evaluation.status.but(phase="Running", message="")
    assert wanted
    if wanted.made_by:
        return status_change(evaluation, status.but(child=_made_by(wanted.made_by, observed)))
    if not status.edit:  # a pass deletes every Job that no status lists
        return status_change(evaluation, status.but(edit=JobProgress()))
    job = names.edit_job(evaluation, status.edit.attempt)
    step = advance(status.edit, job, observed)
    status = status.but(edit=step.progress, message=step.message)
    if step.result and (edit := step.result.edit):
        if edit.outcome == "NoGain":  # the search would save on scoring it, but here every child is measured
            edit = edit.but(outcome=None, message="")
        if not edit.outcome and edit.task_files and edit.task_files == observed.prepared.seed_task_files:
            edit = edit.but(outcome="NoChange", message=ONLY_THE_EDITOR)
        child = MadeChild(commit=edit.commit, outcome=edit.outcome, summary=edit.summary)
        phase = "Unscored" if edit.outcome else "Running"
        return status_change(evaluation, status.but(phase=phase, child=child, message=edit.message))
    if step.exhausted:
        return status_change(evaluation, status.but(phase="Unscored", child=MadeChild(outcome="Unscored")))
    start = [StartJob(job, partial(_order, evaluation, wanted.number, observed))] if step.start else []
    return [*status_change(evaluation, status), *start]


def _order(evaluation: Evaluation, number: int, observed: Observed) -> Order:
    """The run as it was when only the seed had been scored. Only the editor and the id depend on the agent."""
    work = EditOrder(
        index=number,
        parent=0,
        lineage=observed.lineage(0),
        editor=observed.lineage(evaluation.spec.generation),
        outside_id=_outside_id(evaluation),
        iterations_left=0,
        agents=[AgentSummary.of(observed.generations[0])],
        shown={0: None},
    )
    return Order(spec=observed.run.spec.but(steering=Steering()), prepared=observed.prepared, work=work)


def _outside_id(evaluation: Evaluation) -> int:
    return FIRST_OUTSIDE_ID + int.from_bytes(hashlib.sha256(evaluation.metadata.uid.encode()).digest()[:6])
