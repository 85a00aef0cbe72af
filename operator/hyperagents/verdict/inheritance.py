"""What a verdict says of a seed that comes from earlier runs."""

from collections.abc import Iterator

from hyperagents.api.run import Prepared


def left_out_in_words(count: int, total: int) -> str:
    why = "the agent or an ancestor learned from them"
    return f"{count:,} of {total:,} test tasks are left out as no evidence, because {why}"


def inheritance_cautions(prepared: Prepared) -> Iterator[str]:
    for domain in prepared.domains:
        if count := domain.learned_test_tasks:
            yield f"{domain.name}: {left_out_in_words(count, count + domain.sizes['test'])}"
    if looks := prepared.inherited_looks:
        tasks = sum(domain.sizes["test"] for domain in prepared.domains)
        fresh = sum(domain.fresh_test_tasks or 0 for domain in prepared.domains)
        which = (
            f"{tasks - fresh:,} of these {tasks:,} test tasks, and none at the others" if fresh else "these test tasks"
        )
        yield f"the seed's earlier runs took {looks} of the looks at {which}"


def inheritance_objections(prepared: Prepared) -> Iterator[str]:
    if lost := prepared.lost_ancestor:
        yield (
            f"the seed descends from the run {lost!r:.200}, whose archive was not found, so it may have learned from "
            "the test tasks; put that archive back and start a new run"
        )
