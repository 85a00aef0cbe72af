"""One namespace's work queue: one pass at a time for each run, woken by any change to it and by the clock.

Namespaces share no cache, queue or slot, so whatever goes wrong in one stays there.
"""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import Coroutine
from datetime import UTC, datetime

from hyperagents.api.base import API_VERSION, Json
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.progress import Problem, Reason, shorten
from hyperagents.api.run import EvolutionRun, RunStatus
from hyperagents.cluster import timings
from hyperagents.cluster.admission import Admission
from hyperagents.cluster.applicants import Applicants
from hyperagents.cluster.cache import Cache, RunKey
from hyperagents.cluster.claims import basis_of
from hyperagents.cluster.client import ApiError, Client, path_of
from hyperagents.cluster.events import FLOODED, PASS_FAILED, event
from hyperagents.cluster.namespace_watcher import TICK_SECONDS, Flooded, NamespaceWatcher
from hyperagents.cluster.platform import ClusterPlatform
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.cluster.watches import Watches
from hyperagents.reconcile.conditions import ended_at, held_up, stalled
from hyperagents.reconcile.driver import Driver
from hyperagents.reconcile.evaluation import reconcile_without_run
from hyperagents.reconcile.state import Wait, WriteStatus
from hyperagents.reconcile.work import open_jobs
from hyperagents.runtime.clock import wait_at_most

PASSES_AT_ONCE = 8
RUNS_TOLD_OF_A_FLOOD = 20
AT_REST = ("Succeeded", "Failed", "Suspended")
log = logging.getLogger(__name__)
Drivers = dict[str, tuple[ClusterPlatform, Driver]]


class Tenant:
    def __init__(self, client: Client, settings: OperatorSettings, namespace: str) -> None:
        self._client, self._settings, self.namespace = client, settings, namespace
        self.cache, self.admission = Cache(self._wake), Admission()
        self.watcher = NamespaceWatcher(client, self.cache, settings, namespace)
        self._applicants = Applicants(self.cache, settings, namespace)
        self._wakes: dict[RunKey, asyncio.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(PASSES_AT_ONCE)
        self._needs_decision = asyncio.Event()
        self._decided: dict[str, object] = {}
        """By uid, the last decision and the version of the run that it was for."""
        self.failed_passes: Counter[RunKey] = Counter()
        self.trying_since: dict[RunKey, float] = {}
        """For each run whose pass is in progress or has failed, when the first try began."""
        self.last_success = 0.0

    @property
    def is_served(self) -> bool:
        return self.watcher.is_current

    def runs(self) -> list[EvolutionRun]:
        return [run for key in self.cache.runs() if (run := self._run(key))]

    async def serve(self, watches: Watches) -> None:
        """Raises when the namespace is missing, forbidden or flooded."""
        try:
            self._start(self._admit_for_ever())
            await self.watcher.follow(watches, self._wake_all)
        except Flooded as flood:
            for run in [run for run in self.runs() if not run.is_over][:RUNS_TOLD_OF_A_FLOOD]:
                await self._announce(run, Wait(FLOODED, str(flood)))
            raise
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _run(self, key: RunKey) -> EvolutionRun | None:
        entry = self.cache.of(key, "EvolutionRun").get(key[1])
        return entry.value if entry and isinstance(entry.value, EvolutionRun) else None

    async def _admit_for_ever(self) -> None:
        await self.watcher.listed.wait()
        while True:
            self._needs_decision.clear()
            began = time.monotonic()
            try:
                self._decide()
            except Exception:
                log.exception("%s: admission failed, and will be repeated", self.namespace)
            await asyncio.sleep(10 * (time.monotonic() - began))  # so admission takes at most a tenth of the time
            await wait_at_most(1, self._needs_decision)

    def _decide(self) -> None:
        runs, now, before = self.runs(), datetime.now(UTC), self._decided
        self.admission.decide(*self._applicants.gather(runs, now), now)
        self._decided = {run.metadata.uid: self._decision(run) for run in runs}
        for run in runs:
            if before.get(run.metadata.uid) != self._decided[run.metadata.uid]:
                self._wake((self.namespace, run.name))

    def _decision(self, run: EvolutionRun) -> object:
        uid = run.metadata.uid
        return basis_of(run), self.admission.has_admitted(uid), self.admission.wait_of(uid)

    async def _wake_all(self) -> None:
        """Spreads the wake-ups over one tick, so that the passes do not all queue at once."""
        keys = self.cache.runs()
        pause = TICK_SECONDS / (len(keys) + 1)
        for key in keys:
            self._wake(key)
            await asyncio.sleep(pause)
        await asyncio.sleep(pause)

    def _wake(self, key: RunKey) -> None:
        if key not in self._wakes:
            self._wakes[key] = asyncio.Event()
            self._start(self._reconcile_while_present(key))
        self._wakes[key].set()

    async def _reconcile_while_present(self, key: RunKey) -> None:
        await self.watcher.listed.wait()  # until the first list, a missing object may still exist
        wake, drivers = self._wakes[key], Drivers()
        while key in self.cache:
            try:
                async with self._slots:
                    wake.clear()
                    self.trying_since.setdefault(key, time.monotonic())
                    pause = await self._pass(key, drivers)
            except Exception as error:
                log.exception("%s/%s: the pass failed, and will be repeated", *key)
                self.failed_passes[key] += 1
                await self._show_failure(key, drivers, error)
                await asyncio.sleep(TICK_SECONDS)
                continue
            del self.trying_since[key]
            await wait_at_most(pause, wake)
        del self._wakes[key], self.failed_passes[key]
        self.trying_since.pop(key, None)

    async def _pass(self, key: RunKey, drivers: Drivers) -> float | None:
        """Makes one pass over a run. Returns the seconds until the next pass, or None to wait for a change."""
        entry = self.cache.of(key, "EvolutionRun").get(key[1])
        if not entry:
            await self._explain_missing_run(key)
            return None
        run, uid = entry.value, entry.uid
        if isinstance(run, dict):
            await self._explain_invalid_run(run, entry.error or "")
            return None
        assert isinstance(run, EvolutionRun)
        if run.metadata.deletion_timestamp:
            return None
        if self._decided.get(uid) != self._decision(run):  # admission must see a new budget before the gateway does
            self._needs_decision.set()
            return None
        if uid not in drivers:
            drivers.clear()
            platform = ClusterPlatform(self._client, self.cache, self.admission, self._settings, self.watcher.folder)
            drivers[uid] = platform, Driver(platform)
        platform, driver = drivers[uid]
        with timings.RECONCILE_SECONDS.time():
            if is_queued := bool(self.admission.wait_of(uid)):
                await platform.give_way(run)
            await driver.step(run)
        had_failed, platform.failure, self.last_success = bool(platform.failure), None, time.monotonic()
        if not self.admission.is_settled(uid):
            self._needs_decision.set()
        if had_failed or run.status.phase not in AT_REST or open_jobs(platform.observe(run)):
            return None if is_queued and not had_failed else TICK_SECONDS
        return await self._expire(run)

    async def _expire(self, run: EvolutionRun) -> float | None:
        """Deletes a finished run whose time to live is over, or returns the seconds until it is."""
        ttl, ended = run.spec.ttl_seconds_after_finished, ended_at(run.status)
        if ttl is None or not ended or not run.is_over or run.metadata.keeper:
            return None
        if (left := ttl - (datetime.now(UTC) - ended).total_seconds()) > 0:
            return left
        path = path_of(API_VERSION, run.kind, self.namespace, run.name)
        try:
            await self._client.delete(path, run.metadata.uid, run.metadata.resource_version)
        except ApiError as error:
            if error.status not in (404, 409):  # the run may just have been edited to continue
                raise
        else:
            log.info("%s/%s is deleted, and its archive stays at %s", self.namespace, run.name, run.status.archive)
        return None

    async def _show_failure(self, key: RunKey, drivers: Drivers, error: Exception) -> None:
        if not (run := self._run(key)) or run.metadata.uid not in drivers:
            return
        said = f"the operator fails on this run and keeps trying; its log has more. {type(error).__name__}: {error}"
        platform, failure = drivers[run.metadata.uid][0], Wait(PASS_FAILED, shorten(said))
        shown = run.status.condition("Waiting")
        is_shown = run.status.phase in AT_REST or (shown and shown.reason == PASS_FAILED)
        is_new, platform.failure = not platform.failure, platform.failure or failure
        if is_new or not is_shown:
            await self._announce(run, failure)

    async def _announce(self, run: EvolutionRun, trouble: Wait) -> None:
        """Reports the trouble in an Event and in the status. API errors are ignored, since they may be the trouble."""
        with contextlib.suppress(ApiError):
            await self._client.create(event(run.as_owner(), self.namespace, trouble.reason, trouble.message))
        with contextlib.suppress(ApiError):
            if run.status.phase not in AT_REST:
                told = run.but(status=held_up(run.status, datetime.now(UTC), trouble))
                self.cache.put(run.kind, await self._client.replace_status(told.wire()))

    async def _explain_missing_run(self, key: RunKey) -> None:
        for evaluation in [entry.value for entry in self.cache.of(key, "Evaluation").values()]:
            if (
                isinstance(evaluation, Evaluation)
                and evaluation.purpose == "evaluation"
                and not evaluation.status.is_over
            ):
                for action in reconcile_without_run(evaluation):
                    assert isinstance(action, WriteStatus)
                    self.cache.put("Evaluation", await self._client.replace_status(action.after.wire()))

    async def _explain_invalid_run(self, body: Json, error: str) -> None:
        """Stalls a run that the API server's schema accepted but the pydantic models reject."""
        before = RunStatus.model_validate(body.get("status", {}))
        status = before.but(observed_generation=body["metadata"]["generation"])
        status = stalled(status, datetime.now(UTC), Problem(reason=Reason.INVALID_SPEC, message=shorten(error)))
        if status != before:
            self.cache.put("EvolutionRun", await self._client.replace_status(body | {"status": status.wire()}))
