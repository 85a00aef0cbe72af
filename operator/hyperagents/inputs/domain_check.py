"""Checks a domain's grading without an agent: reference answers must get full marks, and empty answers none."""

import asyncio
import contextlib
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from hyperagents.agents.relay import Relay
from hyperagents.agents.roles import grader_of
from hyperagents.api.run import GraderSettings
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.history import load_tree
from hyperagents.archive.lineage import copy_grader
from hyperagents.archive.store import Bucket
from hyperagents.archive.tree import Tree
from hyperagents.domain import AgentFailure, Grade, Task
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.server import serving
from hyperagents.inputs import domain_packages, own_process
from hyperagents.inputs.container_check import Checked, check_in_containers
from hyperagents.inputs.datasets import load_here
from hyperagents.inputs.judges import can_be_checked
from hyperagents.inputs.manifest import Manifest
from hyperagents.inputs.task_list import as_task_list
from hyperagents.records.trial_faults import DomainFailure
from hyperagents.runtime.settings import SandboxSettings, SourceSettings
from hyperagents.sandbox.host.absent import AbsentSandbox
from hyperagents.sandbox.host.environment import Environments
from hyperagents.sandbox.host.shared import SandboxHost
from hyperagents.trials import grading
from hyperagents.trials.contenders import OwnAnswer
from hyperagents.trials.judge_check import check_judge
from hyperagents.trials.runner import run_trial, side_by_side
from hyperagents.trials.shared_sandbox import SharedSandbox
from hyperagents.trials.task import TROUBLE, TrialTask

__all__ = ["Checked", "check_domains", "sound_tasks", "without_task_lists"]

TRACEBACK = "Traceback (most recent call last):"


async def check_domains(
    manifest: Manifest,
    sandbox: Callable[[], SandboxSettings],
    only: str | None = None,
    on_note: Callable[[str], None] = lambda _: None,
) -> AsyncIterator[tuple[str, list[Checked]]]:
    """`on_note` hears of each judge, and of tasks in containers: which are skipped, and each as it is checked."""
    with tempfile.TemporaryDirectory() as folder:
        settings = manifest.mount_sources(Path(folder, "mounts"))
        bucket = Bucket(Path(folder))
        await bucket.put(layout.RUN, manifest.run.encode())
        # A domain that grades with a model is checked with that model, under the manifest's budget.
        async with serving(bucket, token := secrets.token_hex(32), manifest.credentials, "127.0.0.1", 0, 1) as port:
            for index, spec in enumerate(manifest.run.spec.domains):
                if only not in (None, spec.name):
                    continue
                where, grader = f"spec.domains[{index}]", None
                if spec.grader:
                    field, agent = f"{where}.grader", manifest.run.spec.agent
                    lineage, started = await copy_grader(manifest.archive_of, spec.grader, agent, bucket, field)
                    grader = (await load_tree(bucket, lineage), started)
                check = _Check(manifest.run.spec, index, settings, Path(folder), grader, port, token)
                if spec.requirements:
                    packages = domain_packages.install_cached(spec, where, settings, Path(folder))
                    yield spec.name, await own_process.call_async(packages, check.in_own_process, sandbox, on_note)
                else:
                    yield spec.name, await check.here(sandbox, on_note)


@dataclass(frozen=True)
class _Check:
    """The check of one domain. `port` and `token` are the gateway's."""

    spec: RunSpec
    index: int
    settings: SourceSettings
    scratch: Path
    grader: tuple[Tree, GraderSettings | None] | None
    port: int
    token: str

    def in_own_process(self, sandbox: Callable[[], SandboxSettings], on_note: Callable[[str], None]) -> list[Checked]:
        return [
            replace(each, reference=_plain(each.reference), empty=_plain(each.empty))
            for each in asyncio.run(self.here(sandbox, on_note))
        ]

    async def here(self, sandbox: Callable[[], SandboxSettings], on_note: Callable[[str], None]) -> list[Checked]:
        loaded = load_here(self.spec, self.index, self.settings, self.scratch)
        async with contextlib.AsyncExitStack() as stack:
            gateway = GatewayClient(f"http://127.0.0.1:{self.port}", self.token, "domain-check-0")
            relay = Relay(await stack.enter_async_context(gateway))
            grader = grader_of(*self.grader) if self.grader else None
            marking = grading.Grading(loaded.domain, loaded.prepared, self.spec, relay, grader, True)
            marking.require_fit_machine()
            for judge in loaded.prepared.judges or ():
                is_checked = loaded.dataset.rated and can_be_checked(loaded.domain)
                found = await check_judge(marking, judge, loaded.dataset.rated, is_kept=False) if is_checked else judge
                on_note(f"{found.message}.")
            if loaded.prepared.containers:
                return await check_in_containers(marking, loaded.dataset, self.settings, on_note)
            host: Environments = AbsentSandbox()
            if marking.needs_sandbox:
                host = await stack.enter_async_context(SandboxHost(sandbox(), relay.on_call))
                await marking.require_fit_sandbox(host)
            return await _check(marking, [task for each in loaded.dataset.splits.values() for task in each], host)


def _plain(grade: Grade | None) -> Grade | None:
    """Without numbers of the domain's own types, such as numpy's, which the parent process might not have."""
    if not grade:
        return None
    metrics = {name: float(value) for name, value in grade.metrics.items()}
    return replace(grade, score=float(grade.score), valid=bool(grade.valid), metrics=metrics)


def without_task_lists(manifest: Manifest) -> Manifest:
    spec = manifest.run.spec
    domains = [domain.but(task_list=None) for domain in spec.domains]
    return replace(manifest, run=manifest.run.but(spec=spec.but(domains=domains)))


def sound_tasks(tasks: list[Checked]) -> str:
    """As a file for `taskList`."""
    return as_task_list(task.task for task in tasks if not task.fault)


async def _check(marking: grading.Grading, tasks: list[Task], sandboxes: Environments) -> list[Checked]:
    domain, failures = marking.domain, dict[int, str]()
    environment = SharedSandbox(sandboxes, marking.prepared.concurrency)

    async def grades_of(answer_of: grading.AnswerOf) -> dict[int, Grade | None]:
        grades: dict[int, Grade | None] = {}

        async def try_on(position: int, task: Task) -> None:
            try:
                finished = await run_trial(OwnAnswer(answer_of), TrialTask(task, position, marking), environment)
                grades[position] = finished.grade
            except AgentFailure as error:
                grades[position] = grading.failed(str(error))
            except TROUBLE as error:
                grades[position] = grading.failed(f"it brought the sandbox down: {error}")
                if isinstance(error, DomainFailure):
                    failures.setdefault(position, f"the domain fails: {str(error).strip().removeprefix(TRACEBACK)}")

        await side_by_side(try_on(position, task) for position, task in enumerate(tasks))
        return grades

    references, empties = await grades_of(domain.reference_answer), await grades_of(domain.empty_answer)
    checked = []
    for n, task in enumerate(tasks):
        reference, empty = references[n], empties[n] or Grade(0)
        checked.append(Checked(task.id, reference, empty, failures.get(n) or domain.check_grades(reference, empty)))
    return checked
