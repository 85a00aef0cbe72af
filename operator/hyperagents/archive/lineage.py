"""Copies agents, with their history, from other runs' archives, which this run's gateway cannot reach."""

import json
from collections.abc import Callable
from contextlib import suppress

from hyperagents.api.agent import AgentSpec, ArchivedAgent, ArchivedRun
from hyperagents.api.base import BadInput
from hyperagents.api.rounds import TASK_AGENT, Series
from hyperagents.api.run import EvolutionRun, GraderSettings
from hyperagents.archive import layout
from hyperagents.archive.ancestry import as_ancestor, read_ancestry
from hyperagents.archive.objects import RunObjects, load_objects
from hyperagents.archive.store import Bucket, Damaged, Store, copy_keys, read
from hyperagents.archive.trials import list_trials
from hyperagents.records.ancestry import Ancestry
from hyperagents.records.orders import AgentSummary, Member, Members, PrepareOrder
from hyperagents.search.best import LEAST_DESCENDANTS, growth_scores
from hyperagents.search.policies import policy_of
from hyperagents.search.stages import SEARCH_SPLITS, best_on_train
from hyperagents.verdict.known_rows import folded

Find = Callable[[ArchivedRun, str], Bucket]
"""Opens another run's archive. The second argument is the path of the field that names the run, for errors."""


async def copy_borrowed(run: EvolutionRun, find: Find, target: Store) -> PrepareOrder:
    """Copies everything that a run takes from other runs. Once the run has begun, copies only what may change."""
    spec, prepared = run.spec, run.status.prepared
    graders, settings, origin, editor_paths = {}, {}, list[str](), None
    for index, domain in enumerate(spec.domains):
        known = prepared.domain(domain.name) if prepared else None
        if domain.grader and known and known.grader and known.grader_named in (None, domain.grader):
            graders[domain.name], settings[domain.name] = known.grader, known.grader_settings
        elif domain.grader:
            field = f"spec.domains[{index}].grader"
            graders[domain.name], settings[domain.name] = await copy_grader(
                find, domain.grader, spec.agent, target, field
            )
    if spec.agent.from_run and not run.status.seed_is_scored:
        origin, editor_paths = await _copy_origin(find, spec.agent.from_run, spec.agent, target, "spec.agent.fromRun")
    if (ensemble := spec.search.ensemble) and ensemble.from_run and not prepared:
        await _copy_members(
            find, ensemble.from_run, ensemble.members, spec.agent, target, "spec.search.ensemble.fromRun"
        )
    return PrepareOrder(
        graders=graders,
        grader_settings={name: each for name, each in settings.items() if each} or None,
        origin=origin,
        origin_editor_paths=editor_paths,
        seed_is_scored=run.status.seed_is_scored,
    )


async def copy_grader(
    find: Find, agent: ArchivedAgent, ours: AgentSpec, target: Store, field: str
) -> tuple[list[str], GraderSettings | None]:
    """Copies a grader. Returns the commits from its run's seed to the grader, and the settings that start it."""
    source = find(agent, field)
    objects = await _open(source, field, finished=agent.generation is None)
    name, theirs = objects.run.name, objects.run.spec.agent
    if theirs.services:
        raise BadInput(f"{field}: the agents of {name} use services, and a grader gets none; name another run")
    if lacking := {mount.name for mount in theirs.mounts or ()} - {mount.name for mount in ours.mounts or ()}:
        raise BadInput(f"{field}: the agents of {name} use the mount {min(lacking)}; add it to spec.agent.mounts")
    settings = GraderSettings(command=theirs.command, env=theirs.env, editor_paths=_editor_paths(objects))
    lineage = await _copy_lineage(source, objects, _choose(objects, agent, field), target)
    return lineage, settings if theirs.command or theirs.env or settings.editor_paths else None


def _editor_paths(objects: RunObjects) -> list[str] | None:
    return objects.run.status.prepared.editor_paths if objects.run.status.prepared else None


async def _copy_origin(
    find: Find, agent: ArchivedAgent, ours: AgentSpec, target: Store, field: str
) -> tuple[list[str], list[str] | None]:
    """Returns the agent's lineage, and its run's editor paths."""
    source = find(agent, field)
    objects = await _open(source, field, finished=agent.generation is None)
    if objects.run.spec.agent.command and not ours.command:
        raise other_command(objects.run, field)
    lineage = await _copy_lineage(source, objects, _choose(objects, agent, field), target)
    await target.put(layout.ANCESTRY, (await ancestry_through(find, source, objects.run, field)).encode())
    return lineage, _editor_paths(objects)


async def ancestry_through(find: Find, source: Bucket, run: EvolutionRun, field: str) -> Ancestry:
    """The ancestors of `run`, with `run` itself."""
    earlier = await ancestry_of(find, source, run, field)
    return folded(earlier.but(ancestors=[*earlier.ancestors, await as_ancestor(source, run)]))


async def ancestry_of(find: Find, source: Store, run: EvolutionRun, field: str) -> Ancestry:
    """A run's ancestry. Formats 1 and 2 did not store it, so for those it is read from the earlier runs' archives."""
    if (stored := await read(source, layout.ANCESTRY, Ancestry)) or not (origin := run.spec.agent.from_run):
        return stored or Ancestry()
    assert run.status.prepared
    with suppress(BadInput):
        earlier = await _open(place := find(origin, field), field, finished=False)
        has_seed = any(agent.status.commit == run.status.prepared.agent_source for agent in earlier.generations)
        if has_seed and earlier.run.metadata.uid != run.metadata.uid:  # another run may have that name by now
            return await ancestry_through(find, place, earlier.run, field)
    return Ancestry(lost=origin.run or origin.archive)


def other_command(other: EvolutionRun, field: str) -> BadInput:
    name, command = other.name, other.spec.agent.command
    if not command:
        return BadInput(f"{field}: the agents of {name} are Python classes; remove spec.agent.command")
    fix = f"set spec.agent.command to {json.dumps(command)[:400]}, with that run's env and mounts"
    return BadInput(f"{field}: the agents of {name} are commands, and only their files are taken; {fix}")


async def _open(source: Bucket, field: str, *, finished: bool) -> RunObjects:
    try:
        objects = await load_objects(source)
    except (BadInput, Damaged) as error:
        raise BadInput(f"{field}: {error}") from None
    if finished and (phase := objects.run.status.phase) != "Succeeded":
        raise BadInput(f"{field}: the run {objects.run.name} is {phase}; wait until it has succeeded")
    return objects


def _choose(objects: RunObjects, agent: ArchivedAgent, field: str) -> int:
    name = objects.run.name
    if agent.generation is not None:
        if agent.generation not in (each.spec.index for each in objects.generations if each.status.rank is not None):
            raise BadInput(f"{field}.generation: the run {name} has no scored agent {agent.generation}; name another")
        return agent.generation
    if agent.choose != "Growth":
        return objects.best
    allowed = [each for each in objects.generations if each.spec.index not in objects.quarantined]
    scores = {each.spec.index: each.status.score for each in allowed if each.status.score is not None}
    if not (growth := growth_scores({each.spec.index: each.spec.parent for each in objects.generations}, scores)):
        raise BadInput(f"{field}.choose: no agent of {name} has {LEAST_DESCENDANTS} scored descendants; choose Best")
    return max(growth, key=growth.__getitem__)


async def _copy_lineage(source: Store, objects: RunObjects, index: int, target: Store) -> list[str]:
    commits = objects.lineage(index)
    await copy_keys(source, [layout.bundle(commit) for commit in commits], target)
    return commits


async def _copy_members(find: Find, other: ArchivedRun, count: int, ours: AgentSpec, target: Store, field: str) -> None:
    source = find(other, field)
    objects = await _open(source, field, finished=True)
    if TASK_AGENT not in policy_of(objects.run.spec).rounds:
        raise BadInput(f"{field}: the run {objects.run.name} scored no task agent; name the run that it drew on")
    if ours.command != objects.run.spec.agent.command:  # the members answer the test split here
        raise other_command(objects.run, field)
    prepared = objects.run.status.prepared
    assert prepared
    members = []
    allowed = [AgentSummary.of(each) for each in objects.generations if each.spec.index not in objects.quarantined]
    for agent in best_on_train(prepared.searched, allowed, count):
        lineage = await _copy_lineage(source, objects, agent.index, target)
        members.append(Member(agent=agent, lineage=lineage, editor_paths=prepared.editor_paths))
        for domain in prepared.searched:
            for split in SEARCH_SPLITS:
                series = Series(members[-1].lineage[-1], TASK_AGENT.name, domain.name, split)
                await copy_keys(source, [each.key for each in await list_trials(source, series)], target)
    digests = {domain.name: domain.digest for domain in prepared.searched}
    await target.put(layout.MEMBERS, Members(members=members, digests=digests).encode())
    if not ours.from_run and (ancestry := await read_ancestry(source)).ancestors:
        # so that the rows get the same splits as in the members' run
        await target.put(layout.ANCESTRY, ancestry.encode())
