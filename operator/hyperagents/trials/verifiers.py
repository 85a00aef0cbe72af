"""What a run knows of a task's verifier. The archive keeps the flaw of each that was checked, or an empty one."""

from dataclasses import dataclass

from hyperagents.api.base import Split
from hyperagents.archive import layout
from hyperagents.trials.grading import Grading

SHOWN_CHARACTERS = 400


@dataclass(frozen=True)
class Verifier:
    grading: Grading
    split: Split
    position: int
    task_id: str

    @classmethod
    def to_check(cls, grading: Grading, split: Split, position: int, task_id: str) -> "Verifier | None":
        """None if the domain has no verifiers to check, or the user has waived this one."""
        has_verifiers = grading.domain.checks_verifiers or grading.domain.has_containers
        is_waived = task_id in (grading.spec.domain(grading.prepared.name).unchecked_tasks or ())
        return cls(grading, split, position, task_id) if has_verifiers and not is_waived else None

    async def is_known_broken(self) -> bool:
        return bool(await self.grading.relay.gateway.get(self._key))

    async def must_check(self, score: float) -> bool:
        """Whether that score may be the verifier's doing. Full marks show that it is sound, which is recorded."""
        if not self.grading.domain.checks_verifiers or await self.grading.relay.gateway.get(self._key) == b"":
            return False
        if score == 1:
            await self.record("")
        return score < 1

    async def record(self, flaw: str) -> None:
        await self.grading.relay.gateway.put(self._key, flaw.encode(errors="replace"))

    async def say_unproven(self, why: str) -> None:
        name = self.grading.prepared.name
        text = (
            f"{name}: the verifier of task {self.task_id!r:.100} cannot be checked, so a low score there may not be "
            f"the agent's fault. `hyperagents domain check` finds all such tasks. The cause: {why[:SHOWN_CHARACTERS]}"
        )
        await self.grading.relay.gateway.say(f"unproven/{name}", text)

    @property
    def _key(self) -> str:
        return layout.verifier_flaw(self.grading.prepared.digest, self.split, self.position)
