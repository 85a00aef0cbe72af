"""The operator's Prometheus metrics. A run's series end when the run is deleted."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from hyperagents.api.generation import Generation, Outcome
from hyperagents.api.run import EvolutionRun, RunPhase
from hyperagents.cluster.cache import Cache

RECONCILE_SECONDS = Histogram(
    "hyperagents_reconcile_seconds",
    "One pass over one run, with its writes.",
    buckets=[round(0.002 * 1.4**n, 4) for n in range(26)],
)
QUEUE_SECONDS = Histogram(
    "hyperagents_job_queue_seconds",
    "From a Job's making to its worker's start.",
    ["namespace"],
    buckets=(1, 2, 5, 10, 30, 60, 300, 1800, 7200, 43200),
)
GAUGES = {
    "run_phase": ("1 for the phase that a run is in.", ["phase"]),
    "run_best_score": ("The best agent's score.", []),
    "run_children": ("Finished children.", ["outcome"]),
    "run_spend": ("Model spend.", ["unit"]),
    "run_budget": ("The limit on model spend.", ["unit"]),
    "run_last_progress_timestamp_seconds": ("When an agent last got its outcome, or else when the run began.", []),
}


class Runs(Collector):
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(f"hyperagents_{name}", text, labels=["namespace", "run", *labels])
            for name, (text, labels) in GAUGES.items()
        }
        for key in self._cache.runs():
            entry = self._cache.of(key, "EvolutionRun").get(key[1])
            if entry and isinstance(entry.value, EvolutionRun):
                agents = [each.value for each in list(self._cache.of(key, "Generation").values())]
                for name, labels, value in _samples(entry.value, [a for a in agents if isinstance(a, Generation)]):
                    if value is not None:
                        gauges[name].add_metric([*key, *labels], value)
        yield from gauges.values()


def _samples(run: EvolutionRun, agents: list[Generation]) -> Iterator[tuple[str, list[str], float | None]]:
    status = run.status
    yield from (("run_phase", [phase], phase == status.phase) for phase in get_args(RunPhase))
    yield from (("run_children", [outcome], status.outcomes.get(outcome, 0)) for outcome in get_args(Outcome))
    yield "run_best_score", [], status.best.score if status.best else None
    for unit in ("usd", "tokens"):
        yield "run_spend", [unit], getattr(status.spend, unit)
        yield "run_budget", [unit], getattr(run.spec.budget, unit)
    moments = filter(None, (status.started_at, *(agent.status.finished_at for agent in agents)))
    yield "run_last_progress_timestamp_seconds", [], max((moment.timestamp() for moment in moments), default=None)
