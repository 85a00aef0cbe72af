"""What a language must say for its exercises to be read and graded."""

from abc import ABC, abstractmethod
from pathlib import PurePosixPath
from typing import ClassVar

from hyperagents_domains.polyglot.exercise import Exercise, Files

REPORT = ".report"


class Language(ABC):
    name: ClassVar[str]
    needs: ClassVar[str]
    probe: ClassVar[str]
    """A shell command that succeeds where the sandbox has what `needs` names."""
    report: ClassVar[str] = REPORT
    """Where `command` leaves the runner's report."""

    # Patterns in an exercise's folder, beside the files that it lists.
    build_files: ClassVar[tuple[str, ...]] = ()
    """The agent always sees these."""
    helper_files: ClassVar[tuple[str, ...]] = ()
    """What a solution is compiled with. The paper's rules hide these."""
    test_files: ClassVar[tuple[str, ...]] = ()
    example_files: ClassVar[tuple[str, ...]] = ()

    def __init__(self, *, lax: bool) -> None:
        self.lax = lax
        """Whether the paper's rules apply."""

    @abstractmethod
    def command(self, exercise: Exercise) -> str:
        """The shell command that builds and runs the tests."""

    @abstractmethod
    def all_passed(self, exercise: Exercise, report: str) -> bool:
        """Whether the report, which may hold anything, shows every test as run and passed."""

    def description(self, exercise: Exercise) -> str:
        return f"Hidden tests will be run from that folder with `{self.command(exercise)}`."

    def switched_on(self, tests: Files) -> Files:
        """The test files with their skip marks removed, for runners that have no flag to ignore the marks."""
        return tests

    def reference(self, stubs: Files, examples: Files, others: Files) -> Files:
        """The examples as solution files. Each replaces the next stub with its suffix."""
        reference: Files = {}
        for example, text in examples.items():
            suffix = PurePosixPath(example).suffix
            if stub := next((path for path in stubs if path.endswith(suffix) and path not in reference), None):
                reference[stub] = text
        return reference
