"""One agent's figures, as each domain reported them."""

from hyperagents.api.base import SPLITS, BadInput, Json
from hyperagents.api.records import SEARCH_ROUND
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects, load_report
from hyperagents.archive.store import Store


async def agent_reports(objects: RunObjects, store: Store, index: int | None) -> Json:
    if index is None:
        index = objects.run.status.best.generation if objects.run.status.best else 0
    commit = next((each.status.commit for each in objects.generations if each.spec.index == index), None)
    if not commit:
        raise BadInput(f"{objects.run.name} has no agent {index} with a commit; `hyperagents get` lists its agents")
    domains: Json = {domain.name: {} for domain in objects.run.spec.domains}
    for name, splits in domains.items():
        for split in SPLITS:
            if report := await load_report(store, layout.Scores(commit, SEARCH_ROUND, name, split)):
                splits[split] = report
    return {"generation": index, "domains": domains}
