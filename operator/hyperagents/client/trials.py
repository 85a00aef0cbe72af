"""All of a run's trials, as the rows of a table."""

from math import inf

from hyperagents.api.base import SPLITS, Json
from hyperagents.api.rounds import DRAFT, ENSEMBLE, SCREENING, TASK_AGENT, Round
from hyperagents.archive.drafts import children_with_drafts, load_drafts
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store, several
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.trials import StoredTrial, list_trials
from hyperagents.records.trial import Trial

COLUMNS = {
    "agent": "int64",
    "domain": "string",
    "split": "string",
    "task": "string",
    "purpose": "string",
    "repeat": "int64",
    "answer": "string",
    "score": "float64",
    "valid": "bool",
    "fault": "string",
    "tokens": "int64",
    "usd": "float64",
    "seconds": "float64",
    "cause": "string",
    "fault_message": "string",
    "expected": "string",
    "feedback": "string",
    "answerer": "string",
    "evaluation": "string",
    "control": "string",
    "screening": "bool",
    "edit": "int64",
    "draft": "int64",
    "pasted": "bool",
}


async def trial_rows(objects: RunObjects, store: Store) -> list[Json]:
    """A trial's further metrics follow the usual columns, each as `metric_<name>`."""
    agents = {each.status.commit: each.spec.index for each in objects.generations}
    # The children of `eval --editor` have no index. Their rows come last.
    ranks = {commit: inf for each in objects.evaluations if (commit := each.status.child_to_score)} | agents
    drafts = await _drafts_by_trial(store)

    def draft_of(each: StoredTrial) -> tuple[int, int] | None:
        series = each.series
        return drafts.get((series.commit, series.domain, each.position)) if series.round == DRAFT.name else None

    # Other trials belong to a seed that was replaced, or were copied with another run's agents.
    stored = [each for each in await list_trials(store) if each.series.commit in ranks or draft_of(each)]
    stored.sort(
        key=lambda s: (
            draft_of(s) or (ranks[s.series.commit], inf),
            s.series.domain,
            SPLITS.index(s.series.split),
        )
    )
    rounds = {each.name: each for each in (TASK_AGENT, ENSEMBLE, SCREENING, DRAFT)}
    rounds |= {each.round.name: each.round for each in objects.evaluations}

    async def row(each: StoredTrial) -> Json:
        series, trial = each.series, await each.trial(store)
        place = {
            "agent": None if trial.purpose in ("control", "draft") else agents.get(series.commit),
            "domain": series.domain,
            "split": series.split,
        }
        edit, draft = draft_of(each) or (None, None)
        who = _who_answered(rounds.get(series.round)) | {"edit": edit, "draft": draft}
        return place | {"task": trial.task or await _task_id(objects, store, each)} | _figures(trial) | who

    return await several(map(row, stored))


async def _drafts_by_trial(store: Store) -> dict[tuple[str, str, int], tuple[int, int]]:
    """By commit, domain and position: the child whose edit ran that trial, and the number of the draft."""
    children = await children_with_drafts(store)
    return {
        (draft.commit, domain, position): (child, draft.number)
        for child, drafts in zip(children, await several(load_drafts(store, each) for each in children), strict=True)
        for draft in drafts
        for domain, positions in draft.new.items()
        for position in positions
    }


def _who_answered(round: Round | None) -> Json:
    """The round is unknown if its Evaluation is not in the archive."""
    return {
        "answerer": round and round.answerer,
        "evaluation": round and round.evaluation,
        "control": round and round.control,
        "screening": round == SCREENING,
    }


def _figures(trial: Trial) -> Json:
    fault, spend = trial.fault, trial.spend
    return {
        **trial.model_dump(include={"purpose", "repeat", "score", "valid", "seconds", "expected", "feedback"}),
        "answer": trial.prediction,
        "fault": fault and fault.owner,
        "cause": fault and fault.cause.value,
        "fault_message": fault and fault.message,
        "pasted": bool(trial.pasted),
        "tokens": spend and spend.tokens,
        "usd": spend and spend.usd,
        **{f"metric_{name}": value for name, value in trial.metrics.items()},
    }


async def _task_id(objects: RunObjects, store: Store, stored: StoredTrial) -> str:
    """Looks up the task's id, which archive format 1 did not store with an ungraded answer."""
    prepared, series, position = objects.run.status.prepared, stored.series, stored.position
    assert prepared
    return (await read_tasks(store, prepared.domain(series.domain), series.split, range(position, position + 1)))[
        position
    ].id
