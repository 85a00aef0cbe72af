"""The work queue: one pass at a time for each run, woken by any change to it and by the clock."""

import asyncio
import logging
import time
from datetime import UTC, datetime

from hyperagents.api.base import RUN_LABEL, Json
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.progress import Problem, Reason, shorten
from hyperagents.api.run import EvolutionRun, RunStatus
from hyperagents.cluster import metrics
from hyperagents.cluster.cache import API_VERSIONS, OUR_KINDS, Cache, RunKey
from hyperagents.cluster.client import ApiError, Client, path_of
from hyperagents.cluster.platform import ClusterPlatform
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.engine.driver import Driver
from hyperagents.reconcile.conditions import stalled
from hyperagents.reconcile.evaluation import reconcile_without_run
from hyperagents.reconcile.state import WriteStatus
from hyperagents.reconcile.work import open_jobs
from hyperagents.runtime.clock import wait_at_most

RESYNC_SECONDS = 40
# Spend, pauses before a retry and slow starts change with no event.
TICK_SECONDS = 3
log = logging.getLogger(__name__)


class Controller:
    def __init__(self, client: Client, settings: OperatorSettings) -> None:
        self._client, self._settings = client, settings
        self.cache = Cache(self._wake)
        self._wakes: dict[RunKey, asyncio.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._listed = asyncio.Event()
        self.last_resync = time.monotonic()

    async def resync_for_ever(self) -> None:
        """Lists everything again and again, so that a silent watch only slows runs down."""
        while True:
            try:
                for namespace in self._settings.namespaces:
                    for kind in API_VERSIONS:
                        await self._list(namespace, kind)
            except ApiError as error:
                log.warning("cannot list: %s", error)
                await asyncio.sleep(TICK_SECONDS)
                continue
            self._listed.set()
            self.last_resync = time.monotonic()
            await self._wake_all()
            while not self.cache.watch_is_silent and time.monotonic() - self.last_resync < RESYNC_SECONDS:
                await asyncio.sleep(1)

    async def _list(self, namespace: str, kind: str) -> None:
        path, present, listed_at = path_of(API_VERSIONS[kind], kind, namespace), set[str](), 0
        async for bodies, version in self._client.pages(path, "" if kind in OUR_KINDS else RUN_LABEL):
            listed_at = version
            for body in bodies:
                present.add(body["metadata"]["uid"])
                self.cache.put(kind, body)
        self.cache.keep_only(namespace, kind, present, listed_at)

    async def _wake_all(self) -> None:
        """Spread over one tick, or each pass would wait for all the others."""
        keys = self.cache.runs()
        pause = TICK_SECONDS / (len(keys) + 1)
        for key in keys:
            self._wake(key)
            await asyncio.sleep(pause)
        await asyncio.sleep(pause)

    def _wake(self, key: RunKey) -> None:
        if key not in self._wakes:
            self._wakes[key] = asyncio.Event()
            task = asyncio.create_task(self._tend(key))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._wakes[key].set()

    async def _tend(self, key: RunKey) -> None:
        await self._listed.wait()  # until then, absence proves nothing
        wake, drivers = self._wakes[key], dict[str, tuple[ClusterPlatform, Driver]]()
        while key in self.cache:
            wake.clear()
            try:
                busy = await self._pass(key, drivers)
            except Exception:
                log.exception("%s/%s: the pass failed, and will be repeated", *key)
                await asyncio.sleep(TICK_SECONDS)
                continue
            await wait_at_most(TICK_SECONDS if busy else None, wake)
        del self._wakes[key]

    async def _pass(self, key: RunKey, drivers: dict[str, tuple[ClusterPlatform, Driver]]) -> bool:
        """True while the run needs the clock."""
        entry = self.cache.of(key, "EvolutionRun").get(key[1])
        if not entry:
            await self._explain_missing_run(key)
            return False
        run = entry.value
        if isinstance(run, dict):
            await self._explain_invalid_run(run, entry.error or "")
            return False
        assert isinstance(run, EvolutionRun)
        if run.metadata.deletion_timestamp:
            return False
        if entry.uid not in drivers:
            drivers.clear()
            platform = ClusterPlatform(self._client, self.cache, self._settings)
            drivers[entry.uid] = platform, Driver(platform)
        platform, driver = drivers[entry.uid]
        with metrics.RECONCILE_SECONDS.time():
            await driver.step(run)
        return run.status.phase not in ("Succeeded", "Failed", "Suspended") or bool(open_jobs(platform.observe(run)))

    async def _explain_missing_run(self, key: RunKey) -> None:
        for evaluation in [entry.value for entry in self.cache.of(key, "Evaluation").values()]:
            if isinstance(evaluation, Evaluation) and not evaluation.owner_uid and not evaluation.status.is_over:
                for action in reconcile_without_run(evaluation):
                    assert isinstance(action, WriteStatus)
                    self.cache.put("Evaluation", await self._client.replace_status(action.after.wire()))

    async def _explain_invalid_run(self, body: Json, error: str) -> None:
        """For the little that the API server's schema lets through and the models do not."""
        before = RunStatus.model_validate(body.get("status", {}))
        status = before.but(observed_generation=body["metadata"]["generation"])
        status = stalled(status, datetime.now(UTC), Problem(reason=Reason.INVALID_SPEC, message=shorten(error)))
        if status != before:
            self.cache.put("EvolutionRun", await self._client.replace_status(body | {"status": status.wire()}))
