"""Drives one run on a platform: observe, ask the reconcilers, carry out."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile

from hyperagents.api.base import BadInput
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.progress import Blocked, JobProgress, Problem, Reason, shorten
from hyperagents.api.run import EvolutionRun, RunStatus
from hyperagents.api.spec import fixed_message
from hyperagents.archive import layout
from hyperagents.archive.containers import ContainerTable, read_containers
from hyperagents.archive.journal import read_balance
from hyperagents.archive.legacy import stamp_of, store_legacy
from hyperagents.archive.objects import RunObjects, load_objects
from hyperagents.archive.reusable import copy_for_child
from hyperagents.archive.store import Bucket, Damaged, copy_keys, mark_format, read, several
from hyperagents.archive.succession import copy_from_other_runs, open_earlier
from hyperagents.archive.trials import require_graded
from hyperagents.reconcile import names
from hyperagents.reconcile.conditions import in_phase, stalled
from hyperagents.reconcile.plan import plan, plan_evaluations
from hyperagents.reconcile.platform import Platform, Stale
from hyperagents.reconcile.queries import needed_trials
from hyperagents.reconcile.state import (
    Action,
    Create,
    DeleteJob,
    Object,
    Observed,
    SetGateway,
    StartJob,
    TrialQuery,
    Wait,
    WriteStatus,
)
from hyperagents.reconcile.work import edits_that_may_try_drafts, needed_results
from hyperagents.records.draft import DraftRequest
from hyperagents.records.orders import JobResult, Notices, Order, PrepareOrder
from hyperagents.records.trial import Trial


class Driver:
    """Holds only caches, so a new one can take over at any moment."""

    def __init__(self, platform: Platform, *, searches: bool = True) -> None:
        """Without `searches`, it only prepares the run and carries out its Evaluations."""
        self._platform, self._searches = platform, searches
        self._bucket: Bucket | None = None
        self._results: dict[str, JobResult] = {}
        self._trials: dict[TrialQuery, list[Trial]] = {}
        self._containers: dict[str, ContainerTable] = {}
        self._recorded_generation = 0
        self._archived: list[Evaluation] | None = None
        self._legacy_stamp: str | None = None
        self._refusal: Problem | None = None
        self._unconfirmed: dict[str, Object] = {}
        """Objects that were archived, but whose status write then failed. The next pass corrects their records."""

    async def step(self, run: EvolutionRun) -> bool:
        """One pass. True if it changed an object, so that another should follow at once."""
        observed = self._platform.observe(run)
        try:
            try:
                return await self._step(observed)
            except BadInput as error:
                return await self._report(
                    run, observed, Problem(reason=Reason.INVALID_SPEC, message=shorten(str(error)))
                )
            except Blocked as blocked:
                return await self._report(run, observed, blocked.problem)
        except Stale:
            return False  # the conflicting change triggers the next pass

    async def _step(self, observed: Observed) -> bool:
        run = observed.run
        if not (run.spec.suspend or run.is_over):
            self._platform.admit(run)  # before the gateway can learn of a new budget
        if not run.status.archive:
            await self._platform.write_status(run, run.but(status=await self._first_status(observed)))
            return True
        bucket = self._bucket = self._bucket or self._platform.open(run.status.archive)
        if self._recorded_generation != run.metadata.generation:
            await mark_format(bucket)  # before anything is written that an earlier release could not read
            # The gateway reads its budget and models from this record, so it is written before any Job starts.
            await bucket.put(layout.RUN, run.encode())
            self._recorded_generation = run.metadata.generation
        for written in self._unconfirmed.values():
            if current := _as_observed(written, observed):
                await bucket.put(layout.record(current), current.encode())
        self._unconfirmed.clear()
        if await self._restore_generations(observed, bucket):
            return True
        if run.spec.continues and not (run.status.prepared or run.spec.suspend or observed.jobs):
            await self._require_earlier_run(run)

        changed, refusal = False, None
        decide = plan if self._searches else plan_evaluations
        for action in decide(await self._with_archive(observed, bucket)):
            try:
                if isinstance(action, WriteStatus) and isinstance(action.after, EvolutionRun):
                    await self._leave_legacy(action.after, observed, bucket)
                await self._carry_out(action, run, bucket)
                changed |= isinstance(action, Create | WriteStatus)
            except Blocked as blocked:
                if blocked.problem.reason is not Reason.REFUSED:
                    raise
                refusal = refusal or blocked.problem
        self._refusal = refusal
        return changed

    async def _require_earlier_run(self, run: EvolutionRun) -> None:
        """A successor that waits gives up its gateway, or it could hold the place that the earlier run needs."""
        try:
            await open_earlier(run, partial(self._platform.find, run))
        except (BadInput, Blocked):
            await self._platform.set_gateway(run, False)
            raise

    async def _leave_legacy(self, run: EvolutionRun, observed: Observed, bucket: Bucket) -> None:
        """Once for each time that the search ends. It reads every agent."""
        if run.status.phase != "Succeeded":
            self._legacy_stamp = None
            return
        if self._legacy_stamp == (stamp := stamp_of(run)):
            return
        with suppress(Damaged):  # the run has its result anyway, and a successor reports the damage
            await store_legacy(RunObjects(run, [each for _, each in sorted(observed.generations.items())], []), bucket)
        self._legacy_stamp = stamp

    async def _with_archive(self, observed: Observed, bucket: Bucket) -> Observed:
        # A worker settles the ledger, stores its result, and then ends. Read in reverse, so that no step is missed.
        needed = needed_results(observed)
        unknown = sorted(needed - self._results.keys())
        loaded = await several(read(bucket, layout.result(job), JobResult) for job in unknown)
        known = self._results | {job: result for job, result in zip(unknown, loaded, strict=True) if result}
        self._results = {job: result for job, result in known.items() if job in needed}
        self._trials = {
            query: self._trials.get(query) or await require_graded(bucket, query.series, range(query.count))
            for query in needed_trials(observed)
        }
        edits = edits_that_may_try_drafts(observed)
        requests = await several(read(bucket, layout.draft_request(job), DraftRequest) for job in edits)
        return replace(
            observed,
            drafts={job: each for job, each in zip(edits, requests, strict=True) if each and each.evaluations},
            results=self._results,
            trials=self._trials,
            spend=(await read_balance(bucket, observed.run.status.spend)).spent,
            notices=await read(bucket, layout.NOTICES, Notices) or Notices(),
            refusal=self._refusal,
        )

    async def _carry_out(self, action: Action, run: EvolutionRun, bucket: Bucket) -> None:
        match action:
            case Create(resource):
                created = await self._platform.create(resource)
                await bucket.put(layout.record(created), created.encode())
            case WriteStatus(before, after):
                # Write the archive first, because no later pass writes a finished object again.
                await bucket.put(layout.record(after), after.encode())
                self._unconfirmed[layout.record(after)] = after
                await self._platform.write_status(before, after)
                del self._unconfirmed[layout.record(after)]
            case StartJob(name, make_order):
                order = make_order()
                if isinstance(order.work, PrepareOrder):
                    order = order.but(work=await copy_from_other_runs(run, partial(self._platform.find, run), bucket))
                    await self._copy_uploads(run, bucket)
                elif order.work.type == "evaluate" and order.work.files and (earlier := run.spec.continues):
                    await copy_for_child(
                        partial(self._platform.find, run, earlier, "spec.continues"), order.work.files, bucket
                    )
                order = await self._with_containers(order, bucket)
                await bucket.put(layout.order(name), order.pack())
                await self._platform.start_job(run, name, order)
            case DeleteJob(name):
                await self._platform.delete_job(run, name)
            case SetGateway(running):
                await self._platform.set_gateway(run, running)

    async def _with_containers(self, order: Order, bucket: Bucket) -> Order:
        work = order.work
        if work.type != "evaluate" or not (
            order.prepared and (domain := order.prepared.domain(work.domain)).containers
        ):
            return order
        digest = work.data.digest if work.data else domain.digest
        if digest not in self._containers:
            self._containers[digest] = await read_containers(bucket, digest)
        ((split, (position, _)),) = work.positions.items()
        return order.but(work=work.but(containers=self._containers[digest][split][position]))

    async def _copy_uploads(self, run: EvolutionRun, bucket: Bucket) -> None:
        for digest in filter(None, (source.upload for source in run.spec.sources().values())):
            if uploads := self._platform.uploads(run):
                for key in await uploads.keys(layout.upload(digest, 0).rpartition("/")[0]):
                    await copy_keys(uploads, [key], bucket)  # one at a time, since they are large

    async def _first_status(self, observed: Observed) -> RunStatus:
        run, place = observed.run, self._platform.archive_for(observed.run)
        bucket = self._platform.open(place.location)
        status = run.status.but(started_at=observed.now.replace(microsecond=0))
        if place.adopted:
            try:
                earlier = await load_objects(bucket)
            except BadInput as error:
                raise BadInput(f"spec.resumeFrom: {error}") from None
            check_unchanged(earlier.run, run)
            newest = max((generation.spec.index for generation in earlier.generations), default=0)
            # With the same sources there is nothing to prepare, so mark the new run's prepare Job as finished.
            is_prepared = earlier.run.status.prepared and earlier.run.spec.prepared_part() == run.spec.prepared_part()
            prepare = JobProgress(finished_job=names.prepare_job(run, 0) if is_prepared else None)
            inherited = sum(not each.is_child for each in earlier.generations[1:])
            status = earlier.run.status.but(children=newest - inherited, inherited=inherited or None, prepare=prepare)
        else:
            await mark_format(bucket)
        status = status.but(archive=place.location, observed_generation=run.metadata.generation)
        return in_phase(status, observed.now, "Pending", "Preparing", "starting")

    async def _restore_generations(self, observed: Observed, bucket: Bucket) -> bool:
        """Restores Generations that the archive has and the platform lacks, so that no child is made twice."""
        run, restored = observed.run, False
        for index in _missing_or_pending(observed) if run.status.prepared else ():
            present = observed.generations.get(index)
            if not (record := await read(bucket, layout.generation(index), Generation)):
                continue
            if not present:
                present = await self._platform.create(names.new_generation(run, record.spec))
                restored = True
            if record.status.phase != "Pending":
                await self._restore_evaluations(observed, bucket, record)
                await self._platform.write_status(present, present.but(status=record.status))
                restored = True
        self._archived = None
        return restored

    async def _restore_evaluations(self, observed: Observed, bucket: Bucket, agent: Generation) -> None:
        """Restores the agent's finished Evaluations. An unfinished one starts again, and reuses its stored trials."""
        run, index = observed.run, agent.spec.index
        if self._archived is None:
            stored = (await load_objects(bucket)).evaluations
            self._archived = [e for e in stored if e.purpose not in ("evaluation", "draft") and e.status.is_over]
        found = {run.name + e.name.removeprefix(e.spec.run): e for e in self._archived if e.spec.on_behalf_of == index}
        for name, record in found.items():
            fresh = Evaluation(
                metadata=names.evaluation_metadata(run, name, record.purpose), spec=record.spec.but(run=run.name)
            )
            if not (present := observed.evaluations.get(name)):
                present = await self._platform.create(fresh)
            if observed.owns(present) and not present.status.is_over:
                await self._platform.write_status(present, present.but(status=record.status))

    async def _report(self, run: EvolutionRun, observed: Observed, problem: Problem) -> bool:
        """Shows a problem that stopped the pass itself. A finished run keeps its phase."""
        status = run.status.but(observed_generation=run.metadata.generation)
        is_about_the_spec = problem.reason is Reason.INVALID_SPEC and status.phase == "Succeeded"
        has_ended = status.phase in ("Succeeded", "Failed")
        if has_ended and not is_about_the_spec and (run.is_over or problem.reason.is_transient):
            return False
        if problem.reason.is_transient:
            phase = "Running" if status.prepared else "Pending"
            wait = Wait(problem.reason.value, problem.message)
            status = in_phase(status, observed.now, phase, wait.reason, wait.message, wait)  # type: ignore[arg-type]
        else:
            status = stalled(status, observed.now, problem)
        if status != run.status:
            await self._platform.write_status(run, run.but(status=status))
        return False


def _as_observed(resource: Object, observed: Observed) -> Object | None:
    if isinstance(resource, Generation):
        return observed.generations.get(resource.spec.index)
    return observed.evaluations.get(resource.name) if isinstance(resource, Evaluation) else observed.run


def _missing_or_pending(observed: Observed) -> list[int]:
    """The indexes of the agents whose archived record may be ahead of the platform's object."""
    newest, inventory = observed.run.status.newest_index, observed.inventory
    pending = [agent.spec.index for agent in inventory.agents_where(_is_pending) if agent.spec.index <= newest]
    return sorted([*pending, *takewhile(lambda index: index <= newest, inventory.unused_indexes())])


def _is_pending(agent: Generation) -> bool:
    return agent.status.phase == "Pending"


def check_unchanged(earlier: EvolutionRun, run: EvolutionRun) -> None:
    if earlier.status.prepared:
        before, after = (each.spec.fixed_part(seed_is_scored=earlier.status.seed_is_scored) for each in (earlier, run))
        if changed := [field for field in before if before[field] != after[field]]:
            raise BadInput("\n".join(map(fixed_message, changed)))
