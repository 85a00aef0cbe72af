"""One agent's stored records: its figures as each domain reported them, and its transcripts."""

from hyperagents.api.base import SPLITS, BadInput, Json
from hyperagents.api.errors import did_you_mean
from hyperagents.api.records import ENSEMBLE_ROUND, SEARCH_ROUND
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects, load_report, load_results
from hyperagents.archive.store import Store


async def agent_reports(objects: RunObjects, store: Store, index: int | None) -> Json:
    index = objects.best if index is None else index
    commit, figures = objects.lineage(index)[-1], {}
    for field, round in (("domains", SEARCH_ROUND), ("ensemble", ENSEMBLE_ROUND)):
        domains: Json = {domain.name: {} for domain in objects.run.spec.domains}
        for name, splits in domains.items():
            for split in SPLITS:
                if report := await load_report(store, layout.Scores(commit, round, name, split)):
                    splits[split] = report
        figures[field] = domains
    return {"generation": index} | figures


async def edit_transcript(objects: RunObjects, store: Store, index: int) -> str:
    agent = objects.agent(index)
    if not index:
        raise BadInput("the seed was not made by an edit; name a child, or a task with --task")
    if not (job := agent.status.edit.finished_job):
        raise BadInput(f"the edit that makes agent {index} has not ended ({agent.status.message or 'it is running'})")
    return (await store.get(layout.edit_transcript(job)) or b"").decode() or "The edit made no model call.\n"


async def task_transcript(objects: RunObjects, store: Store, index: int, task: str, domain: str | None) -> str:
    commit, names, known, found = objects.lineage(index)[-1], [each.name for each in objects.run.spec.domains], [], []
    if domain and domain not in names:
        raise BadInput(f"--domain: the run has no domain {domain!r}; {did_you_mean(domain, names)}")
    for name in [domain] if domain else names:
        for round, split in ((round, split) for round in (SEARCH_ROUND, ENSEMBLE_ROUND) for split in SPLITS):
            keys = layout.Scores(commit, round, name, split)
            for position, result in (await load_results(store, keys)).items():
                known.append(result.id)
                if result.id == task:
                    title = f"# Task {task} of {name}, {split}"
                    if round == ENSEMBLE_ROUND:
                        title += ", by the ensemble"
                    calls = (await store.get(keys.transcript(position)) or b"").decode()
                    facts = result.model_dump(exclude={"id"}, exclude_none=True)
                    lines = [f"{field}: {value}" for field, value in facts.items() if value != ""]
                    found.append("\n".join([title, "", calls, "## result", "", *lines, ""]))
    if not found:
        mend = did_you_mean(task, known) if known else "it has not been scored yet"
        raise BadInput(f"--task: agent {index} has no result for {task!r}; {mend}")
    return "\n".join(found)
