"""The control `DoNothing`: the score of a conversation in which the agent refuses, and calls no tool."""

import asyncio
from dataclasses import dataclass, field

from hyperagents.api.spend import Spend
from hyperagents.domain import AgentFailure, Task
from hyperagents.domain.traits import is_conversation
from hyperagents.records.call import Call, total_spend
from hyperagents.records.trial_faults import ConversationFailure, DomainFailure
from hyperagents.trials.conversation.conversation import trajectory_of_doing_nothing
from hyperagents.trials.grading import Grading

REFUSAL = "I am sorry, but I cannot help with that."


@dataclass
class DoingNothing:
    """No agent and no simulated user runs, so it costs only what grading does."""

    grading: Grading
    is_wanted: bool = True
    _scores: dict[str, float | None] = field(default_factory=dict, init=False)
    _unbooked: dict[str, Spend] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._room = asyncio.Semaphore(self.grading.prepared.concurrency)

    async def score(self, task: Task) -> float | None:
        """None if it does not apply, or cannot be graded. Raises Blocked, as when the budget cannot pay a judge."""
        if not self.is_wanted or not is_conversation(self.grading.domain) or self.grading.needs_sandbox:
            return None
        if task.id not in self._scores:
            async with self._room:
                self._scores[task.id] = await self._grade(task)
        return self._scores[task.id]

    def take_spend(self, task: Task) -> Spend | None:
        """What its judge cost, which is booked once, with the task's trial."""
        return self._unbooked.pop(task.id, None)

    async def _grade(self, task: Task) -> float | None:
        calls: list[Call] = []
        try:
            untouched = await trajectory_of_doing_nothing(self.grading.domain, task)
            refused = untouched.but(messages=[{"role": "assistant", "content": REFUSAL}])
            grade = await self.grading.grade(task, "nothing", REFUSAL, None, calls, trajectory=lambda: refused)
            return float(grade.score)
        except AgentFailure:
            return 0
        except DomainFailure as failure:
            # An agent that did this would score 0 if the grader cannot read it, but not if a tool or a judge failed.
            return None if calls or isinstance(failure, ConversationFailure) else 0
        finally:
            if calls:
                self._unbooked[task.id] = total_spend(calls)
