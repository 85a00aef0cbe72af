"""Runs an agent on one task, and gives the ungraded record of what came of it."""

import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, Protocol

from hyperagents.agents.agent import Agent
from hyperagents.agents.relay import Session
from hyperagents.api.rounds import Purpose
from hyperagents.domain import AgentFailure, Task
from hyperagents.records.call import Call, total_spend
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial import Trace, Trial, TrialRecord
from hyperagents.records.trial_faults import Ending, fault_of, must_run_again
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.grading import Grading, as_text
from hyperagents.trials.handle import TaskHandle, domain_code

Anew = Callable[[], Awaitable[Environment]]


class Respondent(Protocol):
    """How tasks are put to an agent."""

    async def install(self, environment: Environment, runs: int) -> None: ...

    async def answer(
        self, environment: Environment, position: int, task: Task, session: Session, judged: list[Call]
    ) -> Any:
        """Calls that the domain makes to a judge meanwhile are added to `judged`."""


@dataclass(frozen=True)
class ThroughDomain:
    """The usual way: the domain's `attempt` asks the agent."""

    agent: Agent
    grading: Grading

    async def install(self, environment: Environment, runs: int) -> None:
        await self.agent.install(environment, runs=runs)

    async def answer(
        self, environment: Environment, position: int, task: Task, session: Session, judged: list[Call]
    ) -> Any:
        grading = self.grading
        handle = TaskHandle(
            str(position), grading.prepared.name, environment, grading.judge(judged), (self.agent, session)
        )
        async with aclosing(handle):
            with domain_code(lambda: handle.last_answer, has_answer=False):
                return await grading.domain.attempt(task, handle)


@dataclass(frozen=True)
class Answering:
    respondent: Respondent
    grading: Grading
    role: str
    purpose: Purpose
    by_seed: bool
    broken_off: dict[int, TrialRecord] = field(default_factory=dict, init=False)
    """By position, what a run had done when its environment or its domain failed."""

    async def answer(
        self, environment: Environment, position: int, task: Task, anew: Anew | None = None
    ) -> TrialRecord:
        """`anew` gives the environment for a further run, where one run spoils it for the next."""
        runs = 0
        while True:
            record, ending = await self._run_once(environment, position, task, is_rerun=runs > 0)
            runs += 1
            if not must_run_again(ending, runs):
                break
            if ending.calls or ending.gave_up:  # not into the same outage
                await self.grading.relay.gateway.probe(self.role, extras=True, after_search=self.grading.after_search)
            environment = await anew() if anew else environment
        if fault := fault_of(ending):
            return TrialRecord(
                record.trial.but(fault=fault, prediction=""), record.trace.but(has_answer=False, answer=None)
            )
        return record

    async def _run_once(
        self, environment: Environment, position: int, task: Task, *, is_rerun: bool
    ) -> tuple[TrialRecord, Ending]:
        terms = self.grading.account_request("trial", self.role).but(
            by_seed=self.by_seed, tools_are_needed=self.by_seed
        )
        session = Session(terms.but(holds_streams=is_rerun), self.grading.prepared.task_timeout_seconds)
        began, answer, failure, judged = time.monotonic(), None, None, list[Call]()

        def so_far() -> TrialRecord:
            calls, seconds = [*session.statement.calls, *judged], round(time.monotonic() - began, 3)
            spend, usage = total_spend(calls), total_spend([call for call in session.statement.calls if not call.error])
            trial = Trial(task=task.id, purpose=self.purpose, spend=spend, usage=usage, seconds=seconds)
            return TrialRecord(trial, Trace(calls=calls, printed=session.printed))

        try:
            async with self.grading.relay.holding(session):
                answer = await self.respondent.answer(environment, position, task, session, judged)
        except AgentFailure as error:
            failure = Fault.of(Cause.CRASHED, str(error))
        except TimeoutError:
            failure = Fault.of(Cause.TIMED_OUT, f"it exceeded its limit of {session.seconds} s")
        except Exception:
            self.broken_off[position] = so_far()
            raise
        record, statement = so_far(), session.statement
        answered = TrialRecord(
            record.trial.but(prediction=as_text(answer)), record.trace.but(has_answer=True, answer=answer)
        )
        return answered, Ending(failure, statement.calls, session.waited, statement.gave_up)
