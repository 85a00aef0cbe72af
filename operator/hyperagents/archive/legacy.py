"""The summary that a run stores when it ends, from which a successor starts without reading every agent."""

import hashlib
from collections.abc import Sequence

from hyperagents.api.generation import Generation, earlier_index
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.packs import joined_pack
from hyperagents.archive.store import Damaged, Store, copy_keys, require, several
from hyperagents.records.legacy import LeftAgent, Legacy
from hyperagents.records.orders import EDITS_LISTED, NOTES_LISTED, Tried
from hyperagents.search.inventory import Inventory
from hyperagents.search.legacy import left_by
from hyperagents.search.policies import policy_of
from hyperagents.search.policy import Population

BUNDLES_JOINED = 100


def stamp_of(run: EvolutionRun) -> str:
    """Changes with whatever can change the legacy while the run stays `Succeeded`, such as a quarantine."""
    status, prepared = run.status, run.status.prepared
    assert prepared
    facts = (run.name, sorted(run.spec.steering.quarantine), status.children, status.finished, status.best)
    return hashlib.sha256(repr((facts, prepared.seed_commit, prepared.revision)).encode()).hexdigest()[:16]


async def store_legacy(objects: RunObjects, store: Store) -> None:
    await store.put(layout.LEGACY, (await sum_up(objects, store, store)).encode())


async def sum_up(objects: RunObjects, source: Store, target: Store) -> Legacy:
    """Writes the bundles that the legacy names to `target`."""
    run, prepared = objects.run, objects.run.status.prepared
    assert prepared
    population = Population(prepared.searched, Inventory(objects.generations), quarantined=objects.quarantined)
    leaders, editors = left_by(run.name, policy_of(run.spec), population)
    needed = {each.spec.index for left in (*leaders, *editors) for each in objects.ancestry(left.origin.index)}
    history = [layout.bundle(str(objects.agent(index).status.commit)) for index in sorted(needed | {0})]
    if target is not source:
        await copy_keys(source, history[:1], target)
    parts = [history[start : start + BUNDLES_JOINED] for start in range(1, len(history), BUNDLES_JOINED)]
    edits = [each for each in objects.generations if each.is_child and each.spec.index not in objects.quarantined]
    ended = [each for each in edits if each.status.outcome][-EDITS_LISTED:]
    noted = [each for each in edits if each.status.left_notes][-NOTES_LISTED:]
    return Legacy(
        stamp=stamp_of(run),
        leaders=[_with_descent(each, objects.ancestry(each.origin.index)) for each in leaders],
        editors=editors,
        history=[history[0], *[await _join(source, part, target) for part in parts]],
        agents=prepared.number_of(len(objects.generations) - 1),
        tried=[Tried.of(each, objects.agent(each.spec.parent or 0)) for each in ended],
        noted={each.spec.index: job for each in noted if (job := each.status.edit.finished_job)},
    )


def _with_descent(agent: LeftAgent, ancestry: Sequence[Generation]) -> LeftAgent:
    edits = [each.spec.index for each in ancestry if each.is_child]
    return agent.but(edits=edits[-EDITS_LISTED:], root=earlier_index(ancestry))


async def _join(source: Store, keys: Sequence[str], target: Store) -> str:
    """Joins bundles without git, which the operator lacks."""
    bundles = await several(require(source, key) for key in keys)
    if not (pack := joined_pack(bundles)):
        raise Damaged(next(key for key, bundle in zip(keys, bundles, strict=True) if not joined_pack([bundle])))
    await target.put(key := layout.joined_bundles(hashlib.sha256(pack).hexdigest()), b"# joined\n\n" + pack)
    return key
