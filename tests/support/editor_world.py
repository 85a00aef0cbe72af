"""The world in memory, with agents whose editors are scripted."""

import random
from dataclasses import dataclass

from hyperagents.api.spend import Spend
from hyperagents.records.orders import EditOrder, EditResult, EvaluateOrder, JobResult
from support.world import World


@dataclass(frozen=True)
class Files:
    skill: float
    editor: str
    task: str = "seed"
    """Stands for the digest of the task agent's files."""
    fixes_aim: bool = False
    """Whether it gets right the train tasks that its edit aimed at, whatever its skill."""


class EditorWorld(World):
    """`script(index, start)` is an edit. It returns the child's Files, or the outcome of an edit that failed."""

    def __init__(self, script, sizes=None, luck=0, noise=0.0, **spec):
        super().__init__(sizes, **{"parallelism": 1, "randomSeed": luck} | spec)
        self.script, self.agents, self.luck, self.noise = script, {"0": Files(0.3, "first")}, luck, noise
        self.solves, self.edit_tokens = self._solves, lambda editor: 1000
        self.aims = {}

    def _solves(self, index, split, position):
        files = self.agents[str(index)]
        if files.fixes_aim and split == "train" and position in self.aims[index]:
            return True
        if (chance := random.Random(f"{self.luck}/{files.task}/{split}/{position}")).random() < self.noise:
            return chance.random() < files.skill
        return (position * 0.618) % 1 < files.skill  # any few tasks are of mixed difficulty

    def good_result(self, order):
        if isinstance(work := order.work, EditOrder):
            parent, editor = self.agents[work.lineage[-1]], self.agents[(work.editor or work.lineage)[-1]].editor
            child = self.script(work.index, Files(parent.skill, editor, parent.task))
            spend = Spend(tokens=self.edit_tokens(editor))
            if isinstance(child, str):
                return JobResult(edit=EditResult(outcome=child), spend=spend)
            self.aims[work.index] = range(*work.aim.get("parity", (0, 0)))
            self.agents[commit := str(work.index)] = child
            return JobResult(edit=EditResult(commit=commit, task_files=child.task, editor=child.editor), spend=spend)
        result = super().good_result(order)
        if isinstance(work, EvaluateOrder):
            return result.but(spend=Spend() if work.twin else sum(result.shard.usage.values(), Spend()))
        if result.prepared:
            return result.but(prepared=result.prepared.but(seed_task_files="seed", seed_editor="first"))
        return result

    def scoring_of(self, index):
        orders = (self.orders[job].work for job in self.started)
        return [work for work in orders if isinstance(work, EvaluateOrder) and work.agent == index]

    @property
    def makers(self):
        return [agent.status.made_by for index, agent in sorted(self.generations.items()) if index]
