"""The `harbor` domain: the agent works in a task's container, and the task's test script writes its reward."""

import base64
import io
import json
import re
import tarfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import field_validator

from hyperagents.domain import AgentFailure, BadInput, Dataset, Domain, Grade, GraderFailure, Handle, Task
from hyperagents_domains.benchmark_splits import BenchmarkOptions, chosen, dealt, skip_notes
from hyperagents_domains.harbor import rewards
from hyperagents_domains.harbor.config import Artifact
from hyperagents_domains.harbor.folders import Hidden, Reader, find_tasks, has_tasks
from hyperagents_domains.harbor.support import Unsupported

TESTS, SOLUTION, PUBLISHED = "/tests", "/solution", "/logs/artifacts"
LOG_FOLDERS = ("/logs/agent", rewards.FOLDER, PUBLISHED)
# As in Harbor, bash starts each script, and so also runs one that has no #! line.
IN_A_SHELL = 'exec 2>&1; command -v bash >/dev/null && exec bash -c "$0"; exec sh -c "$0"'
MOST_SAID_CHARACTERS = 10_000
Answer = dict[str, Any]
"""What the agent `said`, and for a separate verifier its `artifacts`, each as a tar file in base64."""


class HarborOptions(BenchmarkOptions):
    registry: str | None = None
    """The repository to which `domain build` pushes images, and from which runs pull them."""
    keep_processes: list[str] = []
    """Tasks whose tests need a server that the agent has started."""
    reward: str = "reward"
    """The key that counts, where `reward.json` has several."""

    @field_validator("registry")
    @classmethod
    def _is_repository(cls, given: str | None) -> str | None:
        if given is not None and not re.fullmatch(r"[A-Za-z0-9][-A-Za-z0-9._:]*(/[a-z0-9][-a-z0-9._]*)+", given):
            form = "write a host and a path in lower case, with no https:// or tag, as in registry.example.org/tasks"
            raise ValueError(f"{given!r:.100} is no repository; {form}")
        return given


class Harbor(Domain):
    options_type = HarborOptions
    options: HarborOptions
    task_timeout_seconds = 1800
    usual_calls = 30

    def load(self, data: Path | None, seed: int) -> Dataset:
        if data is None:
            raise BadInput("data: this domain needs tasks; name a folder of Harbor task folders")
        folders, options, tasks, skipped = find_tasks(data), self.options, [], {}
        keeping = chosen(list(folders), options.keep_processes, "keepProcesses")
        reader = Reader(options.registry, options.env)
        for name in chosen(list(folders), options.tasks, "tasks"):
            try:
                tasks.append(reader.task(name, folders[name], keeps_processes=name in keeping))
            except Unsupported as reason:
                skipped[name] = str(reason)
        notes = skip_notes(skipped, tasks)
        notes += [f"{key} in task.toml has no effect: {', '.join(each)}" for key, each in reader.unused_keys.items()]
        splits = dealt(tasks, options.sizes, seed, lambda task: task.hidden["category"], self.earlier_splits(tasks))
        if unused := len(tasks) - sum(map(len, splits.values())):
            notes.append(f"options.sizes leaves {unused} tasks unused")
        return Dataset(
            splits,
            notes=notes,
            origins=[f"{len(folders):,} task folders, of which {len(tasks):,} are used"],
            attachments=list(reader.attachments.values()),
            builds=reader.builds,
            skipped=skipped,
        )

    def load_more(self, data: Path, example: Task) -> Dataset:
        keeping = [name for name in self.options.keep_processes if name in find_tasks(data)]
        return type(self)(self.options.but(tasks=None, sizes={}, keep_processes=keeping)).load(data, 0)

    def recognizes(self, data: Path) -> bool:
        return has_tasks(data)

    async def check_sandbox(self, handle: Handle) -> str | None:
        """Checks for a working shell.

        Our runtime starts even in an image for another processor, so it proves nothing.
        """
        result = await handle.run(["sh", "-c", "true"], 300)
        return None if result.code == 0 else f"the task's image has no shell that works: {result.output}"

    async def set_up(self, task: Task, handle: Handle) -> None:
        for folder in LOG_FOLDERS:
            await handle.empty(folder)
        await self._bring_files(task, handle)

    async def attempt(self, task: Task, handle: Handle) -> Answer:
        said = await handle.ask(task.inputs | {"workdir": handle.folder})
        return await self._answer(task, handle, said if isinstance(said, str) else json.dumps(said))

    async def answer_left(self, task: Task, handle: Handle) -> Answer:
        """Harbor too runs the tests after an agent has crashed or run out of time."""
        return await self._answer(task, handle, "")

    async def grade(self, task: Task, answer: Answer, handle: Handle) -> Grade:
        hidden = Hidden(**task.hidden)
        if "artifacts" in answer:
            if hidden.tests:  # the verifier runs in a copy of the agent's image
                await self._bring_files(task, handle)
            for artifact, packed in zip(_artifacts(hidden), answer["artifacts"], strict=True):
                await _restore(artifact, base64.b64decode(packed), handle)
        await handle.empty(rewards.FOLDER)
        if hidden.tests:
            await handle.empty(TESTS)
            await handle.unpack(await self.attachment(hidden.tests), TESTS)
        command = f"chmod +x {TESTS}/test.sh; {_starting(f'{TESTS}/test.sh')}"
        result = await handle.run(["sh", "-c", IN_A_SHELL, command], hidden.test_seconds, hidden.test_env)
        try:
            files = await handle.get([rewards.AS_JSON, rewards.AS_TEXT])
        except AgentFailure as error:
            raise GraderFailure(f"the reward cannot be read: {error}") from None
        grade = rewards.grade_of(files, result, hidden.test_seconds, self.options.reward)
        failure = answer.get("failure", "")
        return replace(grade, feedback=failure + grade.feedback, excuse=failure.strip())

    def shown(self, answer: Answer) -> str:
        return str(answer["said"])

    async def reference_answer(self, task: Task, handle: Handle) -> Answer | None:
        hidden = Hidden(**task.hidden)
        if not (hidden.solution and task.containers):
            return None
        await handle.unpack(await self.attachment(hidden.solution), SOLUTION)
        seconds = task.containers.seconds or self.task_timeout_seconds
        command = _starting(f"{SOLUTION}/solve.sh")
        result = await handle.run(["sh", "-c", IN_A_SHELL, command], seconds, hidden.solution_env)
        ending = "ran out of time" if result.code is None else f"exited with code {result.code}"
        failure = {"failure": f"solve.sh {ending}: {result.output[-200:]}\n"} if result.code != 0 else {}
        return await self._answer(task, handle, "") | failure

    async def empty_answer(self, task: Task, handle: Handle) -> Answer:
        return await self._answer(task, handle, "")

    def check_grades(self, reference: Grade | None, empty: Grade) -> str | None:
        """Lets an empty answer earn partial marks: a reward may be the share of tests that pass, and some always do."""
        return super().check_grades(reference, empty if empty.score == 1 else Grade(0))

    async def _bring_files(self, task: Task, handle: Handle) -> None:
        if digest := task.hidden["files"]:
            await handle.unpack(await self.attachment(digest), ".")

    async def _answer(self, task: Task, handle: Handle, said: str) -> Answer:
        hidden, answer = Hidden(**task.hidden), Answer(said=said[:MOST_SAID_CHARACTERS])
        for each in hidden.collect:
            await handle.run(["sh", "-c", IN_A_SHELL, each.command], each.timeout_sec)
        if task.containers and task.containers.verifier:
            await handle.end_agent()
            packed = [await handle.pack([each.source], each.exclude) for each in _artifacts(hidden)]
            answer["artifacts"] = [base64.b64encode(each).decode() for each in packed]
        return answer


def _starting(script: str) -> str:
    """Starts a script. If its interpreter is missing it says so, where a shell would say only "not found"."""
    return f"""read -r first <{script}
case $first in '#!'*)
  set -- ${{first#??}}
  [ -e "${{1:-/}}" ] || echo "the image has no $1, which {script} starts with; add it, or change that line"
esac
{script}"""


def _artifacts(hidden: Hidden) -> list[Artifact]:
    is_named = any(each.source.rstrip("/") == PUBLISHED for each in hidden.artifacts)
    return hidden.artifacts if is_named else [Artifact(source=PUBLISHED), *hidden.artifacts]


async def _restore(artifact: Artifact, packed: bytes, handle: Handle) -> None:
    """A folder replaces the image's own folder, so that files the agent deleted are gone there too."""
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        first = tar.next()
    if first and first.isdir():
        await handle.empty(artifact.source)
    await handle.unpack(packed, "/")
