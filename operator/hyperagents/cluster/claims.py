"""What a run takes of its namespace's ceilings and quotas."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from hyperagents.api.base import BadInput, Json
from hyperagents.api.run import EvolutionRun
from hyperagents.api.sandbox import Resources, SandboxSpec, as_number
from hyperagents.cluster.job_manifest import sandbox_resources
from hyperagents.cluster.settings import NamespaceCeilings, OperatorSettings
from hyperagents.records.orders import Order, sandbox_of

Job = list[SandboxSpec]
"""Its sandboxes. A task whose verifier needs a container of its own has two, and a text agent's Job has none."""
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


def basis_of(run: EvolutionRun) -> Hashable:
    """Changes whenever its claim may. What its tasks need is known only once it is prepared."""
    return run.metadata.uid, run.metadata.generation, run.status.prepared_at


def claim_of(run: EvolutionRun, settings: OperatorSettings) -> Claim:
    spec, jobs = run.spec, [_asked(sandboxes, run, settings) for _, sandboxes in _jobs(run, settings)]
    job = {name: max(each.get(name, 0) for each in jobs) for amounts in jobs for name in amounts}
    budget = {unit: getattr(spec.budget, unit) or (0 if spec.is_offline else math.inf) for unit in ("usd", "tokens")}
    gpus = _gpus_in_a_job(run, settings) * (most_jobs(run, settings) or 1)
    objects = {"pods": 1, "services": 1, "count/statefulsets.apps": 1}
    return Claim(
        _as_quota(settings.gateway_resources) | objects | budget | {"runs": 1, "gpus": gpus}, job | {"pods": 1}
    )


def most_jobs(run: EvolutionRun, settings: OperatorSettings) -> int | None:
    """Under a ceiling on GPUs, a run that uses some is held to the share that it was admitted with."""
    ceilings = settings.ceilings
    if not ((gpus := ceilings.of(run.metadata.namespace).gpus) and (each := _gpus_in_a_job(run, settings))):
        return ceilings.jobs
    return min(filter(None, (run.spec.max_jobs or run.spec.parallelism, ceilings.jobs, max(1, int(gpus // each)))))


def edits_hold_rationed_gpus(run: EvolutionRun, settings: OperatorSettings) -> bool:
    """If so, a draft's Job in the place of its edit could take the run past its share."""
    _, edit = next(_jobs(run, settings))
    return bool(settings.ceilings.of(run.metadata.namespace).gpus and _gpus(edit, run, settings))


def check_claim(run: EvolutionRun, settings: OperatorSettings) -> None:
    """Raises BadInput for a run that would wait for ever, whatever the others do."""
    ceilings = settings.ceilings.of(run.metadata.namespace)
    for field, job in _jobs(run, settings):
        resources = (job[0].resources if job else None) or Resources()
        for name, amount in (resources.requests | resources.limits).items():
            if "/" in name and as_number(amount) % 1:
                raise BadInput(f"{field}: {name} comes only in whole units, not {amount}; ask for 1, or for a slice")
        if ceilings.gpus and (gpus := _gpus(job, run, settings)) > ceilings.gpus:
            needs = f"a Job needs {gpus:g}" + (", with its task's verifier" if len(job) > 1 else "")
            allowed = f"your administrator allows this namespace {ceilings.gpus} GPUs"
            raise BadInput(f"{field}: {allowed}, and {needs}; ask for fewer, or leave out the tasks that need them")
    for unit in ("usd", "tokens"):
        if (most := getattr(ceilings, unit)) and claim_of(run, settings).held[unit] > most:
            fix = "set it to that or less"
            raise BadInput(
                f"spec.budget.{unit}: your administrator allows this namespace's runs {most:,} in all; {fix}"
            )


def check_task_gpus(order: Order, run: EvolutionRun, settings: OperatorSettings) -> None:
    """Tasks that `hyperagents eval --data` brings were not there when the run's share was worked out."""
    if order.work.type == "evaluate" and order.containers and settings.ceilings.of(run.metadata.namespace).gpus:
        job = [sandbox_of(order.spec, order.work.domain, settings.sandbox, each) for each in order.containers.in_pod()]
        if _gpus(job, run, settings) > _gpus_in_a_job(run, settings):
            fix = "name them in its domain's sandbox.resources.limits"
            raise BadInput(f"a task asks for more GPUs than the run holds under this namespace's ceiling; {fix}")


def _jobs(run: EvolutionRun, settings: OperatorSettings) -> Iterator[tuple[str, Job]]:
    """An edit's Job and each domain's largest, with the field that sets their resources."""
    spec, prepared = run.spec, run.status.prepared
    if prepared and not prepared.needs_sandbox(spec):
        yield "spec.sandbox.resources", []
        return
    yield "spec.sandbox.resources", [settings.sandbox.under(spec.sandbox)]
    tasks = {each.name: each.containers.largest for each in (prepared.domains if prepared else ()) if each.containers}
    for index, domain in enumerate(spec.domains):
        field = f"spec.domains[{index}].sandbox.resources"
        yield field, [sandbox_of(spec, domain.name, settings.sandbox, None)]
        for sizes in tasks.get(domain.name, ()):
            yield field, [sandbox_of(spec, domain.name, settings.sandbox, size) for size in sizes]


def _asked(job: Job, run: EvolutionRun, settings: OperatorSettings) -> dict[str, float]:
    mounted = sum(mount.size for mount in (run.status.prepared and run.status.prepared.mounts) or ())
    total = defaultdict(float, _as_quota(settings.worker_resources))
    for sandbox in job:
        for name, amount in _as_quota(sandbox_resources(sandbox, mounted, settings)).items():
            total[name] += amount
    return total


def _gpus(job: Job, run: EvolutionRun, settings: OperatorSettings) -> float:
    return _asked(job, run, settings).get(f"limits.{settings.gpu.resource_name}", 0)


def _gpus_in_a_job(run: EvolutionRun, settings: OperatorSettings) -> float:
    return max(_gpus(job, run, settings) for _, job in _jobs(run, settings))


def _as_quota(resources: Json) -> dict[str, float]:
    """A container's resources as a quota counts them. A limit stands in for a missing request."""
    limits = resources.get("limits", {})
    sides = {"requests": limits | resources.get("requests", {}), "limits": limits}
    return {f"{side}.{name}": as_number(n) for side, amounts in sides.items() for name, n in amounts.items()}
