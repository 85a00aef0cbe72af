"""What a run inherits from its seed's earlier runs: the rows that the seed learned from, and the test looks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hyperagents.api.base import SPLITS, BadInput, Split
from hyperagents.api.run import Prepared
from hyperagents.api.spec import RunSpec
from hyperagents.archive.ancestry import read_ancestry
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.domain import Dataset, Task
from hyperagents.records.ancestry import Ancestry
from hyperagents.verdict.inheritance import left_out_in_words
from hyperagents.verdict.known_rows import LEARNED, KnownRows

Splits = Mapping[Split, Sequence[Task]]


async def ancestry_for(spec: RunSpec, store: Store) -> Ancestry:
    """Checks the spec first, since a `fromRun` that was removed before the seed was scored leaves its record behind."""
    ensemble = spec.search.ensemble
    has_ancestors = spec.continues or spec.agent.from_run or (ensemble and ensemble.from_run)
    return await read_ancestry(store) if has_ancestors else Ancestry()


def without_learned(dataset: Dataset, known: KnownRows) -> tuple[Dataset, int]:
    """Leaves out the test tasks that an ancestor learned from, and counts them."""
    test = dataset.splits.get("test", ())
    learned = known.learned(test, _searched(dataset.splits))
    if not (count := sum(learned)):
        return dataset, 0
    fresh = [task for task, is_learned in zip(test, learned, strict=True) if not is_learned]
    if not fresh and not _searched(dataset.splits):
        raise BadInput("data: the agent or an ancestor learned from every task, so none is evidence; give new tasks")
    notes = [left_out_in_words(count, len(test)), *dataset.notes]
    return replace(dataset, splits={**dataset.splits, "test": fresh}, notes=notes), count


def fresh_first(dataset: Dataset, known: KnownRows) -> tuple[Dataset, int]:
    """Puts first the test tasks that no ancestor looked at, and counts them."""
    test = dataset.splits.get("test", ())
    looks = known.looks_at(test, _searched(dataset.splits))
    ordered = [test[n] for n in sorted(range(len(test)), key=lambda n: looks[n] > 0)]
    return replace(dataset, splits={**dataset.splits, "test": ordered}), looks.count(0)


def with_looks(prepared: Prepared, ancestry: Ancestry, by_domain: Mapping[str, Splits]) -> Prepared:
    """The test split inherits the looks of the task that has had the most."""
    looks = 0
    for domain in prepared.domains:
        known, splits = KnownRows(ancestry, domain.name, domain.asks_once is not False), by_domain[domain.name]
        looks = max([looks, *known.looks_at(splits.get("test", ()), _searched(splits))])
    return prepared.but(inherited_looks=looks or None, lost_ancestor=ancestry.lost)


async def for_new_seed(prepared: Prepared, spec: RunSpec, store: Store) -> Prepared:
    """Recomputes what is inherited after the seed is replaced. Refuses a seed that learned from the test split."""
    ancestry = await ancestry_for(spec, store)
    if not ancestry.ancestors:
        return prepared.but(inherited_looks=None, lost_ancestor=None)
    by_domain: dict[str, Splits] = {}
    for domain in prepared.domains:
        by_domain[domain.name] = splits = {
            split: list((await read_tasks(store, domain, split, range(domain.sizes[split]))).values())
            for split in SPLITS
        }
        known = KnownRows(ancestry, domain.name, domain.asks_once is not False)
        if count := sum(known.learned(splits["test"], _searched(splits))):
            problem = f"that agent learned from {count:,} test tasks of {domain.name}, whose splits are already fixed"
            raise BadInput(f"spec.agent.fromRun: {problem}; start a new run")
    return with_looks(prepared, ancestry, by_domain)


def _searched(splits: Splits) -> list[Task]:
    return [task for split in LEARNED for task in splits.get(split, ())]
