"""Reads the task results of archive format 1 as trials. The files are never moved, even if the run continues."""

import json

from hyperagents.api.base import ApiModel, Json
from hyperagents.api.rounds import ENSEMBLE, TASK_AGENT, Purpose, Series
from hyperagents.archive.store import Store, read, required
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial import TaskResult, Trace, Trial

ROOT = "scores"
FAILED = "The agent failed: "


class _Answer(ApiModel):
    value: object = None
    failure: str | None = None


def prefix(series: Series) -> str:
    return f"{ROOT}/{series.path}"


def position_and_grading(key: str) -> tuple[int, int | None] | None:
    position, _, rest = key.rpartition("/")[2].partition(".")
    return (int(position), 0 if rest == "json" else None) if rest in ("json", "answer.json") else None


async def read_trial(store: Store, series: Series, key: str) -> Trial:
    """The task's id is empty for an answer that was never graded."""
    own: Purpose = "verdict" if series.split == "test" else "search"
    purpose = own if series.round in (TASK_AGENT.name, ENSEMBLE.name) else "evaluation"
    if key.endswith(".answer.json"):
        answer = await required(store, key, _Answer.model_validate_json)
        if answer.failure is not None:
            return Trial(task="", purpose=purpose, fault=Fault.of(Cause.UNRECORDED, answer.failure))
        shown = answer.value if isinstance(answer.value, str) else json.dumps(answer.value)
        return Trial(task="", purpose=purpose, prediction=shown)
    result = await required(store, key, TaskResult.model_validate_json)
    failure = result.feedback.removeprefix(FAILED)
    fault = Fault.of(Cause.UNRECORDED, failure) if failure != result.feedback else None
    return Trial(task=result.id, purpose=purpose, grading=0, fault=fault, **result.model_dump(exclude={"id"}))


async def read_trace(store: Store, series: Series, position: int) -> Trace:
    """Format 1 kept the answer itself only if grading was deferred."""
    transcript = (await store.get(f"{prefix(series)}/{position}.md") or b"").decode(errors="replace")
    answer = await read(store, f"{prefix(series)}/{position}.answer.json", _Answer)
    if answer and answer.failure is None:
        return Trace(has_answer=True, answer=answer.value, transcript=transcript)
    return Trace(transcript=transcript)


async def read_report(store: Store, series: Series) -> Json:
    keys = await store.keys(f"{prefix(series)}-reports")
    return dict(await required(store, keys[-1], json.loads)) if keys else {}
