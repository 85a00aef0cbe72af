"""What an ensemble gets: its members' predictions for the tasks at hand, and no label of their split."""

import hashlib
import json
from collections.abc import Mapping, Sequence

from hyperagents.api.base import Json, Split
from hyperagents.api.records import SEARCH_ROUND, Answer, Member
from hyperagents.api.run import PreparedDomain
from hyperagents.archive import layout, research
from hyperagents.archive.objects import load_results
from hyperagents.archive.store import Store, require, several
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import Tree, text_files
from hyperagents.domain import Task

FOLDER = "members"


def question_id(domain: PreparedDomain, split: Split, task: Task) -> str:
    """A held-out task's own id may be its row in a table sorted by label."""
    return task.id if split == "train" else hashlib.sha256(f"{domain.digest}/{task.id}".encode()).hexdigest()[:16]


def arguments(domain: PreparedDomain, split: Split, task: Task, root: str) -> Json:
    return {
        "domain": domain.name,
        "task": {"domain": domain.name} | task.inputs | {"question_id": question_id(domain, split, task)},
        "generate_output_dir": f"{root}/{FOLDER}",
        "split": research.SPLIT_NAMES[split],
    }


async def member_files(
    store: Store, members: Sequence[Member], domain: PreparedDomain, split: Split, tasks: Mapping[int, Task]
) -> Tree:
    agents = [member.agent for member in members]
    index = [{"id": research.id_of(each.index)} | each.model_dump(exclude={"commit"}) for each in agents]
    texts = {
        "index.json": research.as_json({"agents": index}),
        "archive.jsonl": research.archive_line(sorted(each.index for each in agents)),
    }
    files: Tree = {}
    train = await read_tasks(store, domain, "train", range(min(research.MOST_TASKS, domain.sizes["train"])))
    for member in members:
        agent, keys = member.agent, layout.Scores(member.lineage[-1], SEARCH_ROUND, domain.name, split)
        rows = {
            question_id(domain, split, tasks[p]): text for p, text in (await _predictions(store, keys, tasks)).items()
        }
        table = research.table([("question_id", "prediction"), *sorted(rows.items())])
        texts[f"{research.eval_folder(agent.index, domain.name, split)}/predictions.csv"] = table
        texts[f"{research.folder_of(agent.index)}/metadata.json"] = research.as_json(research.metadata(agent))
        if split == "train":
            total = agent.train[domain.name]
            report = research.as_json({"overall_accuracy": total.score, "total": total.scored})
            texts[f"{research.eval_folder(agent.index, domain.name, split)}/report.json"] = report
        else:
            files |= await research.split_record(
                store, agent, domain.name, "train", train, research.Detail(transcripts=0)
            )
    return files | text_files(texts)


async def _predictions(store: Store, keys: layout.Scores, tasks: Mapping[int, Task]) -> dict[int, str]:
    """On the test split a member's answers are stored and never graded, since that would be another look."""
    found = {position: result.prediction for position, result in (await load_results(store, keys, tasks)).items()}
    stored = set(await store.keys(keys.prefix))
    ungraded = [position for position in tasks if position not in found and keys.answer(position) in stored]
    answers = map(Answer.model_validate_json, await several(require(store, keys.answer(p)) for p in ungraded))
    for position, answer in zip(ungraded, answers, strict=True):
        found[position] = (
            "" if answer.failure else answer.value if isinstance(answer.value, str) else json.dumps(answer.value)
        )
    return found
