"""One exercise, as the domain keeps it beside its task."""

from dataclasses import dataclass

from hyperagents.domain import Task

Files = dict[str, str]
"""Contents by their path in the exercise's folder."""


@dataclass(frozen=True)
class Exercise:
    language: str
    name: str
    stubs: Files
    given: Files
    """What the agent finds beside the stubs. Grading uses these originals."""
    tests: Files
    """Everything else that the tests need."""
    reference: Files

    @classmethod
    def of(cls, task: Task) -> "Exercise":
        return cls(**task.hidden)
