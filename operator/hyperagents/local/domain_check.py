"""Checks a domain's grading without an agent: reference answers must get full marks, and empty answers none."""

import tempfile
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.api.base import BadInput
from hyperagents.api.records import Answer
from hyperagents.api.settings import SandboxSettings
from hyperagents.domain import Grade, Task
from hyperagents.local.manifest import Manifest
from hyperagents.sandbox.client import HttpReply, Sandbox
from hyperagents.sandbox.host import SandboxHost
from hyperagents.worker import grading
from hyperagents.worker.batch import work_through
from hyperagents.worker.datasets import LoadedDomain, load_domain
from hyperagents.worker.handle import TaskHandle


@dataclass(frozen=True)
class Checked:
    task: str
    reference: Grade
    empty: Grade

    @property
    def is_sound(self) -> bool:
        return self.reference.score == 1 and self.empty.score == 0


async def check_domains(
    manifest: Manifest, sandbox: Callable[[], SandboxSettings]
) -> AsyncIterator[tuple[str, list[Checked]]]:
    with tempfile.TemporaryDirectory() as folder:
        settings = manifest.mount_sources(Path(folder, "mounts"))
        for index, spec in enumerate(manifest.run.spec.domains):
            loaded = load_domain(spec, index, settings, Path(folder))
            tasks = [task for split in loaded.dataset.splits.values() for task in split]
            references, empties = [
                await _grades(loaded, tasks, [answer(task) for task in tasks], spec.concurrency, sandbox)
                for answer in (loaded.domain.reference_answer, loaded.domain.empty_answer)
            ]
            yield spec.name, [Checked(task.id, references[n], empties[n]) for n, task in enumerate(tasks)]


async def _grades(
    loaded: LoadedDomain,
    tasks: list[Task],
    answers: list[Any],
    concurrency: int,
    settings: Callable[[], SandboxSettings],
) -> dict[int, Grade]:
    domain, name, grades = loaded.domain, loaded.prepared.name, {}

    async def grade(sandbox: Sandbox | None, position: int) -> None:
        handle = TaskHandle(str(position), name, sandbox, _no_judge)
        grades[position] = await grading.grade(domain, tasks[position], Answer(value=answers[position]), handle)

    async def blame(position: int, failure: str) -> None:
        grades[position] = grading.failed(failure)

    if not domain.grades_in_sandbox:
        for position in range(len(tasks)):
            await grade(None, position)
        return grades
    async with SandboxHost(settings(), _no_models) as host:
        await grading.require_fit_sandbox(domain, name, TaskHandle("check", name, await host.fresh(), _no_judge))
        await work_through(range(len(tasks)), concurrency, host.fresh, grade, blame)
    return grades


async def _no_judge(role: str, prompt: str) -> str:
    raise BadInput(f"this domain grades with the {role} model, and `domain check` calls no model; try a small run")


async def _no_models(key: str, path: str, body: bytes) -> HttpReply:
    return HttpReply(401, b"{}")
