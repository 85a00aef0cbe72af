"""Carries out a run's actions on Kubernetes."""

import contextlib
import logging
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from hyperagents.api.agent import ArchivedRun
from hyperagents.api.base import BadInput, Json
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket
from hyperagents.cluster import gateway_manifest, pods, timings
from hyperagents.cluster.admission import Admission
from hyperagents.cluster.cache import Cache, RunKey
from hyperagents.cluster.claims import check_claim, check_task_gpus, edits_hold_rationed_gpus, most_jobs
from hyperagents.cluster.client import ApiError, Client, path_of
from hyperagents.cluster.events import transition_event
from hyperagents.cluster.pod_options import job_with_options
from hyperagents.cluster.pod_states import gateway_state, job_state, still_working
from hyperagents.cluster.policies import refuse_openings
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.cluster.task_job import any_job
from hyperagents.reconcile.platform import AnyObject, ArchiveLocation, Stale
from hyperagents.reconcile.state import GatewayState, Object, Observed, Wait
from hyperagents.records.orders import Order

# A running gateway's objects are applied again this often, in case somebody changed or deleted one.
REAPPLY_SECONDS = 30
POLICIES = "networking.k8s.io/v1"
SILENT_WATCH = Wait(
    "WatchSilent",
    "the API server's watches deliver nothing, so the operator polls it; check for a proxy between the two",
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Gateway:
    stateful_set: Json | None
    address: str
    applied_at: float
    wanted_since: datetime | None


def key_of(run: EvolutionRun) -> RunKey:
    return run.metadata.namespace, run.name


class ClusterPlatform:
    """Each run has its own platform."""

    def __init__(
        self, client: Client, cache: Cache, admission: Admission, settings: OperatorSettings, folder: str
    ) -> None:
        self._client, self._cache, self._admission, self._settings = client, cache, admission, settings
        self._home = f"{settings.storage.rstrip('/')}/{folder}/"
        self._settings_digest = settings.but(namespaces=[], joining=None, storage_secrets={}, store_folders={}).hashed()
        self.failure: Wait | None = None
        """Why the last pass failed, if it did."""
        self._gateway: _Gateway | None = None
        self._queued: dict[str, datetime] = {}

    def observe(self, run: EvolutionRun) -> Observed:
        uid, now = run.metadata.uid, datetime.now(UTC)

        def values(kind: str) -> Iterator[Object | Json]:
            return (entry.value for entry in self._cache.of(key_of(run), kind).values())

        def labelled(kind: str) -> list[Json]:
            # What an earlier run of the same name left behind has another uid.
            bodies = (value for value in values(kind) if isinstance(value, dict))
            return [body for body in bodies if body["metadata"]["labels"].get(pods.RUN_UID_LABEL) == uid]

        run_pods = labelled("Pod")
        gateway_pods = [pod for pod in run_pods if pod["metadata"]["labels"].get(pods.ROLE_LABEL) == "gateway"]
        wanted_since = self._gateway.wanted_since if self._gateway else None
        jobs = still_working(run_pods, now)
        jobs |= {job["metadata"]["name"]: job_state(job, run_pods, now) for job in labelled("Job")}
        for body in labelled("Job"):
            # A Job that cannot start is recreated after the chart's values change, just as after an edit of the run.
            if body["metadata"]["labels"].get(pods.SETTINGS_LABEL) != self._settings_digest:
                jobs[body["metadata"]["name"]] = replace(jobs[body["metadata"]["name"]], run_generation=None)
        gateway = gateway_state(gateway_pods, wanted_since, now) if wanted_since else GatewayState()
        for name, job in jobs.items():
            if job.running_since and name in self._queued:
                waited = (job.running_since - self._queued.pop(name)).total_seconds()
                timings.QUEUE_SECONDS.labels(run.metadata.namespace).observe(max(0, waited))
        return Observed(
            run,
            now,
            self._cache.inventory_of(run),
            jobs,
            GatewayState(waiting=wait) if (wait := self._admission.wait_of(uid)) else gateway,
            most_jobs=most_jobs(run, self._settings),
            edits_lend_places=not edits_hold_rationed_gpus(run, self._settings),
            failure=self.failure,
            slowed=SILENT_WATCH if self._cache.watch_is_silent else None,
        )

    def admit(self, run: EvolutionRun) -> None:
        self._settings.ceilings.check(run.spec)
        self._settings.services.check(run.spec)
        self._settings.task_containers.check(run)
        check_claim(run, self._settings)

    def uploads(self, run: EvolutionRun) -> Bucket:
        return Bucket(self._home + layout.UPLOADS)

    def archive_for(self, run: EvolutionRun) -> ArchiveLocation:
        if not run.spec.resume_from:
            return ArchiveLocation(f"{self._home}{run.name}-{run.metadata.uid[:8]}")
        location = self._at_home(run.spec.resume_from, "spec.resumeFrom")
        for key in self._cache.runs():
            for other in (entry.value for entry in self._cache.of(key, "EvolutionRun").values()):
                if isinstance(other, EvolutionRun) and other.status.archive == location:
                    raise BadInput(f"spec.resumeFrom: the run {other.name} still uses that archive; delete it first")
        return ArchiveLocation(location, adopted=True)

    def find(self, run: EvolutionRun, other: ArchivedRun, field: str) -> Bucket:
        if other.archive:
            return Bucket(self._at_home(other.archive, f"{field}.archive"))
        entry = self._cache.of((run.metadata.namespace, other.run or ""), "EvolutionRun").get(other.run or "")
        if not entry or not isinstance(entry.value, EvolutionRun) or not entry.value.status.archive:
            raise BadInput(f"{field}.run: no run {other.run!r} has begun in this namespace; apply it, or set archive")
        return Bucket(entry.value.status.archive)

    def _at_home(self, location: str, field: str) -> str:
        if not re.fullmatch(re.escape(self._home) + r"[a-z0-9][-.a-z0-9]*/?", location):
            raise BadInput(f"{field}: a run here may use only an archive in {self._home}; copy it there")
        return location.rstrip("/")

    def open(self, location: str) -> Bucket:
        return Bucket(location)

    async def create(self, resource: AnyObject) -> AnyObject:
        body = {name: value for name, value in resource.wire().items() if name != "status"}
        created = await self._create(body)
        return type(resource).model_validate(created)  # type: ignore[return-value]

    async def write_status(self, before: Object, after: Object) -> None:
        with _translated():
            self._cache.put(after.kind, await self._client.replace_status(after.wire()))
        if event := transition_event(before, after):
            log.info("%s/%s %s: %s", after.metadata.namespace, after.name, event["reason"], event["message"])
            with contextlib.suppress(ApiError):
                await self._client.create(event)

    async def start_job(self, run: EvolutionRun, name: str, order: Order) -> None:
        assert self._gateway
        check_task_gpus(order, run, self._settings)
        job = any_job(run, name, order, self._gateway.address, self._settings)
        job = job_with_options(job, self._settings)
        job["metadata"]["labels"][pods.SETTINGS_LABEL] = self._settings_digest
        if self._settings.require_policy and order.needs_sandbox:
            with _translated():
                pages = self._client.pages(path_of(POLICIES, "NetworkPolicy", run.metadata.namespace))
                policies = [policy async for page, _ in pages for policy in page]
            refuse_openings(policies, job["spec"]["template"]["metadata"]["labels"])
        self._queued[name] = datetime.fromisoformat((await self._create(job))["metadata"]["creationTimestamp"])

    async def delete_job(self, run: EvolutionRun, name: str) -> None:
        self._queued.pop(name, None)
        if entry := self._cache.of(key_of(run), "Job").get(name):
            with contextlib.suppress(Stale), _translated():
                await self._client.delete(path_of("batch/v1", "Job", run.metadata.namespace, name), entry.uid)
            self._cache.forget(key_of(run), "Job", name, entry.uid)

    async def set_gateway(self, run: EvolutionRun, running: bool) -> None:
        self._admission.ask(run.metadata.uid, running)
        if running and self._admission.has_admitted(run.metadata.uid):
            await self._start_gateway(run)
        else:
            await self._remove_gateway(run)

    async def give_way(self, run: EvolutionRun) -> None:
        """Deletes the run's Jobs and gateway. As with suspending the run, this uses up no attempt."""
        for name in list(self._cache.of(key_of(run), "Job")):
            await self.delete_job(run, name)
        await self._remove_gateway(run)

    async def _start_gateway(self, run: EvolutionRun) -> None:
        wanted, known = gateway_manifest.stateful_set(run, self._settings), self._gateway
        if known and known.stateful_set == wanted and time.time() - known.applied_at <= REAPPLY_SECONDS:
            return
        if known and not known.stateful_set:
            self._gateway = None  # a part of it may exist from here on
        with _translated():
            for policy in gateway_manifest.policies(run, self._settings):
                await self._client.apply(policy)
            await self._client.create_if_absent(gateway_manifest.token_secret(run))
            address = (await self._client.apply(gateway_manifest.service(run)))["spec"]["clusterIP"]
            await self._client.apply(wanted)
        self._gateway = _Gateway(wanted, address, time.time(), (known and known.wanted_since) or datetime.now(UTC))

    async def _remove_gateway(self, run: EvolutionRun) -> None:
        """Deletes the StatefulSet and Service. Scaling down is not enough, since a quota may count the objects."""
        if self._gateway and not self._gateway.stateful_set:
            return
        for api_version, kind in (("apps/v1", "StatefulSet"), ("v1", "Service")):
            with contextlib.suppress(Stale), _translated():
                await self._client.delete(path_of(api_version, kind, run.metadata.namespace, pods.gateway_name(run)))
        self._gateway = _Gateway(None, "", time.time(), None)

    async def _create(self, body: Json) -> Json:
        kind, metadata = body["kind"], body["metadata"]
        with _translated():
            if not (found := await self._client.create_if_absent(body)):
                found = await self._client.get(
                    path_of(body["apiVersion"], kind, metadata["namespace"], metadata["name"])
                )
                self._cache.put(kind, found)
                if found["metadata"].get("ownerReferences") == metadata["ownerReferences"]:
                    raise Stale  # an earlier pass created it, and it may have changed since
                raise Blocked(Reason.REFUSED, f"{kind} {metadata['name']} exists and is not this run's; delete it")
        self._cache.put(kind, found)
        return found


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status in (404, 409):
            raise Stale from error
        if error.status in (400, 403, 422):
            raise Blocked(Reason.REFUSED, f"the API server refuses: {error}") from error
        raise
