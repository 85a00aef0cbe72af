"""The Evaluations of drafts. Each lasts only as long as a running edit asks for it."""

from collections.abc import Collection, Iterator

from hyperagents.api.evaluation import Evaluation
from hyperagents.reconcile import names
from hyperagents.reconcile.evaluation import reconcile_evaluation
from hyperagents.reconcile.state import Action, Create, Observed, status_change
from hyperagents.reconcile.work import open_evaluations
from hyperagents.records.draft import NO_ROOM


def reconcile_drafts(observed: Observed) -> list[Action]:
    asked = {name: spec for request in observed.drafts.values() for name, spec in request.evaluations.items()}
    actions: list[Action] = [
        Create(Evaluation(metadata=names.evaluation_metadata(observed.run, name, "draft"), spec=spec))
        for name, spec in ((name, spec.but(run=observed.run.name)) for name, spec in asked.items())
        if name not in observed.evaluations
    ]
    given_up = _cannot_start(observed)
    for evaluation in open_evaluations(observed):
        if evaluation.purpose != "draft":
            continue
        if evaluation.name in given_up:
            actions += status_change(evaluation, evaluation.status.but(phase="Unscored", message=NO_ROOM))
        elif evaluation.name in asked:
            actions += reconcile_evaluation(evaluation, observed)
        else:
            ended = evaluation.status.but(phase="Unscored", message="its edit no longer waits for it")
            actions += status_change(evaluation, ended)
    return actions


def _cannot_start(observed: Observed) -> Collection[str]:
    """If edits that wait for drafts hold every place, one of them must go on without. Returns its Evaluations."""
    running, limit = observed.running_jobs, observed.job_limit
    if observed.edits_lend_places or not limit or len(running) < limit or not running <= observed.drafts.keys():
        return ()
    return observed.drafts[min(running)].evaluations


def jobs_by_waiting_edit(observed: Observed) -> dict[str, list[str]]:
    """For each edit that waits for a draft, the names of the draft's Jobs, whether they have started or not."""

    def jobs_of(name: str) -> Iterator[str]:
        if evaluation := observed.evaluations.get(name):
            for number, shard in enumerate(evaluation.status.shards):
                yield names.shard_job(evaluation, number, shard.attempt)

    return {edit: [job for name in each.evaluations for job in jobs_of(name)] for edit, each in observed.drafts.items()}
