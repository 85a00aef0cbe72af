"""The embedded engine's platform: objects in the archive, workers as processes, the gateway in this process."""

import asyncio
import contextlib
import os
import secrets
import tempfile
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from hyperagents.api.agent import ArchivedRun
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import EvolutionRun
from hyperagents.api.sandbox import SandboxSpec
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Bucket
from hyperagents.embedded.workers import GRACE_SECONDS, Worker
from hyperagents.gateway.server import serving
from hyperagents.inputs.manifest import Manifest
from hyperagents.reconcile.platform import AnyObject, ArchiveLocation
from hyperagents.reconcile.state import GatewayState, Object, Observed
from hyperagents.records.orders import Order
from hyperagents.runtime.scratch import scratch_folder
from hyperagents.runtime.settings import SandboxLimits, SandboxSettings, SourceSettings, WorkerSettings
from hyperagents.search.inventory import Inventory


def admitted(resource: AnyObject) -> AnyObject:
    """Gives a new object what an API server would."""
    created = datetime.now(UTC).replace(microsecond=0)
    return resource.but(metadata=resource.metadata.but(uid=str(uuid.uuid4()), creation_timestamp=created))  # type: ignore[return-value]


class LocalPlatform:
    def __init__(self, manifest: Manifest, objects: RunObjects, out: Path, sandbox: SandboxSettings) -> None:
        self._manifest, self._out, self._sandbox = manifest, out, sandbox
        self.run = objects.run
        self._generations = {generation.spec.index: generation for generation in objects.generations}
        self._evaluations = {evaluation.name: evaluation for evaluation in objects.evaluations}
        self._inventory = Inventory([*objects.generations, *objects.evaluations])
        self._workers: dict[str, Worker] = {}
        self._token, self._port = secrets.token_hex(32), 0
        self._stack = contextlib.AsyncExitStack()
        self._scratch = self._stack.enter_context(scratch_folder())
        self._sources = self._mounted(manifest)
        self.changed = asyncio.Event()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(self.delete_job(self.run, name) for name in list(self._workers)))
        await self._stack.aclose()

    def take_up(self, run: EvolutionRun, manifest: Manifest) -> None:
        """Applies an edited manifest. Its added edits may be in new ConfigMaps, so sources are mounted again."""
        self.run = run
        self._sources = self._mounted(manifest)

    def _mounted(self, manifest: Manifest) -> SourceSettings:
        """Follows the run's spec, since steering from elsewhere may have moved the manifest's entries."""
        return replace(manifest, run=self.run).mount_sources(Path(tempfile.mkdtemp(dir=self._scratch)), self._out)

    def objects(self) -> RunObjects:
        return RunObjects(self.run, list(self._generations.values()), list(self._evaluations.values()))

    def observe(self, run: EvolutionRun) -> Observed:
        self._inventory.catch_up()
        return Observed(
            run,
            datetime.now(UTC),
            self._inventory,
            {name: worker.state for name, worker in self._workers.items()},
            GatewayState(ready=bool(self._port)),
            # Each Job has a sandbox full of processes, and all share this machine.
            most_jobs=run.spec.max_jobs or max(run.spec.parallelism, os.cpu_count() or 1),
        )

    def admit(self, run: EvolutionRun) -> None:
        pass

    def uploads(self, run: EvolutionRun) -> None:
        return None

    def archive_for(self, run: EvolutionRun) -> ArchiveLocation:
        return ArchiveLocation(str(self._out))

    def find(self, run: EvolutionRun, other: ArchivedRun, field: str) -> Bucket:
        return self._manifest.archive_of(other, field)

    def open(self, location: str) -> Bucket:
        return Bucket(self._out)

    async def create(self, resource: AnyObject) -> AnyObject:
        if isinstance(resource, Evaluation) and resource.name in self._evaluations:
            raise Blocked(Reason.REFUSED, f"the run needs the name of your Evaluation {resource.name}; use another")
        self._keep(created := admitted(resource))
        return created

    async def write_status(self, before: Object, after: Object) -> None:
        self._keep(after)

    async def start_job(self, run: EvolutionRun, name: str, order: Order) -> None:
        gateway = f"http://127.0.0.1:{self._port}"
        sandbox = self._sandbox.but(limits=SandboxLimits.of(order.sandbox(SandboxSpec())), unpacked=self._scratch)
        sandbox = sandbox.but(verifier_limits=SandboxLimits.of(order.for_verifier().sandbox(SandboxSpec())))
        settings = WorkerSettings(job=name, gateway=gateway, sandbox=sandbox, sources=self._sources)
        self._workers[name] = Worker(settings, self._token, self._scratch / f"{name}.log", self.changed.set)

    async def delete_job(self, run: EvolutionRun, name: str) -> None:
        await self._workers.pop(name).stop()

    async def set_gateway(self, run: EvolutionRun, running: bool) -> None:
        if running and not self._port:
            credentials, read_secret = self._manifest.credentials, self._manifest.read_secret
            gateway = serving(self.open(""), self._token, credentials, "127.0.0.1", 0, GRACE_SECONDS, read_secret)
            self._port = await self._stack.enter_async_context(gateway)
            self.changed.set()

    def _keep(self, resource: Object) -> None:
        if isinstance(resource, Generation):
            self._generations[resource.spec.index] = resource
            self._inventory.put(resource)
        elif isinstance(resource, Evaluation):
            self._evaluations[resource.name] = resource
            self._inventory.put(resource)
        else:
            self.run = resource
