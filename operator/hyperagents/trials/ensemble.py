"""An ensemble as a contender. It gets its members' predictions for the tasks at hand, and no label of their split."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hyperagents.agents.editor_files import without_editor
from hyperagents.agents.relay import Session
from hyperagents.agents.roles import agent_of
from hyperagents.api.base import Split
from hyperagents.api.rounds import TASK_AGENT, Series
from hyperagents.api.run import PreparedDomain
from hyperagents.archive import layout, research
from hyperagents.archive.history import load_tree
from hyperagents.archive.store import Store, required
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import Tree, text_files
from hyperagents.archive.trials import load_trials
from hyperagents.domain import Task
from hyperagents.records.call import Call
from hyperagents.records.orders import Member, Members
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.contenders import AgentContender
from hyperagents.trials.conversation.conversation import Conversation
from hyperagents.trials.images import TaskImages
from hyperagents.trials.series import SeriesRun
from hyperagents.trials.task import TrialTask

FOLDER = "members"


def question_id(domain: PreparedDomain, split: Split, task: Task) -> str:
    """A held-out task's own id may be its row in a table sorted by label."""
    return task.id if split == "train" else hashlib.sha256(f"{domain.digest}/{task.id}".encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble(AgentContender):
    files: Tree
    split: Split

    async def install(self, sandbox: Environment, trials: int) -> None:
        await sandbox.put(f"{sandbox.root}/{FOLDER}", self.files)
        await super().install(sandbox, trials)

    async def ask(
        self,
        task: TrialTask,
        sandbox: Environment,
        session: Session,
        judged: list[Call],
        conversation: Conversation | None,
    ) -> Any:
        domain = task.grading.prepared
        id = question_id(domain, self.split, task.task)
        inputs = await TaskImages(task.grading.domain, task.task).given(task.task.inputs)
        arguments = {
            "domain": domain.name,
            "task": {"domain": domain.name} | inputs | {"question_id": id},
            "generate_output_dir": f"{sandbox.root}/{FOLDER}",
            "split": research.SPLIT_NAMES[self.split],
        }
        async with self.agent.running(sandbox, session) as process:
            return await process.call(arguments)


async def as_ensemble(contender: AgentContender, members: Sequence[Member], run: SeriesRun) -> Ensemble:
    """On the test split the members answer first. Their answers are never graded, since that would be another look."""
    grading, split = run.grading, run.series.split
    store = grading.relay.gateway
    members = members or (await required(store, layout.MEMBERS, Members.model_validate_json)).members
    for member in members if split == "test" else ():
        files = without_editor(await load_tree(store, member.lineage), member.editor_paths)
        agent = agent_of(grading.spec, files, "task_agent")
        theirs = replace(run, series=_series(member, grading.prepared, split))
        await theirs.answer_only(AgentContender(agent, contender.role, contender.purpose))
    files = await member_files(store, members, grading.prepared, split, run.tasks)
    return Ensemble(contender.agent, contender.role, contender.purpose, contender.is_seed, files=files, split=split)


def _series(member: Member, domain: PreparedDomain, split: Split) -> Series:
    return Series(member.lineage[-1], TASK_AGENT.name, domain.name, split)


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
        agent, trials = member.agent, await load_trials(store, _series(member, domain, split), tasks)
        rows = {question_id(domain, split, tasks[position]): trial.prediction for position, trial in trials.items()}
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
