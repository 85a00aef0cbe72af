"""The embedded engine's platform: objects in the archive, workers as processes, the gateway in this process."""

import asyncio
import contextlib
import os
import secrets
import sys
import tempfile
import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from hyperagents.api.agent import ArchivedRun
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.records import Order
from hyperagents.api.run import EvolutionRun
from hyperagents.api.settings import SETTINGS_VARIABLE, TOKEN_VARIABLE, SandboxLimits, SandboxSettings, WorkerSettings
from hyperagents.api.spec import SandboxSpec
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Bucket
from hyperagents.engine.platform import AnyObject, Place
from hyperagents.gateway.server import serving
from hyperagents.local.manifest import Manifest
from hyperagents.reconcile.state import GatewayState, JobState, Object, Observed

GRACE_SECONDS = 3


@dataclass
class _Worker:
    process: asyncio.subprocess.Process
    state: JobState
    watcher: asyncio.Task[None]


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
        self._workers: dict[str, _Worker] = {}
        self._token, self._port = secrets.token_hex(32), 0
        self._stack = contextlib.AsyncExitStack()
        self._sources = manifest.mount_sources(Path(self._stack.enter_context(tempfile.TemporaryDirectory())), out)
        self.changed = asyncio.Event()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(self.delete_job(self.run, name) for name in list(self._workers)))
        await self._stack.aclose()

    def objects(self) -> RunObjects:
        return RunObjects(self.run, list(self._generations.values()), list(self._evaluations.values()))

    def observe(self, run: EvolutionRun) -> Observed:
        return Observed(
            run,
            datetime.now(UTC),
            dict(self._generations),
            dict(self._evaluations),
            {name: worker.state for name, worker in self._workers.items()},
            GatewayState(ready=bool(self._port)),
        )

    def place(self, run: EvolutionRun) -> Place:
        return Place(str(self._out))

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
        sandbox = self._sandbox.but(limits=SandboxLimits.of(order.sandbox(SandboxSpec())))
        settings = WorkerSettings(job=name, gateway=gateway, sandbox=sandbox, sources=self._sources)
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "hyperagents.worker"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=os.environ | {SETTINGS_VARIABLE: settings.encode().decode(), TOKEN_VARIABLE: self._token},
            start_new_session=True,  # Ctrl-C is for the engine, which then stops its workers in order
        )
        state = JobState(running_since=datetime.now(UTC))
        self._workers[name] = _Worker(process, state, asyncio.create_task(self._watch(name, process)))

    async def delete_job(self, run: EvolutionRun, name: str) -> None:
        worker = self._workers.pop(name)
        for stop in (worker.process.terminate, worker.process.kill):
            if worker.process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    stop()
                await asyncio.wait([worker.watcher], timeout=GRACE_SECONDS)

    async def set_gateway(self, run: EvolutionRun, running: bool) -> None:
        if running and not self._port:
            gateway = serving(self.open(""), self._token, self._manifest.credentials, "127.0.0.1", 0, GRACE_SECONDS)
            self._port = await self._stack.enter_async_context(gateway)
            self.changed.set()

    def _keep(self, resource: Object) -> None:
        if isinstance(resource, Generation):
            self._generations[resource.spec.index] = resource
        elif isinstance(resource, Evaluation):
            self._evaluations[resource.name] = resource
        else:
            self.run = resource

    async def _watch(self, name: str, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        output = b""
        while block := await process.stdout.read(2**16):
            output = (output + block)[-2000:]
        ending = f"the worker exited with code {await process.wait()}: {output.decode(errors='replace').strip()}"
        if worker := self._workers.get(name):
            worker.state = replace(worker.state, ended=ending)
        self.changed.set()
