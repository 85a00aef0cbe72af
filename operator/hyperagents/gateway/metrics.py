"""A gateway's Prometheus metrics. Their labels come from the run's spec, never from an agent."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from hyperagents.api.run import EvolutionRun
from hyperagents.api.spend import Spend
from hyperagents.gateway.ledger import Ledger

REGISTRY = CollectorRegistry()
LABELS = ["namespace", "run", "role"]
SPEND = Gauge("hyperagents_model_spend", "Settled spend, over the whole run.", [*LABELS, "unit"], registry=REGISTRY)
SECONDS = Histogram(
    "hyperagents_model_call_seconds",
    "One try of a call to a provider.",
    LABELS,
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 600),
    registry=REGISTRY,
)
ERRORS = Counter("hyperagents_model_errors", "Tries that failed.", [*LABELS, "cause"], registry=REGISTRY)
CAUSES = ("throttled", "outage", "refused", "rejected")


class RoleMetrics:
    def __init__(self, run: EvolutionRun, role: str, ledger: Ledger) -> None:
        labels = run.metadata.namespace, run.name, role
        self.seconds = SECONDS.labels(*labels)
        self.errors = {cause: ERRORS.labels(*labels, cause) for cause in CAUSES}
        SPEND.labels(*labels, "usd").set_function(lambda: ledger.balance.by_role.get(role, Spend()).usd)
        SPEND.labels(*labels, "tokens").set_function(lambda: ledger.balance.by_role.get(role, Spend()).tokens)
