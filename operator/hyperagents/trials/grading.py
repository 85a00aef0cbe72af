"""Grades one domain's answers, in a run and in `domain check` alike."""

import json
import math
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from hyperagents.agents.agent import Agent
from hyperagents.agents.relay import Relay, Session
from hyperagents.api.base import Json
from hyperagents.api.judges import JUDGE, SECOND_JUDGE
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import RunSpec
from hyperagents.api.verdict import TaskCost
from hyperagents.domain import Domain, Grade, GraderFailure, Handle, Task, Trajectory
from hyperagents.gateway.protocol import AccountRequest, Payer
from hyperagents.records.call import Call
from hyperagents.records.trial import Trial
from hyperagents.records.trial_faults import DomainFailure, cut_off
from hyperagents.sandbox.host.client import SandboxError
from hyperagents.sandbox.host.environment import Environment, Environments
from hyperagents.trials.conversation.conversation import Conversation
from hyperagents.trials.handle import Judge, JudgeRefused, TaskHandle, domain_code
from hyperagents.trials.images import TaskImages
from hyperagents.trials.judge_replies import Replies, question_digest

MOST_KEPT_CHARACTERS, MOST_CAUTION_CHARACTERS = 10_000, 300
# A judge that may say no more than this is meant to stop short.
ONE_WORD_TOKENS = 16
# Meta agents read this in place of the domain's traceback, which may quote hidden text.
UNGRADABLE = "its answer could not be graded"
AnswerOf = Callable[[Task, Handle], Awaitable[Any]]


@dataclass(frozen=True)
class Grading:
    domain: Domain
    prepared: PreparedDomain
    spec: RunSpec
    relay: Relay
    grader: Agent | None
    after_search: bool
    payer: Payer | None = None
    """For a draft's trials, its edit."""
    by_second_judge: bool = False
    """Whether `grade` gets the second judge when it asks for `judge`."""
    replies: Replies | None = None
    """What judges have said in earlier runs."""

    @property
    def needs_sandbox(self) -> bool:
        return self.domain.grades_in_sandbox or self.domain.has_containers or self.grader is not None

    def account_request(self, kind: Literal["trial", "grader", "user"], role: str) -> AccountRequest:
        account = f"{self.payer.drafts if self.payer else self.relay.gateway.job}/{secrets.token_hex(6)}"
        limits, after_search = self.prepared.task_limits, self.after_search
        return AccountRequest(
            account=account, kind=kind, role=role, limits=limits, after_search=after_search, payer=self.payer
        )

    def judge(self, calls: list[Call], judges_role: str = JUDGE) -> Judge:
        """Its calls are added to `calls`. Those for `judge` go to `judges_role`."""
        times_asked = Counter(call.question for call in calls)

        async def ask(role: str, prompt: str | list[Json]) -> str:
            if role == SECOND_JUDGE:
                raise GraderFailure(f"it asks for {SECOND_JUDGE}, which the search may not meet; ask for {JUDGE}")
            role = judges_role if role == JUDGE else role
            if role not in self.spec.models:
                raise GraderFailure(f"it asks the {role} model, which spec.models lacks")
            question = question_digest(self.spec.models[role], prompt)
            nth = times_asked[question]
            times_asked[question] += 1
            if self.replies and (known := await self.replies.find(question, nth)):
                calls.append(known.but(role=role))
            else:
                await pay_for(role, prompt)
                calls[-1] = calls[-1].but(question=question)
            used = calls[-1]
            if self.replies:
                await self.replies.keep(used, nth)
            return used.text

        async def pay_for(role: str, prompt: str | list[Json]) -> None:
            """The last of `calls` then has the reply."""
            for _ in range(2):
                calls.extend(await self.relay.ask(self.account_request("grader", role).but(limits=None), prompt))
                if (last := calls[-1]).fault and not last.reply:
                    raise JudgeRefused(role, last.fault)
                limit = self.spec.models[role].max_output_tokens
                is_one_word = limit is not None and limit <= ONE_WORD_TOKENS and not last.is_blank
                if not last.is_cut_off or is_one_word:
                    return
            raise GraderFailure(f"twice, {cut_off(last).message}")

        return ask

    def plain_handle(self, name: str, environment: Environment | None) -> TaskHandle:
        """One that reaches no agent."""
        return TaskHandle(name, self.prepared.name, environment, self.judge([]))

    def require_fit_machine(self) -> None:
        try:
            with domain_code(lambda: "", has_answer=False):
                lack = self.domain.check_machine()
        except DomainFailure as error:
            lack = str(error)
        if lack:
            raise Blocked(Reason.SANDBOX_UNFIT, f"the domain {self.prepared.name!r} cannot grade here: {lack}")

    async def require_fit_sandbox(self, environments: Environments) -> None:
        self.require_fit_machine()
        try:
            with domain_code(lambda: "", has_answer=False):
                lack = await self.domain.check_sandbox(self.plain_handle("check", await environments.fresh()))
        except (SandboxError, DomainFailure) as error:
            lack = str(error)
        if self.grader and (failure := await self.grader.why_broken(await environments.fresh())):
            lack = f"its grader does not start there: {failure}"
        if lack:
            raise Blocked(Reason.SANDBOX_UNFIT, f"the sandbox cannot serve the domain {self.prepared.name!r}: {lack}")

    async def install_grader(self, environment: Environment) -> None:
        if self.grader:
            await self.grader.install(environment)

    async def own_answer(
        self,
        answer_of: AnswerOf,
        task: Task,
        name: str,
        environment: Environment,
        conversation: Conversation | None = None,
    ) -> Any:
        """An answer that the domain gives without asking an agent. Raises DomainFailure."""
        handle = TaskHandle(name, self.prepared.name, environment, self.judge([]), conversation=conversation)
        async with aclosing(handle):
            with domain_code(lambda: "", has_answer=False):
                return await answer_of(task, handle)

    async def grade(
        self,
        task: Task,
        name: str,
        answer: Any,
        environment: Environment | None,
        calls: list[Call],
        usage: TaskCost | None = None,
        trajectory: Callable[[], Trajectory] = Trajectory,
    ) -> Grade:
        """Raises DomainFailure, or AgentFailure if the domain blames the answer. Model calls are added to `calls`."""
        role = SECOND_JUDGE if self.by_second_judge else JUDGE
        session = Session(self.account_request("grader", role), self.prepared.task_timeout_seconds)
        try:
            async with AsyncExitStack() as stack:
                if self.grader:
                    await stack.enter_async_context(self.relay.holding(session))
                reach = environment if self.needs_sandbox else None
                grader = (self.grader, session) if self.grader else None
                handle = TaskHandle(
                    name, self.prepared.name, reach, self.judge(calls, role), grader, usage, trajectory=trajectory
                )
                handle.images = TaskImages(self.domain, task)
                await stack.enter_async_context(aclosing(handle))
                with domain_code(lambda: answer, has_answer=True):
                    return _checked(await self.domain.grade(task, answer, handle))
        except TimeoutError:
            raise DomainFailure(f"its grader exceeded {session.seconds} s", has_answer=True) from None
        finally:
            calls += session.statement.calls

    def with_grade(self, trial: Trial, task: Task, grade: Grade) -> Trial:
        with domain_code(lambda: "", has_answer=True):
            expected = self.domain.expected(task)
            return trial.but(
                grading=self.prepared.grading,
                score=float(grade.score),
                valid=bool(grade.valid),
                expected=expected and shorten(expected, MOST_KEPT_CHARACTERS),
                feedback=shorten(grade.feedback, MOST_KEPT_CHARACTERS),
                caution=shorten(grade.caution, MOST_CAUTION_CHARACTERS) or None,
                metrics={name: float(value) for name, value in grade.metrics.items()},
            )

    def shown(self, answer: Any) -> str:
        with domain_code(lambda: answer, has_answer=True):
            return as_text(self.domain.shown(answer))


def as_text(answer: Any) -> str:
    return shorten(answer if isinstance(answer, str) else json.dumps(answer, default=str), MOST_KEPT_CHARACTERS)


def failed(failure: str) -> Grade:
    return Grade(0, valid=False, feedback=f"The agent failed: {failure}")


def _checked(grade: object) -> Grade:
    if not isinstance(grade, Grade):
        raise GraderFailure(f"its `grade` must return a Grade, and returned {grade!r:.80}")
    try:
        is_score = 0 <= float(grade.score) <= 1
    except (TypeError, ValueError):
        is_score = False
    if not is_score:
        raise GraderFailure(f"a Grade's score must be a number from 0 to 1, and is {grade.score!r:.80}")
    for name, value in grade.metrics.items():
        if not (isinstance(name, str) and isinstance(value, Real) and math.isfinite(value)):
            raise GraderFailure(f"a Grade's metrics must map names to numbers, and have {name!r:.40}: {value!r:.40}")
    return grade
