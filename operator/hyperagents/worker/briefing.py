"""The folder of results that a meta agent gets as `eval_path`. Nothing from validation or test may enter it.

Its names are the research system's, so that agents evolved there find their way.
"""

import csv
import io
import json
import re

from hyperagents.api.progress import shorten
from hyperagents.api.records import SEARCH_ROUND, AgentSummary, EditOrder, Order, ShownAgent, TaskResult
from hyperagents.api.run import PreparedDomain
from hyperagents.archive import layout, tree
from hyperagents.archive.objects import load_report
from hyperagents.archive.store import Store, read, several
from hyperagents.archive.tree import File, Tree, text_files
from hyperagents.domain import Task
from hyperagents.worker.datasets import read_tasks

MOST_TASKS = 500
MOST_TRANSCRIPTS = 20
MOST_CELL_CHARACTERS = 20_000
MOST_FILE_BYTES = 2**20
OWN_COLUMNS = ("question_id", "label", "prediction", "score", "feedback")

README = """\
# Your situation

You are making agent {index} by editing a copy of agent {parent}. {left} more will be made after it.
When you stop, the files in the repository become the new agent, and it is scored on tasks like the train tasks here.
Agents are ranked on tasks that you cannot see, so remembering answers gains nothing.

You may change any file. `meta_agent.py` makes the new agent's own children, so a better editor pays off in every
descendant. Only files in the repository are inherited: keep notes for your successors there.

## What must stay true
- `task_agent.TaskAgent(model=, chat_history_file=).forward(inputs)` returns `(prediction, history)`.
- `meta_agent.MetaAgent(model=, chat_history_file=).forward(repo_path=, eval_path=, iterations_left=)` edits files.
- The repository has plain files only, at most {files:,} of them and {megabytes} MiB.

## The sandbox
There is no network, and nothing can be installed. Models answer chat completions at `OPENAI_BASE_URL` with
`OPENAI_API_KEY`. The key decides the model: you have the meta model now, and the task agent will have the task model.
This edit may take {edit.timeout_seconds} s and {edit.limits_in_force.calls} calls; what is changed by then is kept.
{task_limits}

## This folder
- `index.json`: every finished agent, with its parent, outcome and train scores. Yours descends from `{folder}`.
- `gen_<n>/`: full records of the nearest ancestors, the best and the newest. The seed is `gen_initial`.
  - `agent_output/model_patch.diff` and `meta_agent_chat_history.md`: the edit that made it.
  - `<domain>_eval/predictions.csv`: train tasks with label, prediction, score and feedback.
  - `<domain>_eval/agent_evals/`: transcripts of some train tasks, failures first.
"""


def folder_of(index: int) -> str:
    return f"gen_{index or 'initial'}"


async def briefing(store: Store, order: Order, work: EditOrder) -> Tree:
    assert order.prepared
    agents = {agent.index: agent for agent in work.agents}
    index = {
        "parent": work.parent,
        "parent_folder": folder_of(work.parent),
        "iterations_left": work.iterations_left,
        "agents": [agent.model_dump(exclude={"commit"}) for agent in work.agents],
    }
    ids = [agent.index or "initial" for agent in work.agents]
    files = text_files(
        {
            "README.md": _readme(order, work),
            "index.json": json.dumps(index, indent=1),
            "archive.jsonl": json.dumps({"current_genid": ids[-1], "archive": ids}) + "\n",
        }
    )
    for shown in work.shown:
        files |= await _edit_record(store, agents[shown.index], shown)
    for domain in order.prepared.domains:
        scored = [agents[shown.index] for shown in work.shown if domain.name in agents[shown.index].train]
        seen = min(MOST_TASKS, max(agent.train[domain.name].scored for agent in scored))
        tasks = await read_tasks(store, domain, "train", range(seen))
        for agent in scored:
            files |= await _train_record(store, agent, domain, tasks)
    return files


def _readme(order: Order, work: EditOrder) -> str:
    assert order.prepared
    spec = order.spec
    text = README.format(
        index=work.index,
        parent=work.parent,
        left=work.iterations_left,
        folder=folder_of(work.parent),
        files=tree.MOST_FILES,
        megabytes=tree.MOST_BYTES >> 20,
        edit=spec.search.meta_agent,
        task_limits="\n".join(
            f"A task of `{domain.name}` may take {domain.task_timeout_seconds} s and {domain.task_limits.calls} calls."
            for domain in order.prepared.domains
        ),
    )
    return text + (f"\n## From the person running this\n{spec.agent.instructions}\n" if spec.agent.instructions else "")


async def _stored_files(store: Store, keys: dict[str, str]) -> Tree:
    contents = zip(keys, await several(map(store.get, keys.values())), strict=True)
    return {path: File(content[:MOST_FILE_BYTES]) for path, content in contents if content is not None}


async def _edit_record(store: Store, agent: AgentSummary, shown: ShownAgent) -> Tree:
    folder, keys = folder_of(agent.index), {}
    if agent.commit and agent.index:
        keys[f"{folder}/agent_output/model_patch.diff"] = layout.patch(agent.commit)
    if shown.edit_job:
        keys[f"{folder}/agent_output/meta_agent_chat_history.md"] = layout.edit_transcript(shown.edit_job)
    metadata = {
        "current_genid": agent.index or "initial",
        "parent_genid": None if agent.parent is None else agent.parent or "initial",
        "outcome": agent.outcome,
        "run_eval": bool(agent.train),
        "run_full_eval": agent.outcome == "Scored",
        "valid_parent": agent.outcome in ("Scored", "StoppedEarly"),
    }
    return text_files({f"{folder}/metadata.json": json.dumps(metadata, indent=1)}) | await _stored_files(store, keys)


async def _train_record(store: Store, agent: AgentSummary, domain: PreparedDomain, tasks: dict[int, Task]) -> Tree:
    assert agent.commit
    keys, total = layout.Scores(agent.commit, SEARCH_ROUND, domain.name, "train"), agent.train[domain.name]
    stored = await several(
        read(store, keys.result(position), TaskResult) for position in tasks if position < total.scored
    )
    results = {position: result for position, result in enumerate(stored) if result}
    report = await load_report(store, keys) | {
        "overall_accuracy": total.score,
        "total": total.scored,
        "invalid": total.invalid,
        "question_ids_passed": [result.id for result in results.values() if result.score == 1],
        "question_ids_failed": [result.id for result in results.values() if result.score < 1],
    }
    folder = f"{folder_of(agent.index)}/{domain.name}_eval"
    worst = sorted(results, key=lambda position: results[position].score)[:MOST_TRANSCRIPTS]
    safe_ids = {position: re.sub(r"[^-\w]", "_", results[position].id, flags=re.ASCII)[:100] for position in worst}
    transcripts = {f"{folder}/agent_evals/chat_history_{safe_ids[p]}.md": keys.transcript(p) for p in worst}
    tables = {
        f"{folder}/predictions.csv": _table(tasks, results),
        f"{folder}/report.json": json.dumps(report, indent=1),
    }
    return text_files(tables) | await _stored_files(store, transcripts)


def _table(tasks: dict[int, Task], results: dict[int, TaskResult]) -> str:
    inputs = list(dict.fromkeys(name for position in results for name in tasks[position].inputs))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([OWN_COLUMNS[0], *(f"input_{n}" if n in OWN_COLUMNS else n for n in inputs), *OWN_COLUMNS[1:]])
    for position, result in results.items():
        values = (tasks[position].inputs.get(name, "") for name in inputs)
        cells = [shorten(v if isinstance(v, str) else json.dumps(v), MOST_CELL_CHARACTERS) for v in values]
        writer.writerow([result.id, *cells, result.expected, result.prediction, result.score, result.feedback])
    return text.getvalue()
