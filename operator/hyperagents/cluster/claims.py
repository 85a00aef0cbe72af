"""What a run takes of its namespace's ceilings and quotas."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hyperagents.api.base import BadInput, Json
from hyperagents.api.records import Order
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import Resources, as_number
from hyperagents.cluster.job_manifest import DEFAULT_LIMITS, DEFAULT_REQUESTS
from hyperagents.cluster.settings import USUAL_GPU, NamespaceCeilings, OperatorSettings

Amounts = Mapping[str, float]
"""By a ceiling's name, or by a resource's name in a ResourceQuota."""

CEILINGS = {"runs": "active runs", "gpus": "GPUs", "usd": "dollars of budget", "tokens": "tokens of budget"}
# A quota has two names for each of these.
SYNONYMS = {name: f"requests.{name}" for name in ("cpu", "memory", "ephemeral-storage")}
SYNONYMS |= {"count/pods": "pods", "count/services": "services"}


@dataclass(frozen=True)
class Claim:
    held: Amounts
    """For as long as the run is active."""
    job: Amounts
    """By its largest Job. Jobs end by themselves, so room for one of all the runs' is enough."""


@dataclass(frozen=True)
class Limit:
    resource: str
    most: float
    description: str
    is_quota: bool = False

    def allows(self, held: float, largest_job: float) -> bool:
        return held + largest_job <= self.most * (1 + 1e-9)  # 0.1 + 0.2 must fit in 0.3


def limits_of(ceilings: NamespaceCeilings, quotas: Mapping[str, Json]) -> list[Limit]:
    """`quotas` are specs by name. One with a scope may not apply to our Pods, so it is left out."""
    limits = [
        Limit(name, most, f"the namespace's ceiling on {unit} ({most:,})")
        for name, unit in CEILINGS.items()
        if (most := getattr(ceilings, name))
    ]
    for quota, spec in sorted(quotas.items()):
        for name, most in () if spec.get("scopes") or spec.get("scopeSelector") else spec.get("hard", {}).items():
            description = f"the quota {quota} ({name}: {most})"
            limits.append(Limit(SYNONYMS.get(name, name), as_number(most), description, is_quota=True))
    return limits


def claim_of(run: EvolutionRun, settings: OperatorSettings) -> Claim:
    spec, worker = run.spec, _as_quota(settings.worker_resources)
    sandboxes = [_as_quota(_with_defaults(resources, settings)) for _, resources in _sandboxes(run, settings)]
    names = {name for amounts in (worker, *sandboxes) for name in amounts}
    job = {name: worker.get(name, 0) + max(each.get(name, 0) for each in sandboxes) for name in names}
    budget = {unit: getattr(spec.budget, unit) or (0 if spec.is_offline else math.inf) for unit in ("usd", "tokens")}
    gpus = _gpus_in_a_job(run, settings) * (most_jobs(run, settings) or 1)
    objects = {"pods": 1, "services": 1, "count/statefulsets.apps": 1}
    return Claim(
        _as_quota(settings.gateway_resources) | objects | budget | {"runs": 1, "gpus": gpus}, job | {"pods": 1}
    )


def most_jobs(run: EvolutionRun, settings: OperatorSettings) -> int | None:
    """Under a ceiling on GPUs, a run that uses some is held to the share that it was admitted with."""
    ceilings, each = settings.ceilings, _gpus_in_a_job(run, settings)
    if not (each and (gpus := ceilings.of(run.metadata.namespace).gpus)):
        return ceilings.jobs
    return min(filter(None, (run.spec.max_jobs or run.spec.parallelism, ceilings.jobs, max(1, int(gpus // each)))))


def check_claim(run: EvolutionRun, settings: OperatorSettings) -> None:
    """Raises BadInput for a run that would wait for ever, whatever the others do."""
    ceilings = settings.ceilings.of(run.metadata.namespace)
    for field, resources in _sandboxes(run, settings):
        for name, amount in (resources.requests | resources.limits).items():
            if "/" in name and as_number(amount) % 1:
                raise BadInput(f"{field}: {name} comes only in whole units, not {amount}; ask for 1, or for a slice")
        if ceilings.gpus and _gpus(resources, settings) > ceilings.gpus:
            raise BadInput(f"{field}: your administrator allows this namespace {ceilings.gpus} GPUs; ask for fewer")
    for unit in ("usd", "tokens"):
        if (most := getattr(ceilings, unit)) and claim_of(run, settings).held[unit] > most:
            fix = "set it to that or less"
            raise BadInput(
                f"spec.budget.{unit}: your administrator allows this namespace's runs {most:,} in all; {fix}"
            )


def check_task_gpus(order: Order, run: EvolutionRun, settings: OperatorSettings) -> None:
    """A run is admitted by its spec, so GPUs that only its tasks ask for would not count against the ceiling."""
    if order.containers and settings.ceilings.of(run.metadata.namespace).gpus:
        asked = sum(each.gpus or 0 for each in (order.containers.agent, order.containers.verifier) if each)
        if asked and not _gpus_in_a_job(run, settings):
            fix = "name them in its domain's sandbox.resources.limits"
            raise BadInput(f"a task asks for GPUs, which count against this namespace's ceiling; {fix}")


def _sandboxes(run: EvolutionRun, settings: OperatorSettings) -> Iterator[tuple[str, Resources]]:
    """The resources in force for edits and for each domain, with the field that gives them."""
    shared = ("spec.sandbox.resources", run.spec.sandbox.resources or settings.sandbox.resources or Resources())
    yield shared
    for index, domain in enumerate(run.spec.domains):
        if domain.sandbox.resources:
            yield f"spec.domains[{index}].sandbox.resources", domain.sandbox.resources


def _gpus(resources: Resources, settings: OperatorSettings) -> float:
    amounts = resources.requests | resources.limits
    return max(as_number(amounts.get(name, 0)) for name in (USUAL_GPU, settings.gpu.resource_name))


def _gpus_in_a_job(run: EvolutionRun, settings: OperatorSettings) -> float:
    return max(_gpus(resources, settings) for _, resources in _sandboxes(run, settings))


def _with_defaults(given: Resources, settings: OperatorSettings) -> Json:
    def in_force(amounts: Json, defaults: Json) -> Json:
        usual = {name: amount for name, amount in defaults.items() if name not in given.requests | given.limits}
        return usual | {settings.gpu.resource_name if name == USUAL_GPU else name: n for name, n in amounts.items()}

    return {"requests": in_force(given.requests, DEFAULT_REQUESTS), "limits": in_force(given.limits, DEFAULT_LIMITS)}


def _as_quota(resources: Json) -> dict[str, float]:
    """A container's resources as a quota counts them. A limit stands in for a missing request."""
    limits = resources.get("limits", {})
    sides = {"requests": limits | resources.get("requests", {}), "limits": limits}
    return {f"{side}.{name}": as_number(n) for side, amounts in sides.items() for name, n in amounts.items()}
