"""Who answers in a trial. A contender's attempt gives the trial's ungraded record."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from hyperagents.agents.agent import Agent
from hyperagents.agents.editor_files import explained
from hyperagents.agents.relay import Session
from hyperagents.agents.text_agent import TextAgent
from hyperagents.api.rounds import Purpose
from hyperagents.api.spend import Spend
from hyperagents.archive.trajectories import trajectory_of
from hyperagents.domain import AgentFailure
from hyperagents.domain.traits import is_conversation
from hyperagents.gateway.protocol import TOOLS
from hyperagents.records.call import Call, total_spend
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial import Trace, Trial, TrialRecord
from hyperagents.records.trial_faults import Ending, fault_of, must_run_again
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.conversation.conversation import Conversation
from hyperagents.trials.grading import AnswerOf, as_text
from hyperagents.trials.handle import TaskHandle, domain_code
from hyperagents.trials.images import TaskImages
from hyperagents.trials.task import TrialTask

NextSandbox = Callable[[], Awaitable[Environment]]
"""Gives the sandbox for one run of a contender, with the contender installed."""


@dataclass
class Attempt:
    """One contender's attempt at one task."""

    task: TrialTask
    purpose: Purpose
    so_far: TrialRecord = field(init=False)
    """The partial record, for when the sandbox or the domain fails."""
    was_disturbed: bool = field(default=False, init=False)
    """Whether an outage may have spoiled even the last run, which counts all the same."""

    def __post_init__(self) -> None:
        self.so_far = TrialRecord(Trial(task=self.task.task.id, purpose=self.purpose), Trace())


class Contender(Protocol):
    is_agent: ClassVar[bool]
    """Only an agent can be blamed. What goes wrong with any other contender is raised."""

    @property
    def purpose(self) -> Purpose: ...

    @property
    def is_seed(self) -> bool: ...

    async def install(self, sandbox: Environment, trials: int) -> None:
        """Prepares the sandbox for about that many trials."""

    async def attempt(self, attempt: Attempt, next_sandbox: NextSandbox) -> TrialRecord: ...


@dataclass(frozen=True, eq=False)
class AgentContender:
    """An agent, which the domain's `attempt` asks."""

    is_agent: ClassVar[bool] = True
    agent: Agent
    role: str
    """Of the model that it calls."""
    purpose: Purpose
    is_seed: bool = False
    hidden_files: Sequence[str] = ()
    """The editor's files, which the agent has and its trials lack."""

    async def install(self, sandbox: Environment, trials: int) -> None:
        # Forks of one process share its hash seed, so their scores are not independent evidence.
        await self.agent.install(sandbox, runs=trials if self.purpose in ("search", "draft") else 1)

    async def attempt(self, attempt: Attempt, next_sandbox: NextSandbox) -> TrialRecord:
        grading, runs = attempt.task.grading, 0
        while True:
            record, ending = await self._run_once(attempt, await next_sandbox(), is_rerun=runs > 0)
            runs += 1
            if not must_run_again(ending, runs):
                break
            if ending.calls or ending.gave_up:  # wait for the outage to end before running again
                await grading.relay.gateway.probe(self.role, extras=True, after_search=grading.after_search)
        attempt.was_disturbed |= must_run_again(ending, 0)
        if fault := fault_of(ending):
            return TrialRecord(
                record.trial.but(fault=fault, prediction=""), record.trace.but(has_answer=False, answer=None)
            )
        return record

    async def ask(
        self,
        task: TrialTask,
        sandbox: Environment,
        session: Session,
        judged: list[Call],
        conversation: Conversation | None,
    ) -> Any:
        """Calls that the domain makes to a judge meanwhile are added to `judged`."""
        grading = task.grading
        handle = TaskHandle(
            task.name,
            grading.prepared.name,
            sandbox,
            grading.judge(judged),
            (self.agent, session),
            conversation=conversation,
        )
        handle.images = TaskImages(grading.domain, task.task)
        async with aclosing(handle):
            with domain_code(lambda: handle.last_answer, has_answer=False):
                return await grading.domain.attempt(task.task, handle)

    async def _run_once(self, attempt: Attempt, sandbox: Environment, *, is_rerun: bool) -> tuple[TrialRecord, Ending]:
        task, grading = attempt.task, attempt.task.grading
        # A text agent's only tools are the domain's.
        tools_are_needed = self.is_seed or isinstance(self.agent, TextAgent)
        terms = grading.account_request("trial", self.role).but(
            by_seed=self.is_seed, tools_are_needed=tools_are_needed, holds_streams=is_rerun
        )
        session = Session(terms, grading.prepared.task_timeout_seconds)
        conversation = self._conversation(task, session) if is_conversation(grading.domain) else None
        began, answer, failure, judged = time.monotonic(), None, None, list[Call]()

        def so_far() -> TrialRecord:
            calls, seconds, trajectory = [*session.statement.calls, *judged], time.monotonic() - began, None
            if conversation:
                calls += conversation.users_statement.calls
                seconds, trajectory = max(0, seconds - conversation.seconds), conversation.trajectory
            spend, usage = total_spend(calls), total_spend([call for call in session.statement.calls if not call.error])
            trial = Trial(task=task.task.id, purpose=self.purpose, spend=spend, usage=usage, seconds=round(seconds, 3))
            return TrialRecord(trial, Trace(calls=calls, trajectory=trajectory, printed=session.printed))

        try:
            async with conversation.held() if conversation else nullcontext(), grading.relay.holding(session):
                answer = await self.ask(task, sandbox, session, judged, conversation)
        except AgentFailure as error:
            failure = Fault.of(Cause.CRASHED, explained(str(error), self.hidden_files))
        except TimeoutError:
            failure = Fault.of(Cause.TIMED_OUT, f"it exceeded its limit of {session.seconds} s")
        except Exception:
            attempt.so_far = so_far()
            raise
        ending = Ending(failure, session.statement.calls, session.waited, session.statement.gave_up)
        return _with_answer(so_far(), answer), conversation.in_view_of(ending) if conversation else ending

    def _conversation(self, task: TrialTask, session: Session) -> Conversation:
        grading = task.grading
        users_terms = grading.account_request("user", grading.spec.user_role).but(limits=None)
        conversation = Conversation(grading.domain, task.task, session, (grading.relay.gateway, users_terms))
        if not isinstance(self.agent, TextAgent):
            from hyperagents.trials.conversation.mcp_server import ToolServer  # slow to import

            session.routes[TOOLS] = ToolServer(conversation).answer
        return conversation


@dataclass(frozen=True, eq=False, kw_only=True)
class Vote(AgentContender):
    """Each sample is an attempt with limits of its own. The most common answer wins, and the earliest on a tie."""

    samples: int

    async def attempt(self, attempt: Attempt, next_sandbox: NextSandbox) -> TrialRecord:
        records = [await AgentContender.attempt(self, attempt, next_sandbox) for _ in range(self.samples)]
        ballots = [" ".join(each.trial.prediction.casefold().split()) for each in records]
        votes = Counter(
            ballot for ballot, each in zip(ballots, records, strict=True) if ballot and each.trace.answer is not None
        )
        winner = records[ballots.index(votes.most_common(1)[0][0]) if votes else 0]
        calls = [call for each in records for call in each.trace.calls]
        trial = winner.trial.but(
            spend=total_spend(calls),
            usage=sum((each.trial.usage or Spend() for each in records), Spend()),
            seconds=round(sum(each.trial.seconds or 0 for each in records), 3),
        )
        # The calls are those of all samples, and grading must see only the winner's.
        return TrialRecord(trial, winner.trace.but(calls=calls, trajectory=trajectory_of(winner.trace)))


@dataclass(frozen=True)
class OwnAnswer:
    """An answer that no agent gave, such as the domain's reference answer. None means that there is none."""

    is_agent: ClassVar[bool] = False
    answer_of: AnswerOf
    purpose: Purpose = "control"
    is_seed: bool = False

    async def install(self, sandbox: Environment, trials: int) -> None:
        return

    async def attempt(self, attempt: Attempt, next_sandbox: NextSandbox) -> TrialRecord:
        task, grading, sandbox = attempt.task, attempt.task.grading, await next_sandbox()
        conversation = Conversation(grading.domain, task.task) if is_conversation(grading.domain) else None
        async with conversation.held() if conversation else nullcontext():
            answer = await grading.own_answer(self.answer_of, task.task, task.name, sandbox, conversation)
        record, trajectory = attempt.so_far, conversation.trajectory if conversation else None
        if answer is None and trajectory and (trajectory.tool_calls or trajectory.messages):
            answer = ""  # what it did is its answer
        record = TrialRecord(record.trial, record.trace.but(trajectory=trajectory))
        return record if answer is None else _with_answer(record, answer)


def _with_answer(record: TrialRecord, answer: Any) -> TrialRecord:
    return TrialRecord(record.trial.but(prediction=as_text(answer)), record.trace.but(has_answer=True, answer=answer))
