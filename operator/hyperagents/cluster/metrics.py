"""The operator's Prometheus metrics. A run's series end when the run is deleted."""

from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hyperagents.api.generation import Outcome
from hyperagents.api.run import EvolutionRun, RunPhase
from hyperagents.cluster.controller import Controller
from hyperagents.cluster.leader import Lease

GAUGES = {
    "run_phase": ("1 for the phase that a run is in.", ["phase"]),
    "run_queued": ("1 while a run waits for room in its namespace.", []),
    "run_best_score": ("The best agent's score.", []),
    "run_children": ("Finished children.", ["outcome"]),
    "run_spend": ("Model spend.", ["unit"]),
    "run_budget": ("The limit on model spend.", ["unit"]),
    "run_last_progress_timestamp_seconds": ("When an agent last got its outcome, or else when the run began.", []),
}


class Operator(Collector):
    def __init__(self, controller: Controller, lease: Lease) -> None:
        self._controller, self._lease = controller, lease

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("hyperagents_leader", "1 for the replica that reconciles.", self._lease.is_ours)
        yield GaugeMetricFamily("hyperagents_reconciling", "1 while its passes succeed.", self._controller.is_working)
        served = GaugeMetricFamily("hyperagents_namespace_served", "0 if it cannot be listed.", labels=["namespace"])
        for namespace, tenant in list(self._controller.tenants.items()):
            served.add_metric([namespace], tenant.is_served)
        yield served


class Runs(Collector):
    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def collect(self) -> Iterator[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"hyperagents_{name}", text, labels=["namespace", "run", *labels])
            for name, (text, labels) in GAUGES.items()
        }
        errors = CounterMetricFamily("hyperagents_reconcile_errors", "Passes that failed.", labels=["namespace", "run"])
        for tenant in list(self._controller.tenants.values()):
            for run in tenant.runs():
                key = tenant.namespace, run.name
                for name, labels, value in _samples(run, tenant.cache.last_outcome_at(key)):
                    if value is not None:
                        gauges[name].add_metric([*key, *labels], value)
                gauges["run_queued"].add_metric(key, bool(tenant.admission.wait_of(run.metadata.uid)))
                errors.add_metric(key, tenant.failed_passes[key])
        yield from (*gauges.values(), errors)


def _samples(run: EvolutionRun, last_outcome_at: datetime | None) -> Iterator[tuple[str, list[str], float | None]]:
    status = run.status
    yield from (("run_phase", [phase], phase == status.phase) for phase in get_args(RunPhase))
    yield from (("run_children", [outcome], status.outcomes.get(outcome, 0)) for outcome in get_args(Outcome))
    yield "run_best_score", [], status.best.score if status.best else None
    for unit in ("usd", "tokens"):
        yield "run_spend", [unit], getattr(status.spend, unit)
        yield "run_budget", [unit], getattr(run.spec.budget, unit)
    moments = filter(None, (status.started_at, last_outcome_at))
    yield "run_last_progress_timestamp_seconds", [], max((moment.timestamp() for moment in moments), default=None)
