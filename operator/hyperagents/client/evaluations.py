"""Has a run's engine carry out the Evaluations of `hyperagents eval`, and waits for them."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from hyperagents.api.base import GROUP, LOOK_LABEL, RUN_LABEL, BadInput, Metadata
from hyperagents.api.evaluation import Evaluation, EvaluationSpec
from hyperagents.archive import layout
from hyperagents.client.cluster.kubectl import Kubectl
from hyperagents.client.embedded import evaluate_in_folder
from hyperagents.client.follow import PAUSE_SECONDS
from hyperagents.client.locate import InCluster
from hyperagents.client.run import Run, load_from
from hyperagents.embedded.isolation import SandboxFlags
from hyperagents.inputs.manifest import Manifest
from hyperagents.reconcile.attempts import current_problem

Say = Callable[[str], None]


class Unfinished(Exception):
    """The evaluation could not finish. The message says why."""


def require_engine(run: Run, flags: SandboxFlags, manifest: Manifest | None) -> None:
    location = run.location
    if isinstance(location, InCluster):
        if manifest or flags != SandboxFlags():
            raise BadInput("--manifest, --no-sandbox and --rootfs are for a run in a folder; leave them out")
    elif not isinstance(location.location, Path):
        raise BadInput("nothing runs on an archive in a bucket; `hyperagents restore` it, and give the run's name")
    elif run.status.phase != "Succeeded" or not run.objects.run.is_over:
        fix = "finish it with `hyperagents run`, if need be with spec.generations lowered"
        raise BadInput(f"{run.name} has work left, and scoring here would resume its search; {fix}")


def new_evaluation(run: Run, name: str, look: str, spec: EvaluationSpec) -> Evaluation:
    labels = {RUN_LABEL: run.name, LOOK_LABEL: look}
    return Evaluation(
        metadata=Metadata(name=name, namespace=run.objects.run.metadata.namespace, labels=labels), spec=spec
    )


def carry_out(run: Run, wanted: Sequence[Evaluation], flags: SandboxFlags, manifest: Manifest | None, say: Say) -> Run:
    """Returns the run once each Evaluation is over or stuck. For a run in a folder, `manifest` supplies the Secrets."""
    if isinstance(run.location, InCluster):
        return _on_cluster(run.location, wanted, say)
    return evaluate_in_folder(run, wanted, flags, manifest, say)


def _on_cluster(location: InCluster, wanted: Sequence[Evaluation], say: Say) -> Run:
    documents = [
        each.wire() | {"metadata": {"name": each.name, "labels": each.metadata.labels}, "status": {}}
        for each in wanted
        if not each.metadata.uid
    ]
    if documents:
        Kubectl(location.namespace).send("create", documents)
    said = set[str]()
    while True:
        run = load_from(location)
        unfinished = [each for each in as_they_stand(run, wanted) if not each.status.is_over]
        if all(obstacle(run, each) for each in unfinished):
            return run
        for message in {each.status.message for each in unfinished if each.status.message} - said:
            said.add(message)
            say(f"Waiting: {message}")
        time.sleep(PAUSE_SECONDS)


def as_they_stand(run: Run, wanted: Sequence[Evaluation]) -> list[Evaluation]:
    present = {each.name: each for each in run.objects.evaluations}
    if gone := [each.name for each in wanted if each.name not in present]:
        raise Unfinished(f"the Evaluation {gone[0]} was deleted; run the command again")
    return [present[each.name] for each in wanted]


def obstacle(run: Run, evaluation: Evaluation) -> str | None:
    """Why the Evaluation will give no score unless a person acts."""
    spec, status = evaluation.spec, evaluation.status
    who = f"child {spec.child.number} of agent {spec.generation}'s editor" if spec.child else f"agent {spec.generation}"
    if status.phase == "Succeeded":
        return None
    if run.spec.suspend or run.status.phase == "Failed":
        return f"{who} was not scored: the run is {run.status.phase}: {run.status.message}"
    problems = filter(None, (current_problem(job, run.objects.run) for job in status.jobs))
    lasting = next((problem.message for problem in problems if not problem.reason.is_transient), None)
    is_stuck = status.is_over or run.has_engine() is False or (status.phase == "Pending" and status.message)
    return f"{who} was not scored: {lasting or status.message}" if lasting or is_stuck else None


def delete(run: Run, evaluations: Sequence[Evaluation]) -> None:
    if isinstance(location := run.location, InCluster):
        Kubectl(location.namespace).call("delete", f"evaluations.{GROUP}", *(each.name for each in evaluations))
    else:
        for each in evaluations:
            Path(location.location, layout.record(each)).unlink()
