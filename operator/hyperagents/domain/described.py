"""Stands in for a domain that was loaded in another process: it says what the domain is like, and cannot run it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hyperagents.domain.interface import Dataset, Domain, Grade, Handle, Options
from hyperagents.records.task import Task

SETTINGS = (
    *(name for name, value in vars(Domain).items() if isinstance(value, int | float | str) and name[0] != "_"),
    *("facts", "has_grader", "has_containers"),
)


def described(domain: Domain, train: Iterable[Task] = ()) -> Domain:
    return (_Described if type(domain).attempt is Domain.attempt else _DescribedEpisodes)(domain, train)


class _Described(Domain):
    def __init__(self, domain: Domain, train: Iterable[Task]) -> None:
        super().__init__(Options())
        vars(self).update({name: getattr(domain, name) for name in SETTINGS})
        self._judges, self._cautions = list(domain.judges), list(domain.cautions)
        self._rubric = domain.rubric
        self._has_tools, self._has_user = domain.has_tools, domain.has_user
        self._expected = {task.id: domain.expected(task) for task in train}

    @property
    def judges(self) -> Sequence[str]:
        return self._judges

    @property
    def rubric(self) -> str | None:
        return self._rubric

    @property
    def cautions(self) -> Sequence[str]:
        return self._cautions

    @property
    def has_tools(self) -> bool:
        return self._has_tools

    @property
    def has_user(self) -> bool:
        return self._has_user

    def expected(self, task: Task) -> str | None:
        return self._expected[task.id]

    def load(self, data: Path | None, seed: int) -> Dataset:
        raise NotImplementedError

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        raise NotImplementedError


class _DescribedEpisodes(_Described):
    async def attempt(self, task: Task, handle: Handle) -> Any:
        raise NotImplementedError
