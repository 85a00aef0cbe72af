"""Writes agents' records as files in the research system's layout, which agents evolved there expect.

Meta agents, selectors, ensembles and `export --folder` all get this layout. Each caller decides what goes in.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperagents.api.base import Json, Split
from hyperagents.api.progress import shorten
from hyperagents.api.rounds import ENSEMBLE, SCREENING, TASK_AGENT, Round, Series
from hyperagents.archive import layout, transcripts
from hyperagents.archive.store import Store, several
from hyperagents.archive.tree import File, Tree, text_files
from hyperagents.archive.trials import StoredTrial, list_trials, load_report
from hyperagents.records.orders import AgentSummary, RankedAgent
from hyperagents.records.task import Task
from hyperagents.records.trial import TaskResult

SPLIT_NAMES: dict[Split, str] = {"train": "train", "validation": "val", "test": "test"}
OWN_COLUMNS = ("question_id", "label", "prediction", "score", "feedback")
MOST_TASKS = 500
LONGEST_REPEATED, AS_ABOVE = 100, "(as in the first row)"


@dataclass(frozen=True)
class Detail:
    """How much of a record is written. The defaults keep it small enough for a sandbox."""

    transcripts: int | None = 20
    file_bytes: int | None = 2**20
    cell: Callable[[str], str] = lambda text: shorten(text, 20_000)
    with_screening: bool = False
    for_editor: bool = False
    """If so, pasted tasks are marked and count in no figure, and a long input that every task has is written once."""


FOR_EDITORS = Detail(with_screening=True, for_editor=True)


def id_of(index: int) -> int | str:
    return index or "initial"


def folder_of(index: int) -> str:
    return f"gen_{id_of(index)}"


def eval_folder(index: int, domain: str, split: Split) -> str:
    return f"{folder_of(index)}/{domain}_eval" + ("" if split == "train" else f"_{SPLIT_NAMES[split]}")


def patch_of(index: int) -> str:
    return f"{folder_of(index)}/agent_output/model_patch.diff"


def as_json(value: object) -> str:
    return json.dumps(value, indent=1) + "\n"


def archive_line(indexes: Sequence[int]) -> str:
    return json.dumps({"current_genid": id_of(indexes[-1]), "archive": list(map(id_of, indexes))}) + "\n"


def metadata(agent: AgentSummary | RankedAgent) -> Json:
    is_scored = agent.outcome in ("Scored", "StoppedEarly")
    return {
        "current_genid": id_of(agent.index),
        "parent_genid": None if agent.parent is None else id_of(agent.parent),
        "outcome": agent.outcome,
        "run_eval": is_scored,
        "run_full_eval": agent.outcome == "Scored",
        "valid_parent": is_scored,
    }


def optimize_option(rounds: Sequence[Round]) -> str:
    if ENSEMBLE not in rounds:
        return "only_agent"
    return "both_agent_ensemble" if TASK_AGENT in rounds else "only_ensemble"


def table(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


async def edit_record(store: Store, agent: AgentSummary, edit_job: str | None, detail: Detail) -> Tree:
    folder, keys = folder_of(agent.index), {}
    if agent.commit and agent.index:
        keys[patch_of(agent.index)] = layout.patch(agent.commit)
    if edit_job:
        keys[f"{folder}/agent_output/meta_agent_chat_history.md"] = layout.edit_transcript(edit_job)
    return text_files({f"{folder}/metadata.json": as_json(metadata(agent))}) | await _stored(store, keys, detail)


async def split_record(
    store: Store, agent: AgentSummary, domain: str, split: Split, tasks: Mapping[int, Task], detail: Detail
) -> Tree:
    """An agent's results on these tasks, with their labels: its task agent's, and its ensemble's."""
    assert agent.commit
    files: Tree = {}
    folder, ending = eval_folder(agent.index, domain, split), f"ensemble_{domain}_{SPLIT_NAMES[split]}"
    places = {
        TASK_AGENT: (f"{folder}/predictions.csv", f"{folder}/report.json", f"{folder}/agent_evals"),
        ENSEMBLE: tuple(
            f"{folder_of(agent.index)}/{name}"
            for name in (f"predictions_{ending}.csv", f"report_{ending}.json", ending)
        ),
    }
    if detail.with_screening:
        places[SCREENING] = tuple(f"{folder}/screening/{n}" for n in ("predictions.csv", "report.json", "agent_evals"))
    for round, (predictions, report, chats) in places.items():
        series = Series(agent.commit, round.name, domain, split)
        stored = {
            s.position: s for s in await list_trials(store, series) if s.position in tasks and s.grading is not None
        }
        if not stored:
            continue
        trials = await several(each.trial(store) for each in stored.values())
        results = {position: trial.as_result() for position, trial in zip(stored, trials, strict=True)}
        pasted = {each for each, trial in zip(stored, trials, strict=True) if trial.pasted and detail.for_editor}
        # The domain's own figures include the pasted tasks.
        figures = {"pasted": len(pasted)} if pasted else await load_report(store, series)
        figures |= _figures([result for each, result in results.items() if each not in pasted], figures.get("score"))
        files |= text_files({predictions: _predictions(tasks, results, pasted, detail), report: as_json(figures)})
        names: dict[str, StoredTrial] = {}
        for position in sorted(results, key=lambda position: results[position].score)[: detail.transcripts]:
            stem = f"{chats}/chat_history_" + re.sub(r"[^-\w]", "_", results[position].id, flags=re.ASCII)[:100]
            names[f"{stem}.{position}.md" if f"{stem}.md" in names else f"{stem}.md"] = stored[position]
        files |= zip(names, await several(_transcript(store, each, detail) for each in names.values()), strict=True)
    return files


async def _transcript(store: Store, stored: StoredTrial, detail: Detail) -> File:
    return File(transcripts.of_trial((await stored.record(store)).trace).encode()[: detail.file_bytes])


async def _stored(store: Store, keys: dict[str, str], detail: Detail) -> Tree:
    contents = zip(keys, await several(map(store.get, keys.values())), strict=True)
    return {path: File(content[: detail.file_bytes]) for path, content in contents if content is not None}


def _figures(results: Sequence[TaskResult], score: float | None) -> Json:
    return {
        "overall_accuracy": fmean([result.score for result in results] or [0]) if score is None else score,
        "total_correct": sum(result.score == 1 for result in results),
        "total": len(results),
        "invalid": sum(not result.valid for result in results),
        "question_ids_passed": [result.id for result in results if result.score == 1],
        "question_ids_failed": [result.id for result in results if result.score < 1],
    }


def _predictions(
    tasks: Mapping[int, Task], results: Mapping[int, TaskResult], pasted: Collection[int], detail: Detail
) -> str:
    first, *others = (tasks[position].content for position in results)
    inputs = list(dict.fromkeys(name for each in (first, *others) for name in each))
    long = [name for name, value in first.items() if detail.for_editor and len(str(value)) > LONGEST_REPEATED]
    repeats = {name: AS_ABOVE for name in long if all(each.get(name) == first[name] for each in others)}
    own = (*OWN_COLUMNS, "pasted") if pasted else OWN_COLUMNS
    rows: list[list[object]] = [[own[0], *(f"input_{name}" if name in own else name for name in inputs), *own[1:]]]
    for number, (position, result) in enumerate(results.items()):
        given = tasks[position].content | (repeats if number else {})
        ending = [result.expected or "", result.prediction, result.score, result.feedback, position in pasted]
        rows.append([result.id, *(given.get(name, "") for name in inputs), *ending[: len(own) - 1]])
    return table([detail.cell(cell if isinstance(cell, str) else json.dumps(cell)) for cell in row] for row in rows)
