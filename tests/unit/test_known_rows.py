"""A row keeps its split in the runs that inherit an agent."""

import json
import random
from types import SimpleNamespace

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.run import EvolutionRun, Prepared
from hyperagents.archive import layout
from hyperagents.archive.ancestry import as_ancestor
from hyperagents.archive.store import Bucket
from hyperagents.domain import Task
from hyperagents.inputs.datasets import load_domain
from hyperagents.inputs.inherited import for_new_seed, with_looks
from hyperagents.records.ancestry import Ancestry
from hyperagents.runtime.settings import SourceSettings
from hyperagents_domains.benchmark_splits import dealt
from support.manifests import run_document


def rows(numbers, **more):
    return [{"text": f"ticket {n}", "label": "abc"[n % 3]} | {k: make(n) for k, make in more.items()} for n in numbers]


@pytest.fixture
def prepared_run(tmp_path_factory):
    async def prepare(table, parent=None, **options):
        folder = tmp_path_factory.mktemp("run")
        (folder / "t.json").write_text(json.dumps(table))
        domain = {"name": "labels", "data": {"path": "t.json"}, "options": options}
        run = EvolutionRun.model_validate(run_document(domains=[domain]))
        settings, store = SourceSettings(mounts=folder, manifest_folder=folder), Bucket(folder)
        ancestry = parent.for_heirs if parent else Ancestry()
        loaded = load_domain(run.spec, 0, settings, folder, ancestry)
        await loaded.save(store, settings)
        prepared = Prepared(seed_commit="", domains=[loaded.prepared])
        prepared = with_looks(prepared, ancestry, {"labels": loaded.dataset.splits})
        looks = run.status.looks.but(count=1 + (prepared.inherited_looks or 0))
        itself = await as_ancestor(store, run.but(status=run.status.but(prepared=prepared, looks=looks)))
        homes = {table[int(t.id) - 1]["text"]: split for split, tasks in loaded.dataset.splits.items() for t in tasks}
        for_heirs = Ancestry(ancestors=[*ancestry.ancestors, itself])
        return SimpleNamespace(homes=homes, prepared=prepared, store=store, for_heirs=for_heirs)

    return prepare


@pytest.mark.parametrize("options", [{}, {"perSplit": 4}])
async def test_the_order_of_the_rows_does_not_decide_their_splits(prepared_run, options):
    first, second = [await prepared_run(rows(order), **options) for order in (range(30), reversed(range(30)))]
    assert list(first.homes.items()) == list(second.homes.items())


@pytest.mark.parametrize("seed", range(5))
async def test_rows_keep_their_splits_through_many_runs_whatever_else_changes(prepared_run, seed):
    draw, known, run = random.Random(seed), {}, None
    for size in range(30, 105, 15):
        table = rows(draw.sample(range(size), size - 5), channel=lambda n: "xy"[n % 2])
        table[0]["label"] = f"new {size}"
        inputs = draw.choice([["text"], ["text", "channel"]])
        run = await prepared_run(table, run, inputs=inputs, showLabels=draw.random() < 0.5)
        assert {text: known.setdefault(text, split) for text, split in run.homes.items()} == run.homes
        assert len(run.homes) == len(table)
        assert min(run.prepared.domains[0].sizes.values()) >= len(table) // 3 - 2
    assert run.prepared.inherited_looks == 4


async def test_a_new_row_joins_its_group(prepared_run):
    first = await prepared_run(rows(range(12), story=lambda n: n), group="story")
    heir = await prepared_run(rows(range(100, 112), story=lambda n: n - 100), first, group="story")
    assert [heir.homes[f"ticket {n + 100}"] for n in range(12)] == [first.homes[f"ticket {n}"] for n in range(12)]


async def test_what_any_ancestor_learned_from_leaves_the_users_own_test_split(prepared_run):
    first = await prepared_run(rows(range(30)))
    second = await prepared_run(rows(range(100, 130)), first)
    third = await prepared_run(rows(range(40), split=lambda n: "test" if n < 35 else "train"), second)
    fresh = {text for text, split in first.homes.items() if split == "test"} | {f"ticket {n}" for n in range(30, 35)}
    assert {text for text, split in third.homes.items() if split == "test"} == fresh
    assert (second.prepared.inherited_looks, third.prepared.inherited_looks) == (None, 1)
    assert third.prepared.domains[0].learned_test_tasks == 20


async def test_a_seed_that_learned_from_the_test_split_cannot_replace_another(prepared_run):
    teacher, run = await prepared_run(rows(range(30), split=lambda n: "train")), await prepared_run(rows(range(30)))
    await run.store.put(layout.ANCESTRY, teacher.for_heirs.encode())
    spec = EvolutionRun.model_validate(run_document(agent={"fromRun": {"archive": "a"}})).spec
    with pytest.raises(BadInput, match="learned from 10 test tasks"):
        await for_new_seed(run.prepared, spec, run.store)


def test_a_benchmarks_tasks_keep_their_splits():
    tasks = [Task(str(n), {"n": n}) for n in range(45)]
    earlier = {task.id: split for split, each in dealt(tasks[:30], {}, 0, str, {}).items() for task in each}
    now = {task.id: split for split, each in dealt(tasks, {}, 1, str, earlier).items() for task in each}
    assert (earlier.items() <= now.items(), list(now.values()).count("test"), len(now)) == (True, 15, 45)
