"""The short part of a meta agent's briefing: a few of the parent's train trials, and what earlier edits came to."""

from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.api.rounds import SCREENING, TASK_AGENT, Series
from hyperagents.api.run import Prepared, PreparedDomain
from hyperagents.api.spec import RunSpec
from hyperagents.archive import research, transcripts
from hyperagents.archive.store import Store, several
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.trials import list_trials
from hyperagents.records.orders import EditOrder, Tried
from hyperagents.records.task import Task
from hyperagents.records.trial import TrialRecord
from hyperagents.search.selection import generator

MOST_TRIALS = 10
"""The limit for each domain."""
TEXT_CHARACTERS = 4000


async def focus(store: Store, spec: RunSpec, prepared: Prepared, work: EditOrder) -> list[Json]:
    """The trials that the edit aims at, or without screening some that are drawn at random. The worst come first."""
    found = [trial for domain in prepared.searched for trial in await _trials(store, spec, domain, work)]
    return sorted(found, key=lambda trial: trial["score"])


async def _trials(store: Store, spec: RunSpec, domain: PreparedDomain, work: EditOrder) -> list[Json]:
    aim = work.aim.get(domain.name)
    positions = range(*aim) if aim else range(min(research.MOST_TASKS, domain.sizes["train"]))
    series = Series(work.lineage[-1], (SCREENING if aim else TASK_AGENT).name, domain.name, "train")
    stored = [s for s in await list_trials(store, series) if s.position in positions and s.grading is not None]
    generator(spec.random_seed, work.index).shuffle(stored)
    scores = {
        s.position: t.score or 0 for s, t in zip(stored, await several(s.trial(store) for s in stored), strict=True)
    }
    chosen = sorted(stored, key=lambda each: scores[each.position] == 1)[:MOST_TRIALS]
    tasks = await read_tasks(store, domain, "train", positions)
    records = zip(chosen, await several(each.record(store) for each in chosen), strict=True)
    return [_shown(domain.name, tasks[each.position], record) for each, record in records]


def _shown(domain: str, task: Task, record: TrialRecord) -> Json:
    trial, said = record.trial, transcripts.last_words(transcripts.of_trial(record.trace))
    texts = {"answer": trial.prediction, "feedback": trial.feedback, "last_words": said}
    facts = {"domain": domain, "id": task.id, "inputs": task.inputs, "label": trial.expected, "score": trial.score}
    return facts | {name: shorten(text, TEXT_CHARACTERS) for name, text in texts.items()}


def record_of(tried: list[Tried]) -> str:
    return "".join(
        f"- Agent {each.index}, from {each.parent}, {_result(each)}: {each.summary or '?'}\n" for each in tried
    )


def _result(edit: Tried) -> str:
    if not (screen := edit.screen) or screen.parent is None or screen.child is None:
        return str(edit.outcome)
    return f"{edit.outcome} ({screen.parent:.2f} to {screen.child:.2f} on the tasks that it aimed at)"
