"""Checks a domain's grading without an agent: reference answers must get full marks, and empty answers none."""

import contextlib
import secrets
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.api.records import Answer
from hyperagents.api.settings import SandboxSettings
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket
from hyperagents.domain import AgentFailure, Grade, Handle, Task
from hyperagents.gateway.server import serving
from hyperagents.local.manifest import Manifest
from hyperagents.sandbox.client import Sandbox
from hyperagents.sandbox.host import SandboxHost
from hyperagents.worker import grading
from hyperagents.worker.batch import work_through
from hyperagents.worker.datasets import LoadedDomain, load_domain
from hyperagents.worker.gateway_client import GatewayClient
from hyperagents.worker.handle import TaskHandle
from hyperagents.worker.relay import Relay


@dataclass(frozen=True)
class Checked:
    task: str
    reference: Grade | None
    empty: Grade
    fault: str | None


async def check_domains(
    manifest: Manifest, sandbox: Callable[[], SandboxSettings]
) -> AsyncIterator[tuple[str, list[Checked]]]:
    with tempfile.TemporaryDirectory() as folder:
        settings = manifest.mount_sources(Path(folder, "mounts"))
        async with _judges(manifest, Path(folder)) as relay:
            for index, spec in enumerate(manifest.run.spec.domains):
                loaded = load_domain(spec, index, settings, Path(folder))
                async with contextlib.AsyncExitStack() as stack:
                    host = None
                    if loaded.domain.grades_in_sandbox:
                        host = await stack.enter_async_context(SandboxHost(sandbox(), relay.on_call))
                        handle = TaskHandle("check", spec.name, await host.fresh(), relay.ask)
                        await grading.require_fit_sandbox(loaded.domain, spec.name, handle)
                    yield spec.name, await _check(loaded, host, relay)


@contextlib.asynccontextmanager
async def _judges(manifest: Manifest, folder: Path) -> AsyncIterator[Relay]:
    """A domain that grades with a model is checked with that model, under the manifest's budget."""
    bucket, token = Bucket(folder), secrets.token_hex(32)
    await bucket.put(layout.RUN, manifest.run.encode())
    async with (
        serving(bucket, token, manifest.credentials, "127.0.0.1", 0, 1) as port,
        GatewayClient(f"http://127.0.0.1:{port}", token) as gateway,
    ):
        yield Relay(gateway, after_search=True)


async def _check(loaded: LoadedDomain, host: SandboxHost | None, relay: Relay) -> list[Checked]:
    domain, tasks = loaded.domain, [task for split in loaded.dataset.splits.values() for task in split]
    references = await _grades(loaded, tasks, domain.reference_answer, host, relay)
    empties = await _grades(loaded, tasks, domain.empty_answer, host, relay)
    return [
        Checked(task.id, references.get(n), empties[n], domain.check_grades(references.get(n), empties[n]))
        for n, task in enumerate(tasks)
    ]


async def _grades(
    loaded: LoadedDomain,
    tasks: list[Task],
    answer_of: Callable[[Task, Handle], Awaitable[Any]],
    host: SandboxHost | None,
    relay: Relay,
) -> dict[int, Grade]:
    """In two steps with a reset between them, as in a run."""
    answers: dict[int, Answer] = {}
    grades: dict[int, Grade] = {}

    async def set_up() -> Sandbox | None:
        return await host.fresh() if host else None

    def handle(sandbox: Sandbox | None, position: int) -> Handle:
        return TaskHandle(str(position), loaded.prepared.name, sandbox, relay.ask)

    async def answer(sandbox: Sandbox | None, position: int) -> None:
        try:
            value = await answer_of(tasks[position], handle(sandbox, position))
        except AgentFailure as error:
            await blame(position, str(error))
        else:
            answers.update({} if value is None else {position: Answer(value=value)})

    async def grade(sandbox: Sandbox | None, position: int) -> None:
        grades[position] = await grading.grade(
            loaded.domain, tasks[position], answers[position], handle(sandbox, position)
        )

    async def blame(position: int, failure: str) -> None:
        grades[position] = grading.failed(failure)

    await work_through(range(len(tasks)), loaded.prepared.concurrency, set_up, answer, blame)
    await work_through(sorted(answers), loaded.prepared.concurrency, set_up, grade, blame)
    return grades
