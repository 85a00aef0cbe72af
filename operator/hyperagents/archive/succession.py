"""Copies what a successor inherits from the run that it continues. That run's archive is only read."""

from contextlib import suppress

from hyperagents.api.base import AGENT_PATH_ANNOTATION, BadInput
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.run import EvolutionRun
from hyperagents.api.steering import Steering
from hyperagents.archive import layout
from hyperagents.archive.earlier_data import copy_earlier_data, under_our_names
from hyperagents.archive.legacy import stamp_of, sum_up
from hyperagents.archive.line import read_line
from hyperagents.archive.lineage import Find, ancestry_through, copy_borrowed, other_command
from hyperagents.archive.objects import load_objects, load_run
from hyperagents.archive.past import copy_past
from hyperagents.archive.reusable import copy_reusable
from hyperagents.archive.store import Bucket, Damaged, Store, copy_keys, read
from hyperagents.records.legacy import Heritage, Legacy
from hyperagents.records.line import EarlierRun, Line
from hyperagents.records.orders import PrepareOrder

FIELD = "spec.continues"
MOST_RUNS = 100
"""A longer line keeps its first run and its latest ones."""


async def copy_from_other_runs(run: EvolutionRun, find: Find, target: Bucket) -> PrepareOrder:
    """Once a successor has begun, it no longer needs the earlier archive."""
    order = await copy_borrowed(run, find, target)
    if run.status.prepared:
        return order
    if run.spec.continues:
        source, earlier = await open_earlier(run, find)
        try:
            await _copy_inherited(run, find, source, earlier, target)
        except Damaged as damage:
            raise BadInput(f"{FIELD}: in the run {earlier.name}, {damage}") from None
    elif (await read_line(target)).runs:  # the field was removed before the run began
        await target.put(layout.LINE, Line().encode())
    return order


async def _copy_inherited(run: EvolutionRun, find: Find, source: Bucket, earlier: EvolutionRun, target: Bucket) -> None:
    assert earlier.status.prepared
    earlier, legacy = await _copy_legacy(source, earlier, target)
    line = await _copy_line(source, earlier, target)
    ancestry = await ancestry_through(find, source, earlier, FIELD)
    await target.put(layout.ANCESTRY, under_our_names(ancestry, run.spec, earlier.spec).encode())
    await copy_earlier_data(source, earlier, run.spec, target)
    assert earlier.status.prepared
    agents = [earlier.status.prepared.seed_commit, *(each.commit for each in (*legacy.editors, *legacy.leaders))]
    await copy_reusable(source, earlier, agents, target)
    heritage = Heritage(
        run=earlier.name,
        legacy=legacy,
        prepared=earlier.status.prepared,
        agent_folder=_agent_folder(earlier),
        first_seed=line.runs[0].seed,
        past=await copy_past(source, earlier, legacy, target),
    )
    await target.put(layout.HERITAGE, heritage.encode())


async def open_earlier(run: EvolutionRun, find: Find) -> tuple[Bucket, EvolutionRun]:
    """Raises Blocked while the earlier run is still going, and BadInput if it cannot be continued as it is."""
    assert run.spec.continues
    source = find(run.spec.continues, FIELD)
    try:
        earlier = await load_run(source)
    except (BadInput, Damaged) as error:
        raise BadInput(f"{FIELD}: {error}") from None
    name, status = earlier.name, earlier.status
    if run.spec.continues.run == run.name or source.location == run.status.archive:
        raise BadInput(f"{FIELD}: a run cannot continue itself; name the earlier run, or give this one another name")
    # On a cluster, an edit may be about to resume its search.
    is_edited = run.spec.continues.run and status.phase == "Succeeded" and not earlier.is_over
    if status.phase in ("Pending", "Running") or is_edited:
        raise Blocked(Reason.EARLIER_RUN_UNFINISHED, f"{FIELD}: the run {name} has not finished")
    if fix := _FIXES.get(status.phase):
        raise BadInput(f"{FIELD}: the run {name} is {status.phase} ({shorten(status.message, 300)}); {fix}")
    if earlier.spec.agent.command and not run.spec.agent.command:
        raise other_command(earlier, FIELD)
    _refuse_kept_steering(run.spec.steering, earlier)
    return source, earlier


_FIXES = {
    "Stalled": "fix that and let it finish, or continue the run before it",
    "Suspended": "let it finish, with fewer generations if you like, or continue the run before it",
    "Failed": "it has no agent to continue from, so fix its seed, or continue the run before it",
}


async def _copy_legacy(source: Bucket, earlier: EvolutionRun, target: Store) -> tuple[EvolutionRun, Legacy]:
    """Reads every agent only if the stored summary is missing or out of date. The run's status may then be, too."""
    with suppress(Damaged):
        if (stored := await read(source, layout.LEGACY, Legacy)) and stored.stamp == stamp_of(earlier):
            await copy_keys(source, stored.history, target)
            return earlier, stored
    objects = await load_objects(source)
    return objects.run, await sum_up(objects, source, target)


async def _copy_line(source: Bucket, earlier: EvolutionRun, target: Store) -> Line:
    status = earlier.status
    assert status.prepared
    finished = status.condition("Complete")
    before = (await read_line(source)).runs
    noted = (earlier.metadata.annotations or {}).get(AGENT_PATH_ANNOTATION)
    latest = EarlierRun(
        name=earlier.name,
        uid=earlier.metadata.uid,
        archive=source.location,
        finished_at=finished.last_transition_time if finished else None,
        models={role: model.name for role, model in earlier.spec.models.items()},
        seed=status.prepared.seed_commit,
        added=status.prepared.added,
        agent_path=noted or (before[-1].agent_path if before else None),
        verdict=status.verdict,
        spend=status.spend,
    )
    first, *later = [*before, latest]
    line = Line(runs=[first, *later[1 - MOST_RUNS :]])
    await copy_keys(source, {layout.bundle(each.seed) for each in line.runs}, target)
    await target.put(layout.LINE, line.encode())
    return line


def _agent_folder(earlier: EvolutionRun) -> str | None:
    if (source := earlier.spec.agent.source) and source.git:
        return source.sub_path or "."
    return earlier.status.prepared.agent_folder if earlier.status.prepared else None


def _refuse_kept_steering(ours: Steering, earlier: EvolutionRun) -> None:
    """A manifest that was copied from the earlier run may still name its agents, whose numbers now mean others."""
    theirs, problems = earlier.spec.steering, []
    named = {*theirs.quarantine, *(act.agent for act in earlier.status.steered if act.kind == "Quarantine")}
    if numbers := [str(each) for each in ours.quarantine if each in named]:
        problems.append(
            f"spec.steering.quarantine: remove {', '.join(numbers)}, which named agents of {earlier.name} and would "
            "now exclude others. A quarantined agent is never inherited"
        )
    added = {(each.name, each.parent) for each in theirs.add}
    if names := [each.name for each in ours.add if (each.name, each.parent) in added]:
        problems.append(
            f"spec.steering.add: remove {', '.join(names)}, which {earlier.name} has already scored. "
            "To add an edit again, give it a new name and a parent in this run"
        )
    if problems:
        raise BadInput(". ".join(problems))
