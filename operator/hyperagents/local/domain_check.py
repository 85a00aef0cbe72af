"""Checks a domain's grading without an agent: reference answers must get full marks, and empty answers none."""

import contextlib
import secrets
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.api.records import Answer
from hyperagents.archive import layout
from hyperagents.archive.history import load_tree
from hyperagents.archive.lineage import copy_agent
from hyperagents.archive.store import Bucket
from hyperagents.domain import AgentFailure, Grade, Handle, Task
from hyperagents.gateway.server import serving
from hyperagents.local.manifest import Manifest
from hyperagents.runtime.settings import SandboxSettings
from hyperagents.sandbox.client import Sandbox
from hyperagents.sandbox.host import SandboxHost
from hyperagents.worker.gateway_client import GatewayClient
from hyperagents.worker.prepare.datasets import load_domain
from hyperagents.worker.relay import Relay
from hyperagents.worker.trial import grading
from hyperagents.worker.trial.batch import work_through
from hyperagents.worker.trial.handle import TaskHandle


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
        bucket = Bucket(Path(folder))
        async with _judges(manifest, bucket) as relay:
            for index, spec in enumerate(manifest.run.spec.domains):
                loaded, grader = load_domain(manifest.run.spec, index, settings, Path(folder)), None
                if spec.grader:
                    field = f"spec.domains[{index}].grader"
                    grader = await load_tree(bucket, await copy_agent(manifest.archive_of, spec.grader, bucket, field))
                marking = grading.Grading(loaded.domain, loaded.prepared, relay, grader)
                async with contextlib.AsyncExitStack() as stack:
                    host = None
                    if marking.needs_sandbox:
                        host = await stack.enter_async_context(SandboxHost(sandbox(), relay.on_call))
                        await marking.require_fit_sandbox(host)
                    yield (
                        spec.name,
                        await _check(marking, [t for each in loaded.dataset.splits.values() for t in each], host),
                    )


@contextlib.asynccontextmanager
async def _judges(manifest: Manifest, bucket: Bucket) -> AsyncIterator[Relay]:
    """A domain that grades with a model is checked with that model, under the manifest's budget."""
    token = secrets.token_hex(32)
    await bucket.put(layout.RUN, manifest.run.encode())
    async with (
        serving(bucket, token, manifest.credentials, "127.0.0.1", 0, 1) as port,
        GatewayClient(f"http://127.0.0.1:{port}", token) as gateway,
    ):
        yield Relay(gateway, manifest.run.spec, after_search=True, indispensable=True)


async def _check(marking: grading.Grading, tasks: list[Task], host: SandboxHost | None) -> list[Checked]:
    domain = marking.domain
    references = await _grades(marking, tasks, domain.reference_answer, host)
    empties = await _grades(marking, tasks, domain.empty_answer, host)
    return [
        Checked(task.id, references.get(n), empties[n], domain.check_grades(references.get(n), empties[n]))
        for n, task in enumerate(tasks)
    ]


async def _grades(
    marking: grading.Grading,
    tasks: list[Task],
    answer_of: Callable[[Task, Handle], Awaitable[Any]],
    host: SandboxHost | None,
) -> dict[int, Grade]:
    """In two steps with a reset between them, as in a run."""
    answers: dict[int, Answer] = {}
    grades: dict[int, Grade] = {}

    async def set_up() -> Sandbox | None:
        return await marking.set_up(host) if host else None

    async def answer(sandbox: Sandbox | None, position: int) -> None:
        handle = TaskHandle(str(position), marking.prepared.name, sandbox, marking.relay.ask)
        try:
            value = await answer_of(tasks[position], handle)
        except AgentFailure as error:
            await blame(position, str(error))
        else:
            answers.update({} if value is None else {position: Answer(value=value)})

    async def grade(sandbox: Sandbox | None, position: int) -> None:
        grades[position] = await marking.grade(tasks[position], position, answers[position], sandbox)

    async def blame(position: int, failure: str) -> None:
        grades[position] = grading.failed(failure)

    await work_through(range(len(tasks)), marking.prepared.concurrency, set_up, answer, blame)
    await work_through(sorted(answers), marking.prepared.concurrency, set_up, grade, blame)
    return grades
