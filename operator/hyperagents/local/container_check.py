"""`domain check` for tasks in containers: each answer is made and graded in fresh ones, as in a run."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass

from hyperagents.api.container import Container, TaskContainers
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.records import sandbox_of
from hyperagents.api.spec import SandboxSpec
from hyperagents.domain import Dataset, Grade, Task
from hyperagents.runtime.settings import SandboxLimits, SandboxSettings, SourceSettings
from hyperagents.sandbox.containers import ContainerHost, require_tools
from hyperagents.worker.prepare import task_images
from hyperagents.worker.trial.container_task import BREAKDOWNS, ContainerTask
from hyperagents.worker.trial.grading import Grading


@dataclass(frozen=True)
class Checked:
    task: str
    reference: Grade | None
    empty: Grade | None
    """None where the task could not be tried."""
    fault: str | None


async def check_in_containers(
    grading: Grading, dataset: Dataset, sources: SourceSettings, on_note: Callable[[str], None]
) -> list[Checked]:
    require_tools()
    tasks, checked = task_images.all_tasks(dataset), dict[str, Checked]()
    pending, name = list(reversed(tasks)), grading.prepared.name
    for note in dataset.notes:
        on_note(f"{name}: {note}")

    async def lane() -> None:
        while pending:
            task = pending.pop()
            try:
                pinned = await task_images.pin([task], dataset, sources)
                checked[task.id] = await _check(task, pinned[task.id], grading)
            except Blocked as blocked:
                if blocked.problem.reason is Reason.PROVIDER_UNAVAILABLE:  # that says nothing about the task
                    raise
                checked[task.id] = Checked(task.id, None, None, str(blocked))
            except BREAKDOWNS as error:
                checked[task.id] = Checked(task.id, None, None, f"it breaks down: {error}")
            on_note(
                f"{name}: {len(checked)} of {len(tasks)}, {task.id} is {'not ' * bool(checked[task.id].fault)}sound"
            )

    at_once = grading.spec.domain(name).concurrency or grading.spec.max_jobs or os.cpu_count() or 1
    try:
        async with asyncio.TaskGroup() as lanes:
            for _ in range(at_once):
                lanes.create_task(lane())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [checked[task.id] for task in tasks]


async def _check(task: Task, containers: TaskContainers, grading: Grading) -> Checked:
    def limits_for(container: Container) -> SandboxLimits:
        return SandboxLimits.of(sandbox_of(grading.spec, grading.prepared.name, SandboxSpec(), container.amounts()))

    agents, verifiers = limits_for(containers.agent), limits_for(containers.verifier or containers.agent)
    settings = SandboxSettings(isolation="bubblewrap", limits=agents, verifier_limits=verifiers)
    async with ContainerHost(settings, containers, grading.relay.on_call) as host:
        place, domain = ContainerTask(task, host, grading), grading.domain
        await place.mirrors.require_up()
        await grading.require_fit_sandbox(host.inspection)
        reference = await place.rehearse(domain.reference_answer)
        empty = await place.rehearse(domain.empty_answer) or Grade(0)
    fault, doubt = domain.check_grades(reference, empty), (reference or empty).doubt
    if doubt and (fault or not reference):
        fault = "; ".join(filter(None, [f"its verifier seems broken: {doubt}", fault]))
    return Checked(task.id, reference, empty, fault)
