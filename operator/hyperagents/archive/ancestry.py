"""Reads what a later run must know about this one: each row's split, and the looks at the test split."""

from collections import Counter
from collections.abc import Sequence

from hyperagents.api.base import SPLITS, Split
from hyperagents.api.run import EvolutionRun, PreparedDomain
from hyperagents.archive import layout
from hyperagents.archive.store import Store, read
from hyperagents.archive.tasks import read_tasks
from hyperagents.records.ancestry import Ancestor, Ancestry, KnownTable, ScoredData
from hyperagents.records.task import Task
from hyperagents.verdict.known_rows import Marker
from hyperagents.verdict.units import group_links

# The operator also runs this code, so tasks are read in batches and a whole table is never in memory.
TASKS_AT_ONCE = 10 * layout.TASKS_PER_CHUNK


async def read_ancestry(store: Store) -> Ancestry:
    return await read(store, layout.ANCESTRY, Ancestry) or Ancestry()


async def as_ancestor(store: Store, run: EvolutionRun) -> Ancestor:
    prepared = run.status.prepared
    assert prepared
    tables = [await _known_table(store, domain) for domain in prepared.domains]
    if scored := await read(store, layout.SCORED_DATA, ScoredData):
        # An `eval --data` on one of the run's own test tasks is among the run's looks already.
        tested = {mark for table in tables for mark in table.rows["test"]}
        tables[0] = tables[0].but(looks={mark: n for mark, n in scored.looks.items() if mark not in tested})
    is_reveal_waiting = run.spec.steering.looks > 0 and not any(act.kind == "Look" for act in run.status.steered)
    looks = run.status.looks.count - (prepared.inherited_looks or 0) + is_reveal_waiting
    return Ancestor(run=run.name, looks=looks, tables=tables)


async def note_scored(store: Store, tasks: Sequence[Task], *, by_inputs: bool) -> None:
    """Counts a look at tasks from outside the run's own data."""
    marker, scored = Marker.of(tasks), await read(store, layout.SCORED_DATA, ScoredData) or ScoredData()
    marks = sorted({mark for task in tasks for mark in marker.marks(task, by_inputs=by_inputs)})
    await store.put(layout.SCORED_DATA, ScoredData(looks=Counter(scored.looks) + Counter(marks)).encode())


async def _known_table(store: Store, domain: PreparedDomain) -> KnownTable:
    async def tasks_from(split: Split, start: int) -> list[Task]:
        positions = range(start, min(start + TASKS_AT_ONCE, domain.sizes[split]))
        return list((await read_tasks(store, domain, split, positions)).values())

    marker = Marker.of([task for split in SPLITS for task in await tasks_from(split, 0)])
    ways = (True, False) if domain.asks_once is None else (domain.asks_once,)  # formats 1 and 2 do not say
    rows: dict[Split, list[str]] = {}
    groups: dict[Split, list[str]] = {}
    for split in SPLITS:
        own_rows, own_groups = set[str](), set[str]()
        for start in range(0, domain.sizes[split], TASKS_AT_ONCE):
            for task in await tasks_from(split, start):
                for by_inputs in ways:
                    own_rows.update(marker.marks(task, by_inputs=by_inputs))
                own_groups.update(group_links(task))
        rows[split], groups[split] = sorted(own_rows), sorted(own_groups)
    return KnownTable(domain=domain.name, rows=rows, groups=groups)
