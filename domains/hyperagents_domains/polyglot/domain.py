"""The `polyglot` domain: one attempt at a coding exercise, graded by tests that the agent never sees."""

from pathlib import Path
from typing import Annotated, Any, Literal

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
    did_you_mean,
)
from hyperagents_domains.polyglot import python
from hyperagents_domains.polyglot.exercises import Exercise, read_exercises

# The paper's two train lists. Every other exercise is test.
SMALL = ["python__beer-song", "python__dominoes"]
MEDIUM = [
    f"python__{name}"
    for name in "dot-dsl food-chain grade-school poker scale-generator sgf-parsing tree-building wordy zipper".split()  # noqa: SIM905
]
GATE = 0.4
MOST_SOLUTION_BYTES = 2**20
COMMIT = "git init -q . && git add -A && git -c user.name=stub -c user.email= commit -qm stub && git rev-parse HEAD"


class PolyglotOptions(Options):
    languages: Annotated[list[Literal["python"]], Field(min_length=1)] = ["python"]
    tasks: Annotated[list[str], Field(min_length=1)] | None = None
    """Only these exercises, each as `<language>__<name>`."""
    train: Annotated[list[str], Field(min_length=1)] | None = None
    """The train split, in place of the paper's. The rest is test."""


class Polyglot(Domain):
    options_type = PolyglotOptions
    options: PolyglotOptions
    grades_in_sandbox = True
    sandbox_image = "sandbox-polyglot"

    def load(self, data: Path | None, seed: int) -> Dataset:
        if data is None:
            raise BadInput("data: this domain needs exercises; name a checkout of Aider-AI/polyglot-benchmark")
        tasks = {task.id: task for language in self.options.languages for task in read_exercises(data, language)}
        tasks = _chosen(tasks, self.options.tasks, "tasks") or tasks
        train = _chosen(tasks, self.options.train, "train") or {n: tasks[n] for n in SMALL + MEDIUM if n in tasks}
        if not train:
            raise BadInput("options.train: none of the exercises is in the paper's train split; name some to train on")
        first = 0 if self.options.train else len(train.keys() & SMALL)
        return Dataset(
            {"train": list(train.values()), "test": [task for name, task in tasks.items() if name not in train]},
            stages=[Stage(tasks=first, min_score=GATE), Stage()] if first else [Stage()],
        )

    async def check_sandbox(self, handle: Handle) -> str | None:
        await handle.run(["git", "--version"], 60)
        return await python.lack(handle)

    async def attempt(self, task: Task, handle: Handle) -> dict[str, str]:
        stubs = Exercise.of(task).stubs
        await handle.put(stubs | {".docs/instructions.md": task.inputs["problem_statement"]})
        commit = await handle.run(["sh", "-c", COMMIT], 120)
        workplace = {
            "git_tempdir": f"{handle.folder}/",
            "base_commit": commit.output.strip(),
            "test_description": f"Hidden tests will be run from that folder with `{python.TEST_COMMAND}`.",
        }
        await handle.ask(task.inputs | workplace)
        files = await handle.get(list(stubs))
        if sum(map(len, files.values())) > MOST_SOLUTION_BYTES:
            raise AgentFailure(f"its solution is over the limit of {MOST_SOLUTION_BYTES >> 20} MiB")
        return {name: content.decode(errors="replace") for name, content in files.items()}

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        exercise = Exercise.of(task)
        await handle.put(answer | exercise.tests)
        passed, output = await python.run_tests(exercise, handle)
        if answer == exercise.stubs:
            remark = "its stub passes the tests untouched, so any edit that keeps them passing scores" if passed else ""
            return Grade(0, valid=False, feedback=f"No solution file was changed.\n{output}", remark=remark)
        return Grade(float(passed), feedback=output)

    async def reference_answer(self, task: Task, handle: Handle) -> dict[str, str]:
        exercise = Exercise.of(task)
        return exercise.stubs | exercise.reference

    async def empty_answer(self, task: Task, handle: Handle) -> dict[str, str]:
        return Exercise.of(task).stubs


def _chosen(tasks: dict[str, Task], names: list[str] | None, option: str) -> dict[str, Task]:
    for name in names or ():
        if name not in tasks:
            raise BadInput(f"options.{option}: there is no exercise {name!r}; {did_you_mean(name, list(tasks))}")
    return {name: tasks[name] for name in names or ()}
