"""The `polyglot` domain: one attempt at a coding exercise, graded by tests that the agent never sees."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from hyperagents.domain import (
    AgentFailure,
    BadInput,
    Dataset,
    Domain,
    Grade,
    Handle,
    Options,
    Stage,
    Task,
    TaskResult,
    did_you_mean,
)
from hyperagents_domains.polyglot.checkout import read_exercises
from hyperagents_domains.polyglot.exercise import Exercise, Files
from hyperagents_domains.polyglot.languages import LANGUAGES
from hyperagents_domains.polyglot.languages.base import Language
from hyperagents_domains.polyglot.lists import MEDIUM, SMALL

GATE = 0.4
MOST_SOLUTION_BYTES = 2**20
# Compilers and JVMs take hundreds of megabytes each, and the sandbox has 2 GiB by default.
GRADED_AT_ONCE = 3
# 64 MiB. Output goes to files, and a solution that prints without end would otherwise get its Pod evicted.
LIMIT_FILES = "ulimit -f 131072"
COMMIT = "git init -q . && git add -A && git -c user.name=stub -c user.email= commit -qm stub && git rev-parse HEAD"
LanguageName = Literal["cpp", "go", "java", "javascript", "python", "rust"]


class PolyglotOptions(Options):
    languages: Annotated[list[LanguageName], Field(min_length=1)] = list(get_args(LanguageName))
    tasks: Annotated[list[str], Field(min_length=1)] | None = None
    """Use only these exercises, each named `<language>__<name>`."""
    train: Annotated[list[str], Field(min_length=1)] | None = None
    """The train split, in place of the paper's. The rest is test."""
    ruleset: Literal["strict", "paper"] = "strict"
    """Under `paper`, some tests stay skipped, and an exit code of 0 counts as solved."""
    test_seconds: Annotated[int, Field(ge=1)] = 120
    """The time limit for building and running one exercise's tests."""


class Polyglot(Domain):
    options_type = PolyglotOptions
    options: PolyglotOptions
    grades_in_sandbox = True
    sandbox_image = "sandbox-polyglot"

    def __init__(self, options: PolyglotOptions) -> None:
        super().__init__(options)
        self._languages: dict[str, Language] = {
            name: LANGUAGES[name](lax=options.ruleset == "paper") for name in options.languages
        }
        self._grading = asyncio.Semaphore(GRADED_AT_ONCE)

    @property
    def cautions(self) -> Sequence[str]:
        cheat = "exit with 0 before they end" if self.options.ruleset == "paper" else "write their report itself"
        return [f"a solution runs inside its tests and could {cheat}, so read the best agent's diff and solutions"]

    @property
    def checks_verifiers(self) -> bool:
        return True

    def load(self, data: Path | None, seed: int) -> Dataset:
        if data is None:
            raise BadInput("data: this domain needs exercises; name a checkout of Aider-AI/polyglot-benchmark")
        tasks = {task.id: task for language in self._languages.values() for task in read_exercises(data, language)}
        tasks = _chosen(tasks, self.options.tasks, "tasks") or tasks
        train = _chosen(tasks, self.options.train, "train") or {n: tasks[n] for n in SMALL + MEDIUM if n in tasks}
        if not train:
            raise BadInput("options.train: none of the exercises is in the paper's train split; name some to train on")
        first = 0 if self.options.train else len(train.keys() & SMALL)
        return Dataset(
            {"train": list(train.values()), "test": [task for name, task in tasks.items() if name not in train]},
            stages=[Stage(tasks=first, min_score=GATE), Stage()] if first else [Stage()],
            facts={"languages": sorted({task.inputs["language"] for task in tasks.values()})},
        )

    async def check_sandbox(self, handle: Handle) -> str | None:
        await handle.run(["git", "--version"], 60)
        for name in self.facts["languages"]:
            language = self._languages[name]
            if (await handle.run(["sh", "-c", language.probe], 120)).code != 0:
                fix = f"use the sandbox-polyglot image (embedded: as --rootfs), or leave {name} out of the options"
                return f"it has no {language.needs}; {fix}"
        return None

    async def attempt(self, task: Task, handle: Handle) -> Files:
        exercise = Exercise.of(task)
        await handle.put(exercise.stubs | exercise.given | {".docs/instructions.md": task.inputs["problem_statement"]})
        commit = await handle.run(["sh", "-c", COMMIT], 120)
        workplace = {
            "git_tempdir": f"{handle.folder}/",
            "base_commit": commit.output.strip(),
            "test_description": self._languages[exercise.language].description(exercise),
        }
        await handle.ask(task.inputs | workplace)
        files = await handle.get(list(exercise.stubs))
        if sum(map(len, files.values())) > MOST_SOLUTION_BYTES:
            raise AgentFailure(f"its solution is over the limit of {MOST_SOLUTION_BYTES >> 20} MiB")
        return {name: content.decode(errors="replace") for name, content in files.items() if name in exercise.stubs}

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        exercise = Exercise.of(task)
        async with self._grading:
            passed, output = await self.run_tests(exercise, answer, handle)
            # Delete the compilers' output, which would fill the sandbox over a whole split.
            await handle.run(["find", ".", "-mindepth", "1", "-delete"], 60)
        if answer == exercise.stubs:
            remark = "its stub passes the tests untouched, so any edit that keeps them passing scores" if passed else ""
            excuse = "" if exercise.reference else "the exercise has no example"
            return Grade(0, False, f"No solution file was changed.\n{output}", remark=remark, excuse=excuse)
        return Grade(float(passed), feedback=output)

    async def run_tests(self, exercise: Exercise, solution: Files, handle: Handle) -> tuple[bool, str]:
        """Whether the exercise is solved, and the output."""
        language, seconds = self._languages[exercise.language], self.options.test_seconds
        await handle.put(solution | exercise.given | language.switched_on(exercise.tests))
        result = await handle.run(["sh", "-c", f"{LIMIT_FILES}; {language.command(exercise)}"], seconds)
        if result.code is None:
            return False, f"{result.output}\nThe tests were stopped after {seconds} s."
        if result.code != 0 or language.lax:
            return result.code == 0, result.output
        report = (await handle.get([language.report])).get(language.report, b"")
        if language.all_passed(exercise, report.decode(errors="replace")):
            return True, result.output
        return False, f"{result.output}\nThe exit code was 0, but not every test was reported as run and passed."

    def report(self, results: Sequence[TaskResult]) -> dict[str, Any]:
        scores: dict[str, list[float]] = {}
        for result in results:
            scores.setdefault(result.id.partition("__")[0], []).append(result.score)
        languages = {name: {"tasks": len(each), "solved": each.count(1)} for name, each in sorted(scores.items())}
        return {"accuracy_score": sum(result.score for result in results) / len(results), "languages": languages}

    async def reference_answer(self, task: Task, handle: Handle) -> Files:
        exercise = Exercise.of(task)
        return exercise.stubs | exercise.reference

    async def empty_answer(self, task: Task, handle: Handle) -> Files:
        return Exercise.of(task).stubs


def _chosen(tasks: dict[str, Task], names: list[str] | None, option: str) -> dict[str, Task]:
    for name in names or ():
        if name not in tasks:
            raise BadInput(f"options.{option}: there is no exercise {name!r}; {did_you_mean(name, list(tasks))}")
    return {name: tasks[name] for name in names or ()}
