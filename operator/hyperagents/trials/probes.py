"""Decides whether a fault is the domain's or the agent's, by grading answers that no agent gave."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from hyperagents.domain import Domain, Grade, Handle, Task
from hyperagents.records.trial_faults import broken_verifier
from hyperagents.trials.contenders import Contender, OwnAnswer
from hyperagents.trials.environment import TrialEnvironment
from hyperagents.trials.grading import AnswerOf
from hyperagents.trials.task import BREAKDOWNS, FinishedTrial, TrialTask
from hyperagents.trials.verifiers import SHOWN_CHARACTERS, Verifier

NEEDS_PROCESSES = (
    "its tests need a server that the solution leaves running; name the task in options.keepProcesses, "
    "or in your own domain set keeps_processes"
)


@dataclass(frozen=True)
class Probes:
    run_trial: Callable[[Contender, TrialTask, TrialEnvironment], Awaitable[FinishedTrial]]
    task: TrialTask
    environment: TrialEnvironment
    alone: bool = False

    @property
    def _domain(self) -> Domain:
        return self.task.grading.domain

    async def grade_reference(self) -> tuple[Grade | None, bool]:
        """Its grade, and whether it does better if the processes that it leaves are kept. Raises one of BREAKDOWNS."""
        reference = await self._try(self._domain.reference_answer)
        if not reference.grade or reference.grade.score == 1 or not reference.killed_processes:
            return reference.grade, False
        kept = (await self._try(self._domain.reference_answer, keeps_processes=True)).grade
        return reference.grade, bool(kept and kept.score > reference.grade.score)

    async def grade_empty(self) -> Grade:
        """Raises one of BREAKDOWNS."""
        return (await self._try(self._domain.empty_answer)).grade or Grade(0)

    async def require_sound_verifier(self, verifier: Verifier, score: float, doubt: str = "") -> None:
        """`score` is what the verifier gave the agent, and `doubt` a sign that it failed then."""
        if flaw := await self._recorded_flaw(verifier, score):
            with_agent = f"With the agent's work: {doubt}. " if doubt else ""
            domain = self.task.grading.prepared.name
            raise broken_verifier(domain, self.task.task.id, f"{with_agent}With its solution: {flaw}")

    async def domain_copes(self) -> bool:
        """After the domain failed on an agent's answer: whether it can grade another one, in a clean environment."""
        if self._domain.has_containers:
            return not (self.task.verifier and await self._recorded_flaw(self.task.verifier, 0))
        # By default the reference is the task's hidden part, which need not have the form of an answer.
        is_default = type(self._domain).reference_answer is Domain.reference_answer
        alone = replace(self, alone=True)
        try:
            if (await alone._try(self._domain.reference_answer)).grade:
                return True
        except BREAKDOWNS:
            if not is_default:
                return False
        with suppress(*BREAKDOWNS):
            usual = await alone._try(self._usual_answer)
            has_the_references_form = is_default and type(usual.record.trace.answer) is type(self.task.task.hidden)
            return usual.grade is not None and not has_the_references_form
        return False

    async def _usual_answer(self, task: Task, handle: Handle) -> Any:
        seeds = await self.task.records.seeds_answer(self.task.position) if self.task.records else None
        return await self._domain.empty_answer(task, handle) if seeds is None else seeds

    async def _recorded_flaw(self, verifier: Verifier, score: float) -> str:
        flaw = await self._flaw(verifier, score)
        if flaw and not self._domain.has_containers:  # other trials may have kept the machine too busy
            flaw = await replace(self, alone=True)._flaw(verifier, score)
        await verifier.record(flaw)
        return flaw

    async def _flaw(self, verifier: Verifier, score: float) -> str:
        """A verifier is broken if neither the reference nor the agent, with that score, does better than nothing."""
        try:
            reference, needs_processes = await self.grade_reference()
            if needs_processes:
                return NEEDS_PROCESSES
            grade = reference or await self.grade_empty()
            if grade.doubt and grade.score <= score:
                return grade.doubt
            if (reference and reference.score == 1) or not await verifier.must_check(score):
                return ""
            if not reference or reference.excuse:
                await verifier.say_unproven(reference.excuse if reference else "it has no solution")
                return ""
            best = max(reference.score, score)
            empty = await self.grade_empty() if best else Grade(0)
        except BREAKDOWNS as error:
            return str(error) or "it fails"
        if best > empty.score or not self._domain.check_grades(reference, empty):
            return ""
        return f"it scores {reference.score:g}, no more than doing nothing. {reference.feedback[-SHOWN_CHARACTERS:]}"

    async def _try(self, answer_of: AnswerOf, *, keeps_processes: bool = False) -> FinishedTrial:
        task = self.task
        unrecorded = TrialTask(
            task.task, task.position, task.grading, runs_alone=self.alone, keeps_processes=keeps_processes
        )
        return await self.run_trial(OwnAnswer(answer_of), unrecorded, self.environment)
