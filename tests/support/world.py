"""Carries out the pure reconcilers' actions on plain values, with workers whose results a test chooses."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.progress import Problem
from hyperagents.api.records import Choice, EditOrder, EditResult, EvaluateOrder, JobResult, SelectOrder, ShardResult
from hyperagents.api.run import EvolutionRun, Prepared, PreparedDomain
from hyperagents.api.spec import RunSpec
from hyperagents.reconcile.plan import plan
from hyperagents.reconcile.state import Create, DeleteJob, GatewayState, JobState, Observed, StartJob, WriteStatus
from hyperagents.reconcile.work import needed_results
from hyperagents.search.stages import in_batches
from support.manifests import run_document

IN_FORCE = {"concurrency": 1, "task_timeout_seconds": 1, "task_limits": {}, "sandbox_image": "s", "worker_image": "w"}


class World:
    def __init__(self, sizes=None, **spec):
        run = EvolutionRun.model_validate(run_document(**spec))
        self.run = run.but(metadata=run.metadata.but(uid="run"))
        self.sizes = sizes or {"train": 20, "validation": 20, "test": 40}
        self.now, self.uids = datetime(2030, 1, 1, tzinfo=UTC), count()
        self.generations, self.evaluations, self.jobs, self.results, self.orders = {}, {}, {}, {}, {}
        self.started, self.gateway = [], False
        self.quality = lambda index: min(1, 0.2 + index / 10)

    @property
    def status(self):
        return self.run.status

    @property
    def outcomes(self):
        return [generation.status.outcome for _, generation in sorted(self.generations.items())]

    @property
    def running(self):
        return [name for name, job in self.jobs.items() if not job.ended]

    def observe(self):
        objects = dict(self.generations), dict(self.evaluations), dict(self.jobs)
        observed = Observed(self.run, self.now, *objects, GatewayState(ready=self.gateway))
        return replace(observed, results={n: self.results[n] for n in needed_results(observed) if n in self.results})

    def carry_out(self, action):
        match action:
            case Create(resource):
                self.keep(resource.but(metadata=resource.metadata.but(uid=f"uid-{next(self.uids)}")))
            case WriteStatus(_, after):
                self.keep(after)
            case StartJob(name, order):
                self.jobs[name], self.orders[name] = JobState(running_since=self.now), order
                self.started.append(name)
            case DeleteJob(name):
                self.jobs.pop(name, None)
            case _:
                self.gateway = action.running

    def keep(self, resource):
        if isinstance(resource, Generation):
            self.generations[resource.spec.index] = resource
        elif isinstance(resource, Evaluation):
            self.evaluations[resource.name] = resource
        else:
            self.run = resource

    def reconcile(self):
        for _ in range(100):
            before = self.observe()
            for action in plan(before):
                self.carry_out(action)
            if self.observe() == before:
                return
        raise AssertionError("the reconcilers never come to rest")

    def edit(self, **changes):
        spec = RunSpec.model_validate(self.run.spec.wire() | changes)
        self.run = self.run.but(spec=spec, metadata=self.run.metadata.but(generation=self.run.metadata.generation + 1))
        self.reconcile()

    def end(self, job, result=None):
        self.results[job] = result or self.good_result(self.orders[job])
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
            return JobResult(choice=Choice(parent=0, selector=0))
        if isinstance(work, EditOrder):
            return JobResult(edit=EditResult(commit=str(work.index)))
        if isinstance(work, EvaluateOrder):
            solved = round(10 * self.quality(int(work.lineage[-1])))
            scores = {split: [float(p % 10 < solved) for p in range(*ends)] for split, ends in work.positions.items()}
            return JobResult(shard=ShardResult(scores=scores, invalid=dict.fromkeys(scores, 0)))
        domains = []
        for domain in order.spec.domains:
            stages = in_batches(domain.stages, self.sizes["train"]) if order.spec.search.is_frugal else domain.stages
            domains.append(PreparedDomain(name=domain.name, digest="d", sizes=self.sizes, stages=stages, **IN_FORCE))
        return JobResult(prepared=Prepared(seed_commit="0", domains=domains))
