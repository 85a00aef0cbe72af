"""The operator's Prometheus histograms."""

from prometheus_client import Histogram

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
