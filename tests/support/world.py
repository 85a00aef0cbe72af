"""The real driver on a platform in memory, with workers whose results a test chooses."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.progress import Problem
from hyperagents.api.rounds import Series
from hyperagents.api.run import EvolutionRun, Prepared, PreparedDomain
from hyperagents.api.spec import RunSpec
from hyperagents.api.spend import Spend
from hyperagents.archive import layout, trials
from hyperagents.reconcile.driver import Driver
from hyperagents.reconcile.platform import ArchiveLocation, Stale
from hyperagents.reconcile.state import GatewayState, JobState, Observed
from hyperagents.records.orders import (
    EditOrder,
    EditResult,
    EvaluateOrder,
    JobResult,
    ParentChoice,
    SelectOrder,
    ShardResult,
)
from hyperagents.records.trial import Trace, Trial, TrialRecord
from hyperagents.search.inventory import Inventory
from hyperagents.search.policies import policy_of
from support.manifests import run_document

IN_FORCE = {"concurrency": 1, "task_timeout_seconds": 1, "task_limits": {}, "sandbox_image": "s", "worker_image": "w"}


class Died(Exception):
    """The driver's process was killed."""


class World:
    """It is the driver's platform and its archive. As on a cluster, a write for an old version fails."""

    location = "memory"

    def __init__(self, sizes=None, **spec):
        run = EvolutionRun.model_validate(run_document(**spec))
        self.run = run.but(metadata=run.metadata.but(uid="run"))
        self.sizes = sizes or {"train": 20, "validation": 20, "test": 40}
        self.now, self.serials = datetime(2030, 1, 1, tzinfo=UTC), count()
        self.generations, self.evaluations, self.jobs, self.orders, self.files = {}, {}, {}, {}, {}
        self.started, self.gateway, self.writes = [], False, 0
        self.quality = lambda index: min(1, 0.2 + index / 10)
        self.solves = lambda index, split, position: position % 10 < round(10 * self.quality(index))
        self.tokens = lambda index: 100
        self.pastes = lambda index: False
        self.driver, self.view, self.writes_to_live = Driver(self), None, None
        self.inventory = Inventory()

    @property
    def status(self):
        return self.run.status

    @property
    def outcomes(self):
        return [generation.status.outcome for _, generation in sorted(self.generations.items())]

    @property
    def running(self):
        return [name for name, job in self.jobs.items() if not job.ended]

    def snapshot(self):
        inventory = Inventory([*self.generations.values(), *self.evaluations.values()])
        return Observed(self.run, self.now, inventory, dict(self.jobs), GatewayState(ready=self.gateway))

    def step(self, view=None, driver=None):
        """One pass, on the world as it is or as it once was."""
        self.view = view or self.snapshot()
        asyncio.run((driver or self.driver).step(self.view.run))

    def reconcile(self):
        for _ in range(100):
            before = self.snapshot()
            self.step()
            if self.snapshot() == before:
                return
        raise AssertionError("the driver never comes to rest")

    def edit(self, **changes):
        spec = RunSpec.model_validate(self.run.spec.wire() | changes)
        self.keep(self.run.but(spec=spec, metadata=self.run.metadata.but(generation=self.run.metadata.generation + 1)))
        self.reconcile()

    def apply(self, evaluation):
        asyncio.run(self.create(Evaluation.model_validate(evaluation)))

    def end(self, job, result=None):
        self.files[layout.result(job)] = (result or self.good_result(self.orders[job])).encode()
        self.jobs[job] = JobState(ended="exited")

    def problem(self, reason):
        return JobResult(problem=Problem(reason=reason, message="mend it", budget=self.run.spec.budget))

    def play(self, choose=lambda work: None, rounds=400, pause=301):
        """Ends Jobs with what `choose` returns, or well, until nothing is left to wait for."""
        for _ in range(rounds):
            self.reconcile()
            if self.status.phase in ("Succeeded", "Failed") and not self.running:
                break
            for job in self.running[:1]:
                self.end(job, choose(self.orders[job].work))
            self.now += timedelta(seconds=1 if self.running else pause)
        self.reconcile()
        return self

    def good_result(self, order):
        work = order.work
        if isinstance(work, SelectOrder):
            return JobResult(choice=ParentChoice(parent=0, selector=0))
        if isinstance(work, EditOrder):
            return JobResult(edit=EditResult(commit=str(work.index)))
        if isinstance(work, EvaluateOrder):
            return JobResult(shard=self._run_trials(work, order.prepared.domain(work.domain).grading))
        if order.prepared:
            return JobResult(prepared=order.prepared)
        domains = [
            policy_of(order.spec).staged(
                PreparedDomain(name=domain.name, digest="d", sizes=self.sizes, stages=domain.stages, **IN_FORCE)
            )
            for domain in order.spec.domains
        ]
        return JobResult(prepared=Prepared(seed_commit="0", domains=domains))

    def _run_trials(self, work, grading):
        tokens = self.tokens(work.agent)
        scores = {
            s: {p: float(self.solves(work.agent, s, p)) for p in range(*ends)} for s, ends in work.positions.items()
        }
        for split, each in scores.items():
            for position, score in each.items():
                trial = Trial(task=str(position), purpose=work.purpose, grading=grading, score=score, valid=True)
                trial = trial.but(pasted=(split == "train" and self.pastes(work.agent)) or None)
                record = trials.encode(TrialRecord(trial.but(usage=Spend(tokens=tokens)), Trace()))
                for series in Series(work.lineage[-1], work.round, work.domain, split).repeated(work.repeats):
                    self.files.setdefault(layout.trial(series, position, grading), record)
        return ShardResult(
            scores={s: list(each.values()) for s, each in scores.items()},
            invalid=dict.fromkeys(scores, 0),
            usage={split: Spend(tokens=tokens * len(each)) for split, each in scores.items()},
        )

    def stored(self, resource):
        if isinstance(resource, Generation):
            return self.generations.get(resource.spec.index)
        return self.evaluations.get(resource.name) if isinstance(resource, Evaluation) else self.run

    def keep(self, resource):
        resource = resource.but(metadata=resource.metadata.but(resource_version=str(next(self.serials))))
        if isinstance(resource, Generation):
            self.generations[resource.spec.index] = resource
        elif isinstance(resource, Evaluation):
            self.evaluations[resource.name] = resource
        else:
            self.run = resource
        return resource

    def _write(self):
        self.writes += 1
        if self.writes_to_live is not None:
            if not self.writes_to_live:
                raise Died
            self.writes_to_live -= 1

    # The platform

    def observe(self, run):
        """Like a real platform it keeps one inventory, and tells it what differs in this view."""
        known, seen = (each.agents | each.evaluations for each in (self.inventory, self.view.inventory))
        for key in known.keys() - seen.keys():
            self.inventory.remove(known[key])
        for key, item in seen.items():
            if known.get(key) is not item:
                self.inventory.put(item)
        self.inventory.catch_up()
        return replace(self.view, inventory=self.inventory)

    def admit(self, run):
        pass

    def uploads(self, run):
        return None

    def archive_for(self, run):
        return ArchiveLocation(self.location)

    def find(self, run, other, field):
        raise AssertionError("no run here draws on another")

    def open(self, location):
        return self

    async def create(self, resource):
        self._write()
        if self.stored(resource):
            raise Stale
        return self.keep(resource.but(metadata=resource.metadata.but(uid=f"uid-{next(self.serials)}")))

    async def write_status(self, before, after):
        self._write()
        if self.stored(before).metadata.resource_version != before.metadata.resource_version:
            raise Stale
        self.keep(after)

    async def start_job(self, run, name, order):
        self._write()
        if name in self.jobs:
            raise Stale
        self.jobs[name], self.orders[name] = JobState(running_since=self.now), order
        self.started.append(name)

    async def delete_job(self, run, name):
        self._write()
        self.jobs.pop(name, None)

    async def set_gateway(self, run, running):
        self.gateway = running

    # The archive

    async def get(self, key, most_bytes=None):
        return self.files.get(key)

    async def put(self, key, data):
        self._write()
        self.files[key] = data

    async def keys(self, prefix):
        return sorted(key for key in self.files if key.startswith(f"{prefix}/"))
