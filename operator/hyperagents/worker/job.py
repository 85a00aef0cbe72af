"""One Job, from its order to its stored result."""

import logging
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from hyperagents.agents.relay import Relay
from hyperagents.api.progress import Blocked, Problem, Reason, shorten
from hyperagents.archive import layout
from hyperagents.archive.store import required
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.protocol import role_for
from hyperagents.inputs import domain_packages, packages
from hyperagents.records.orders import EditOrder, JobResult, Order, PrepareOrder, SelectOrder
from hyperagents.runtime.scratch import lack_of_room
from hyperagents.runtime.settings import WorkerSettings
from hyperagents.sandbox.host.absent import AbsentSandbox
from hyperagents.sandbox.host.containers import ContainerHost
from hyperagents.sandbox.host.environment import Environments
from hyperagents.sandbox.host.shared import SandboxHost
from hyperagents.worker import mounting
from hyperagents.worker.canary import require_enforcement
from hyperagents.worker.edit.job import edit
from hyperagents.worker.evaluate import run_trials
from hyperagents.worker.select import select

log = logging.getLogger(__name__)


async def run_job(settings: WorkerSettings, token: str, scratch: Path) -> None:
    async with GatewayClient(settings.gateway, token, settings.job) as gateway:
        if await gateway.get(layout.result(settings.job)) is not None:
            return  # Kubernetes may start a Job's program twice
        try:
            order = await required(gateway, layout.order(settings.job), Order.unpack)
            result = await _carry_out(order, settings, gateway, scratch)
        except Blocked as blocked:
            result = JobResult(problem=_lack_of_room(blocked, settings) or blocked.problem)
        except Exception as error:
            log.exception("the worker failed")
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            message = shorten("the worker failed: " + "".join(traceback.format_exception(cause, limit=-2)))
            result = JobResult(
                problem=_lack_of_room(cause, settings) or Problem(reason=Reason.INTERRUPTED, message=message)
            )
        await gateway.settle()
        await gateway.put(layout.result(settings.job), result.encode())


def _lack_of_room(error: BaseException, settings: WorkerSettings) -> Problem | None:
    """Under the embedded engine, whose workers all use its folder in TMPDIR."""
    is_the_archives = isinstance(error, Blocked) and error.problem.reason is Reason.STORAGE_UNAVAILABLE
    if not settings.sandbox.unpacked or is_the_archives:
        return None
    message = lack_of_room(error, settings.sandbox.unpacked.parent)
    return Problem(reason=Reason.SANDBOX_UNFIT, message=message) if message else None


async def _carry_out(order: Order, settings: WorkerSettings, gateway: GatewayClient, scratch: Path) -> JobResult:
    work = order.work
    if isinstance(work, PrepareOrder):
        from hyperagents.worker.prepare.job import prepare  # its imports would slow every other Job

        return JobResult(prepared=await prepare(order, work, settings.sources, gateway, scratch))
    await gateway.check(role_for(order.spec, work.domain, work.model) if work.type == "evaluate" else None)
    relay = Relay(gateway)
    async with _sandbox(order, settings, relay) if order.needs_sandbox else nullcontext(AbsentSandbox()) as host:
        if isinstance(work, SelectOrder):
            return JobResult(choice=await select(order, work, gateway, host))
        if isinstance(work, EditOrder):
            return await edit(order, work, host, relay, scratch)
        assert order.prepared
        domain = order.prepared.domain(work.domain)
        # Only now, since the sandbox is set up from the worker's own packages.
        if folder := await domain_packages.unpacked(gateway, domain, settings.sandbox.unpacked or scratch):
            domain_packages.activate(folder)
        return await run_trials(order, work, host, relay, scratch)


@asynccontextmanager
async def _sandbox(order: Order, settings: WorkerSettings, relay: Relay) -> AsyncIterator[Environments]:
    gateway, work = relay.gateway, order.work
    host: SandboxHost | ContainerHost = (
        ContainerHost(settings.sandbox, order.containers, relay.on_call)
        if order.containers
        else SandboxHost(settings.sandbox, relay.on_call)
    )
    async with host:
        if settings.check_policy:
            await require_enforcement(gateway)
        assert order.prepared
        packages.provide_token_tables(host)
        if not isinstance(work, SelectOrder):  # a selector needs none, and on a cluster each would be a download
            await mounting.provide(gateway, order.prepared.mounts or (), host, settings.sandbox.unpacked)
        if order.prepared.packages:
            await packages.provide(gateway, order.prepared.packages, host)
        yield host
