"""`domain check` for tasks in containers: each answer is made and graded in fresh ones, as in a run."""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from hyperagents.api.container import Container, TaskContainers
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.sandbox import SandboxSpec
from hyperagents.domain import Dataset, Grade, Task
from hyperagents.inputs import task_images
from hyperagents.records.orders import sandbox_of
from hyperagents.runtime.settings import SandboxLimits, SandboxSettings, SourceSettings
from hyperagents.sandbox.host.containers import ContainerHost, require_tools
from hyperagents.sandbox.images import lookup
from hyperagents.trials.grading import Grading
from hyperagents.trials.own_containers import OwnContainers
from hyperagents.trials.probes import NEEDS_PROCESSES, Probes
from hyperagents.trials.runner import run_trial
from hyperagents.trials.task import BREAKDOWNS, TrialTask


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
    tasks, name, progress = task_images.all_tasks(dataset), grading.prepared.name, _progress_file(grading, dataset)
    checked, found, outages = _sound_so_far(progress), dict[str, str](), list[Blocked]()
    pending = [task for task in reversed(tasks) if task.id not in checked]
    for note in dataset.notes:
        on_note(f"{name}: {note}")
    if checked:
        on_note(f"{name}: {len(checked)} tasks were found sound before an outage ended the last check")

    async def lane() -> None:
        while pending and not outages:
            task = pending.pop()
            try:
                pinned = await task_images.pin([task], dataset, sources, found)
                checked[task.id] = await _check(task, pinned[task.id], grading)
            except Blocked as blocked:
                if blocked.problem.reason is Reason.PROVIDER_UNAVAILABLE:  # that says nothing about the task
                    outages.append(blocked)
                    return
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
    if outages:
        sound = [each for each in checked.values() if not each.fault]
        progress.parent.mkdir(exist_ok=True)
        progress.write_bytes(TypeAdapter(list[Checked]).dump_json(sound))
        again = f"Then run this command again, which skips the {len(sound)} tasks found sound so far"
        raise Blocked(Reason.PROVIDER_UNAVAILABLE, f"{outages[0]}. {again}")
    progress.unlink(missing_ok=True)
    return [checked[task.id] for task in tasks]


def _progress_file(grading: Grading, dataset: Dataset) -> Path:
    """A registry may allow fewer pulls in a day than a check needs. Any change to the domain starts the check anew."""
    parts = [grading.prepared, grading.spec.domain(grading.prepared.name), grading.spec.sandbox]
    containers = [task.containers for task in task_images.all_tasks(dataset) if task.containers]
    digest = hashlib.sha256(b"".join(part.encode() for part in (*parts, *containers))).hexdigest()
    return lookup.cache_folder() / "checks" / f"{digest}.json"


def _sound_so_far(progress: Path) -> dict[str, Checked]:
    with contextlib.suppress(OSError, ValueError):
        return {each.task: each for each in TypeAdapter(list[Checked]).validate_json(progress.read_bytes())}
    return {}


async def _check(task: Task, containers: TaskContainers, grading: Grading) -> Checked:
    def limits_for(container: Container) -> SandboxLimits:
        return SandboxLimits.of(sandbox_of(grading.spec, grading.prepared.name, SandboxSpec(), container.amounts()))

    agents, verifiers = limits_for(containers.agent), limits_for(containers.verifier or containers.agent)
    settings = SandboxSettings(isolation="bubblewrap", limits=agents, verifier_limits=verifiers)
    async with ContainerHost(settings, containers, grading.relay.on_call) as host:
        await grading.require_fit_sandbox(host.inspection)
        probes = Probes(run_trial, TrialTask(task, 0, grading), OwnContainers(host))
        reference, needs_processes = await probes.grade_reference()
        empty = await probes.grade_empty()
    fault, doubt = grading.domain.check_grades(reference, empty), (reference or empty).doubt
    if needs_processes:
        fault = NEEDS_PROCESSES
    elif doubt and (fault or not reference):
        fault = "; ".join(filter(None, [f"its verifier seems broken: {doubt}", fault]))
    elif fault and reference and reference.score < 1 and reference.excuse:
        fault = f"its solution did not run through ({reference.excuse}); {fault}"
    return Checked(task.id, reference, empty, fault)
