"""Runs a draft's trials: in this worker if they need nothing else, and otherwise in Jobs of their own."""

import asyncio
import logging
import secrets
from dataclasses import dataclass
from pathlib import Path

from hyperagents.agents.relay import Relay
from hyperagents.api.evaluation import DraftSpec, Evaluation, EvaluationSpec, EvaluationStatus
from hyperagents.api.progress import Blocked, Problem, Reason
from hyperagents.api.rounds import DRAFT
from hyperagents.archive import layout
from hyperagents.archive.store import read
from hyperagents.records.draft import NO_ROOM, Draft, DraftRequest
from hyperagents.records.orders import EditOrder, EvaluateOrder, Order
from hyperagents.sandbox.host.absent import AbsentSandbox
from hyperagents.search.policies import policy_of
from hyperagents.worker.evaluate import run_trials

# How long a draft may have no running Job. A task's own image may take long to pull.
START_SECONDS, CONTAINER_START_SECONDS = 300, 900
SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 2
NO_MONEY = "this edit's spending limit, or the run's budget, cannot pay for more trials"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ending:
    """How a draft's trials ended in one domain. Nothing is set if they all ran."""

    broken: str | None = None
    """Why the draft does not start there."""
    stopped: str | None = None
    """What stopped them, by no fault of the draft's."""


@dataclass(frozen=True)
class Scoring:
    order: Order
    work: EditOrder
    relay: Relay
    scratch: Path

    async def run(self, draft: Draft) -> dict[str, Ending]:
        """By domain. Trials that are already stored are not run again."""
        orders = {domain: self._order(draft, domain) for domain in draft.new}
        here = {domain: order for domain, order in orders.items() if self._can_run_here(order, domain)}
        endings = {domain: await self._run_here(order) for domain, order in here.items()}
        elsewhere = [domain for domain in orders if domain not in here]
        return endings | (await self._run_in_jobs(draft, elsewhere) if elsewhere else {})

    def _order(self, draft: Draft, domain: str) -> Order:
        positions = draft.new[domain]
        work = EvaluateOrder(
            agent=self.work.id,
            lineage=[*self.work.lineage, draft.commit],
            domain=domain,
            positions={"train": (positions[0], positions[-1] + 1)},
            only=positions,
            round=DRAFT.name,
            purpose="draft",
            totals={"train": len(positions)},
            answerer=policy_of(self.order.spec).staged_round.answerer,
        )
        return self.order.but(work=work)

    def _can_run_here(self, order: Order, name: str) -> bool:
        assert order.prepared
        domain, own_image = order.prepared.domain(name), order.spec.domain(name).worker_image
        # An edit's worker has the first image that a domain names.
        our_image = next(filter(None, (each.worker_image for each in order.spec.domains)), "worker")
        return not (order.needs_sandbox or domain.containers) and (own_image or domain.worker_image) == our_image

    async def _run_here(self, order: Order) -> Ending:
        assert isinstance(order.work, EvaluateOrder)
        try:
            result = await run_trials(order, order.work, AbsentSandbox(), self.relay, self.scratch)
        except Blocked as blocked:
            log.warning("a draft's trials were stopped: %s", blocked)
            return _stopped_by(blocked.problem)
        except Exception:  # as if a Job of its own had died
            log.exception("a draft's trials failed")
            return _stopped_by(None)
        return Ending(broken=result.broken)

    async def _run_in_jobs(self, draft: Draft, domains: list[str]) -> dict[str, Ending]:
        assert self.order.prepared
        gateway, prepared = self.relay.gateway, self.order.prepared
        # A suspended edit starts again under the same Job's name, and its earlier Evaluations have ended.
        stem = f"{gateway.job}-draft{draft.number}-{secrets.token_hex(2)}"
        names = {domain: f"{stem}-{domain.replace('_', '.')}" for domain in domains}
        request = DraftRequest(evaluations={names[domain]: self._spec(draft, domain) for domain in domains})
        await gateway.put(layout.draft_request(gateway.job), request.encode())
        has_containers = any(prepared.domain(domain).containers for domain in domains)
        statuses = await self._wait_for(names, CONTAINER_START_SECONDS if has_containers else START_SECONDS)
        await gateway.put(layout.draft_request(gateway.job), DraftRequest().encode())
        return {domain: _ending_of(status) for domain, status in statuses.items()}

    def _spec(self, draft: Draft, domain: str) -> EvaluationSpec:
        own = DraftSpec(child=self.work.id, commit=draft.commit, positions=draft.new[domain])
        # The driver knows the run's name.
        spec = EvaluationSpec(run="run", generation=self.work.parent, domain=domain, splits=["train"], draft=own)
        return spec.in_round(policy_of(self.order.spec).staged_round)

    async def _wait_for(self, names: dict[str, str], patience: float) -> dict[str, EvaluationStatus]:
        """Until they are all over, or none of them has had a running Job for `patience` seconds."""
        pause, idle = SHORTEST_PAUSE, 0.0
        while True:
            await asyncio.sleep(pause)
            statuses = {}
            for domain, name in names.items():
                found = await read(self.relay.gateway, layout.evaluation(name), Evaluation)
                statuses[domain] = found.status if found else EvaluationStatus()
            idle = 0 if any(status.phase == "Running" for status in statuses.values()) else idle + pause
            if idle > patience or all(status.is_over for status in statuses.values()):
                return statuses
            pause = min(LONGEST_PAUSE, pause * 1.1)


def _ending_of(status: EvaluationStatus) -> Ending:
    if status.broken:
        return Ending(broken=status.message)
    if status.phase == "Succeeded":
        return Ending()
    if not status.is_over or status.message == NO_ROOM:
        return Ending(stopped=NO_ROOM)
    return _stopped_by(next(filter(None, (shard.problem for shard in status.shards)), None))


def _stopped_by(problem: Problem | None) -> Ending:
    """The problem's own message is not for the editor, since a domain's error may quote what is held out."""
    reason = problem.reason if problem else Reason.INTERRUPTED
    if reason is Reason.OUT_OF_BUDGET:
        return Ending(stopped=NO_MONEY)
    if reason is Reason.INTERRUPTED:
        return Ending(stopped="the Job that ran its trials died")
    what = "an outage" if reason.is_transient else "a problem with the run's set-up"
    return Ending(stopped=f"{what} ({reason.value}) stopped its trials, which is not the draft's fault")
