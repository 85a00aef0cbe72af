"""Exports a run to MLflow: its settings, its progress, its verdict and its best agent."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.spec import RunSpec
from hyperagents.archive.objects import RunObjects
from hyperagents.client import progress

MOST_IN_A_BATCH = 900


def export_mlflow(objects: RunObjects, summary: str, save_best: Callable[[Path], object], experiment: str) -> str:
    """Logs the run to MLflow's configured server, such as MLFLOW_TRACKING_URI. Returns the MLflow run's id."""
    try:
        from mlflow import MlflowClient
        from mlflow.entities import Metric, Param
        from mlflow.exceptions import MlflowException
    except ImportError:
        raise BadInput("exporting to MLflow needs its client; install hyperagents with the extra [mlflow]") from None
    run, status, now = objects.run, objects.run.status, int(time.time() * 1000)
    tags = {"hyperagents.phase": status.phase, "mlflow.note.content": summary[:5000]}
    if status.best:
        basis = objects.agent(status.best.generation).status.score_basis
        tags |= {"best_agent": str(status.best.generation), "best_score_basis": str(basis)}
    if verdict := status.verdict:
        tags |= {"verdict": "Outdated" if verdict.outdated else verdict.result, "convincing": str(verdict.convincing)}
    try:
        client = MlflowClient()
        found = client.get_experiment_by_name(experiment)
        home = found.experiment_id if found else client.create_experiment(experiment)
        id: str = client.create_run(home, run_name=run.name, tags=tags).info.run_id
        client.log_batch(id, params=[Param(name, str(value)) for name, value in _settings(run.spec).items()])
        metrics = [Metric(name, value, now, step) for name, value, step in _figures(objects) if value is not None]
        for start in range(0, len(metrics), MOST_IN_A_BATCH):
            client.log_batch(id, metrics=metrics[start : start + MOST_IN_A_BATCH])
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "run.json").write_text(json.dumps(run.wire(), indent=2))
            if status.best:
                save_best(Path(scratch, "best-agent"))
            client.log_artifacts(id, scratch)
        client.set_terminated(id, {"Succeeded": "FINISHED", "Failed": "FAILED"}.get(status.phase, "KILLED"))
    except MlflowException as error:
        raise BadInput(f"MLflow refused the export: {error.message}; check MLFLOW_TRACKING_URI") from None
    return id


def _settings(spec: RunSpec) -> dict[str, object]:
    return {
        "generations": spec.generations,
        "randomSeed": spec.random_seed,
        "parentSelection": spec.search.parent_selection.type,
        "metaAgent": spec.search.meta_agent.type,
        "domains": ",".join(domain.name for domain in spec.domains),
        **{f"model.{role}": model.name for role, model in spec.models.items()},
    }


def _figures(objects: RunObjects) -> Iterator[tuple[str, float | None, int]]:
    status = objects.run.status
    for point in progress.by_child(objects):
        if (score := progress.shown_score(point.agent, objects)) is not None:
            yield from (("score", score, point.agent.spec.index), ("highest_score", point.best, point.agent.spec.index))
    yield from (("spend.usd", status.spend.usd, 0), ("spend.tokens", status.spend.tokens, 0))
    if (verdict := status.verdict) and not verdict.outdated:  # an outdated verdict is not about `best-agent`
        yield from (
            (f"test.{name}", getattr(verdict, name), 0)
            for name in ("seed_score", "best_score", "difference", "low", "high")
        )
        yield from ((f"control.{each.name}", each.score, 0) for each in verdict.controls)
