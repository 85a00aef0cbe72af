"""Tells a broken verifier from a wrong answer, by trying each task's reference answer once in a run."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from hyperagents.api.base import Split
from hyperagents.archive import layout
from hyperagents.domain import Grade, Task
from hyperagents.trials.grading import Grading

SHOWN_CHARACTERS = 400


@dataclass(frozen=True)
class Verifiers:
    """Those of one split's tasks. The archive keeps the flaw of each that was checked, or an empty one."""

    grading: Grading
    split: Split
    tasks: Mapping[int, Task]

    def is_waived(self, position: int) -> bool:
        unchecked = self.grading.spec.domain(self.grading.prepared.name).unchecked_tasks
        return self.tasks[position].id in (unchecked or ())

    async def is_known_broken(self, position: int) -> bool:
        return bool(await self._recorded(position))

    async def must_check(self, position: int, score: float) -> bool:
        """Whether that score may be the verifier's doing. Full marks show that it is sound, which is recorded."""
        if (
            not self.grading.domain.checks_verifiers
            or self.is_waived(position)
            or await self._recorded(position) == b""
        ):
            return False
        if score == 1:
            await self.record(position, "")
        return score < 1

    async def record(self, position: int, flaw: str) -> None:
        await self.grading.relay.gateway.put(self._key(position), flaw.encode(errors="replace"))

    async def flaw_shown_by(
        self, position: int, reference: Grade | None, score: float, grade_empty: Callable[[], Awaitable[Grade]]
    ) -> str:
        """A verifier is broken if neither the reference nor the agent, with that score, does better than nothing."""
        if (reference and reference.score == 1) or not await self.must_check(position, score):
            return ""
        if not reference or reference.excuse:
            await self._say_unproven(position, reference.excuse if reference else "it has no solution")
            return ""
        best = max(reference.score, score)
        empty = await grade_empty() if best else Grade(0)
        if best > empty.score or not self.grading.domain.check_grades(reference, empty):
            return ""
        return f"it scores {reference.score:g}, no more than doing nothing. {reference.feedback[-SHOWN_CHARACTERS:]}"

    async def _say_unproven(self, position: int, why: str) -> None:
        name, task = self.grading.prepared.name, self.tasks[position].id
        text = (
            f"{name}: the verifier of task {task!r:.100} cannot be checked, so a low score there may not be the "
            f"agent's fault. `hyperagents domain check` finds all such tasks. The cause: {why[:SHOWN_CHARACTERS]}"
        )
        await self.grading.relay.gateway.say(f"unproven/{name}", text)

    async def _recorded(self, position: int) -> bytes | None:
        return await self.grading.relay.gateway.get(self._key(position))

    def _key(self, position: int) -> str:
        return layout.verifier_flaw(self.grading.prepared.digest, self.split, position)
