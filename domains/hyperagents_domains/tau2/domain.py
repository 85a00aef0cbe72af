"""The domain `tau2`: an agent serves a simulated customer, with tau2-bench's tools and under its policy."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from hyperagents.domain import (
    BadInput,
    Dataset,
    Domain,
    Grade,
    Handle,
    Options,
    Split,
    Task,
    Tool,
    Toolbox,
    ToolError,
    User,
)
from hyperagents_domains.benchmark_splits import dealt
from hyperagents_domains.tau2 import library, rewards
from hyperagents_domains.tau2.data import Files, Name
from hyperagents_domains.tau2.library import Environments

GREETING = "Hi! How can I help you today?"
ENDINGS = ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###")
VALIDATION_SHARE = 1 / 3


class Tau2Options(Options):
    domain: Name
    """Which of tau2's domains to use."""


@dataclass(frozen=True)
class _BothSides(Toolbox):
    users_tools: Sequence[Tool] = ()
    """They act on the same environment as the agent's."""


class Tau2(Domain):
    options_type = Tau2Options
    options: Tau2Options
    task_calls = rewards.MOST_STEPS
    usual_calls = 15

    def __init__(self, options: Tau2Options) -> None:
        super().__init__(options)
        self._reference = secrets.token_hex(16)
        """The answer that marks a replay of the reference actions. No agent can know it."""

    @property
    def judges(self) -> Sequence[str]:
        return ("judge",) if self.options.domain == "retail" else ()

    @property
    def cautions(self) -> Sequence[str]:
        return ("tau2's scores depend on the model that plays the user, so they compare only under the same one",)

    def check_machine(self) -> str | None:
        if not (lack := library.why_unusable()):
            library.load()  # now, and not within the first trial's time for tools
        return lack

    def load(self, data: Path | None, seed: int) -> Dataset:
        files = Files.read(data, self.options.domain)
        if lack := self.check_machine():
            raise BadInput(lack)
        train, test = ([self._task(each, files.policy) for each in files.tasks[split]] for split in ("train", "test"))
        held: dict[Split, int] = {"validation": round(len(train) * VALIDATION_SHARE)}
        splits = dealt(train, held, seed, lambda _: "", self.earlier_splits(train), among=("train", "validation"))
        splits |= dealt(test, {}, seed, lambda _: "", {}, among=("test",))
        return Dataset(
            splits,
            facts={"databases": files.databases, "guidelines": files.guidelines},
            origins=[
                f"tau2's {self.options.domain} tasks, split by split_tasks.json, with validation taken from train"
            ],
        )

    def tools(self, task: Task) -> Toolbox:
        environment, own = self._environments.fresh(), library.parsed_task(task.hidden)
        if start := own.initial_state:
            environment.set_state(start.initialization_data, start.initialization_actions, message_history=[])
        users = environment.get_user_tools(include=own.user_tools) if environment.user_tools else ()
        return _BothSides(
            [_tool(each, environment, "assistant") for each in environment.get_tools()],
            users_tools=[_tool(each, environment, "user") for each in users],
        )

    def user(self, task: Task, tools: _BothSides) -> User:
        return User(
            scenario=str(library.parsed_task(task.hidden).user_scenario),
            instruction=self.facts["guidelines"],
            endings=ENDINGS,
            greeting=GREETING,
            tools=tools.users_tools,
            turns=rewards.MOST_STEPS // 2,
        )

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        trajectory, is_reference = handle.trajectory, answer == self._reference
        if early := rewards.why_ended_early(trajectory):
            return Grade(0, feedback=early)
        own, messages = library.parsed_task(task.hidden), rewards.messages_of(trajectory)
        grade = await asyncio.to_thread(rewards.without_a_judge, own, messages, self._environments.registered_as)
        # The reference has actions but no wording, so it has nothing for a judge to read.
        if grade.score and not is_reference:
            grade = await rewards.with_judged_assertions(grade, own, messages, handle)
        if grade.score and not (is_reference or trajectory.messages or trajectory.tool_calls):
            return Grade(grade.score, metrics=grade.metrics, remark="doing nothing passes")
        return grade

    async def reference_answer(self, task: Task, handle: Handle) -> str:
        criteria = task.hidden.get("evaluation_criteria") or {}
        for action in criteria.get("actions") or ():
            by: Literal["agent", "user"] = "user" if action.get("requestor") == "user" else "agent"
            await handle.call_tool(action["name"], action["arguments"], by)
        if phrases := criteria.get("communicate_info"):
            await handle.tell_user("\n".join(phrases))
        return self._reference

    def check_grades(self, reference: Grade | None, empty: Grade) -> str | None:
        """In some tasks the right thing is to refuse, so an agent that does nothing passes them."""
        return super().check_grades(reference, Grade(0))

    @cached_property
    def _environments(self) -> Environments:
        return Environments(self.options.domain, self.facts["databases"])

    def _task(self, written: dict[str, Any], policy: str) -> Task:
        own = library.parsed_task(written)
        if own.initial_state and own.initial_state.message_history:
            raise BadInput(f"data: the task {own.id} starts with a message_history, which is not supported; remove it")
        if rewards.judged_assertions(own) and not self.judges:
            fix = "take NL_ASSERTION out of its reward_basis"
            raise BadInput(f"data: the task {own.id} needs a judge, and only retail is graded with one; {fix}")
        return Task(own.id, {"policy": policy}, hidden=written)


def _tool(theirs: Any, environment: Any, requestor: str) -> Tool:
    from tau2.data_model.message import ToolCall

    def call(arguments: dict[str, Any]) -> str:
        reply = environment.get_response(ToolCall(name=theirs.name, arguments=arguments, requestor=requestor))
        environment.sync_tools()
        if reply.error:
            raise ToolError(reply.content.removeprefix("Error: "))
        return str(reply.content)

    schema = theirs.openai_schema["function"]
    # tau2 takes some arguments that its schemas do not allow, and refusing them would change its rewards.
    return Tool(theirs.name, schema["description"], schema["parameters"], call, enforces_schema=False)
