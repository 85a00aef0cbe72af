"""One agent's stored records: its figures as each domain reported them, and its transcripts."""

from statistics import fmean

from hyperagents.api.base import SPLITS, BadInput, Json
from hyperagents.api.errors import did_you_mean
from hyperagents.api.evaluation import SplitScore, Window
from hyperagents.api.rounds import SCREENING, Series
from hyperagents.archive import layout, transcripts
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store, several
from hyperagents.archive.trajectories import trajectory_of
from hyperagents.archive.trials import list_trials, load_graded, load_report
from hyperagents.client.wording import ROUND_WORDS, money
from hyperagents.records.trajectory import Trajectory
from hyperagents.records.trial import TrialRecord
from hyperagents.search.policies import policy_of


async def agent_reports(objects: RunObjects, store: Store, index: int | None) -> Json:
    index = objects.best if index is None else index
    commit, figures = objects.lineage(index)[-1], {}
    tables = objects.agent(index).status.tables(policy_of(objects.run.spec).staged_round)
    for round, words in ROUND_WORDS.items():
        domains: Json = {domain.name: {} for domain in objects.run.spec.domains}
        for name, splits in domains.items():
            for split in SPLITS:
                if report := await _report(objects, store, index, Series(commit, round.name, name, split)):
                    splits[split] = report | _pasted(tables.get(round, {}).get(name, {}).get(split))
        figures[words.field] = domains
    return {"generation": index} | figures


def _pasted(scored: SplitScore | None) -> Json:
    """The domain's figures count pasted tasks, and an editor's do not."""
    if not (scored and scored.pasted):
        return {}
    return {"pasted": scored.pasted.tasks, "score_without_pasted": scored.without_pasted().score}


async def _report(objects: RunObjects, store: Store, index: int, series: Series) -> Json:
    """The domain's own figures, or the progress so far while an Evaluation is unfinished."""
    report = await load_report(store, series)
    if sum(each.grading is not None for each in await list_trials(store, series)) <= report.get("tasks", 0):
        return report
    trials = await load_graded(store, series)
    so_far = {"tasks": len(trials), "score": fmean(trial.score or 0 for trial in trials.values())}
    return so_far | {
        "unfinished": f"{len(trials)} of {max(len(trials), _asked(objects, index, series))} tasks are scored"
    }


def _asked(objects: RunObjects, index: int, series: Series) -> int:
    """How many tasks the agent's Evaluations cover."""
    prepared = objects.run.status.prepared
    assert prepared
    size = prepared.domain(series.domain).sizes[series.split]
    ours = (e.spec for e in objects.evaluations if e.round.name == series.round and e.spec.generation == index)
    windows = (spec.tasks or Window() for spec in ours if spec.domain == series.domain and series.split in spec.splits)
    return max((window.positions(size).stop for window in windows), default=size)


async def edit_transcript(objects: RunObjects, store: Store, index: int) -> str:
    agent = objects.agent(index)
    if not index:
        raise BadInput("the seed was not made by an edit; name a child, or a task with --task")
    if origin := agent.spec.inherited:
        fix = "read its edit in that run, or name a task with --task"
        raise BadInput(f"agent {index} was inherited, and is {origin.in_words}; {fix}")
    if agent.spec.added:
        raise BadInput(f"agent {index} was made by a person, so its edit has no log; name a task with --task")
    if not (job := agent.status.edit.finished_job):
        raise BadInput(f"the edit that makes agent {index} has not ended ({agent.status.message or 'it is running'})")
    return (await store.get(layout.edit_transcript(job)) or b"").decode() or "The edit made no model call.\n"


async def task_transcript(objects: RunObjects, store: Store, index: int, task: str, domain: str | None) -> str:
    found = await _records_of(objects, store, index, task, domain, "--")
    return "\n".join(_with_result(title, record) for title, record in found)


async def task_trajectory(objects: RunObjects, store: Store, index: int, task: str, domain: str | None) -> Trajectory:
    (_, first), *_ = await _records_of(objects, store, index, task, domain, "")
    return trajectory_of(first.trace)


async def _records_of(
    objects: RunObjects, store: Store, index: int, task: str, domain: str | None, dashes: str
) -> list[tuple[str, TrialRecord]]:
    """An agent's trials on a task, each with a title. `dashes` go before an argument's name in an error."""
    commit, names, known, found = objects.lineage(index)[-1], [each.name for each in objects.run.spec.domains], [], []
    if domain and domain not in names:
        raise BadInput(f"{dashes}domain: the run has no domain {domain!r}; {did_you_mean(domain, names)}")
    rounds = {round: words.by for round, words in ROUND_WORDS.items()} | {SCREENING: ", in screening"}
    for name in [domain] if domain else names:
        for round, split in ((round, split) for round in rounds for split in SPLITS):
            stored = await list_trials(store, Series(commit, round.name, name, split))
            for each, trial in zip(stored, await several(each.trial(store) for each in stored), strict=True):
                # An agent may answer test tasks as input for another agent's ensemble. Such ungraded answers are not
                # shown.
                if trial.grading is None and trial.purpose == "verdict":
                    continue
                known.append(trial.task)
                if trial.task == task:
                    title = f"# Task {task} of {name}, {split}{rounds[round]}"
                    found.append((title, await each.record(store)))
    if not found:
        fix = did_you_mean(task, known) if known else "it has not been scored yet"
        raise BadInput(f"{dashes}task: agent {index} has no result for {task!r}; {fix}")
    return found


def _with_result(title: str, record: TrialRecord) -> str:
    trial = record.trial
    facts = trial.model_dump(include={"score", "valid", "prediction", "expected", "feedback"}) | trial.metrics
    facts["fault"] = trial.fault and f"{trial.fault.owner}, {trial.fault.cause}: {trial.fault.message}"
    facts["pasted"] = trial.pasted
    facts["reused from"] = trial.inherited and trial.inherited.run
    facts |= {"spend": trial.spend and money(trial.spend), "seconds": trial.seconds}
    lines = [f"{field}: {value}" for field, value in facts.items() if value not in (None, "")]
    return "\n".join([title, "", transcripts.of_trial(record.trace), "## result", "", *lines, ""])
