"""The `swebench` domain: the agent changes a repository, and only its patch goes on to the tests."""

import asyncio
import importlib.metadata
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from hyperagents.domain import (
    AgentFailure,
    BadInput,
    Dataset,
    Domain,
    Grade,
    GraderFailure,
    Handle,
    Split,
    Task,
    TaskResult,
)
from hyperagents_domains.benchmark_splits import BenchmarkOptions, chosen, dealt, skip_notes
from hyperagents_domains.labels.splits import as_given, in_fair_order
from hyperagents_domains.swebench import rows, scripts
from hyperagents_domains.tables import read_splits

GIT_SECONDS, LIBRARY_SECONDS = 600, 300
MOST_PATCH_BYTES = 16 * 2**20
SHOWN_TESTS, SHOWN_CHARACTERS = 20, 6000
START, END = ">>>>> Start Test Output", ">>>>> End Test Output"
Patch = str | dict[str, str]
"""A patch that is not UTF-8 is kept as `{"latin1": ...}`, byte for byte."""


class SweBenchOptions(BenchmarkOptions):
    hold_out: Annotated[list[str], Field(min_length=1)] | None = None
    """Repositories that make up the test split, and are in no other."""
    image: Annotated[str, Field(min_length=1)] = "{image}"
    """The name of each row's image, from its `{image}` and `{instance_id}`."""
    test_seconds: Annotated[int, Field(ge=1)] = 1800


class SweBench(Domain):
    options_type = SweBenchOptions
    options: SweBenchOptions
    task_timeout_seconds = 1800
    usual_calls = 40

    @property
    def cautions(self) -> Sequence[str]:
        return ["a patch runs inside its tests and could forge their log, so read some of the best agent's patches"]

    def load(self, data: Path | None, seed: int) -> Dataset:
        if data is None:
            raise BadInput(
                "data: this domain needs rows; name the Parquet file of SWE-bench Verified, Lite or Multilingual"
            )
        table, fixed = read_splits(data, dict.fromkeys(rows.NEEDED, "data"))
        rows.require_current(table)
        wanted = set(chosen([row["instance_id"] for row in table.rows], self.options.tasks, "tasks"))
        skipped = {
            name: why
            for row in table.rows
            if (name := row["instance_id"]) in wanted and (why := rows.why_unsupported(row))
        }
        kept = [n for n, row in enumerate(table.rows) if row["instance_id"] in wanted - skipped.keys()]
        tasks = [rows.task_of(table.rows[n], self.options.image, self.options.env) for n in kept]
        splits = self._split(tasks, fixed and [fixed[n] for n in kept], seed)
        notes = [*skip_notes(skipped, tasks), *table.notes]
        if easy := [task.id for task in tasks if not task.hidden["FAIL_TO_PASS"]]:
            notes.append(f"{len(easy)} with no test in FAIL_TO_PASS, so any harmless patch scores 1: {', '.join(easy)}")
        if unused := len(tasks) - sum(map(len, splits.values())):
            notes.append(f"options.sizes leaves {unused} tasks unused")
        return Dataset(splits, notes=notes, origins=table.origins, skipped=skipped)

    def load_more(self, data: Path, example: Task) -> Dataset:
        return type(self)(self.options.but(tasks=None, sizes={}, hold_out=None)).load(data, 0)

    def recognizes(self, data: Path) -> bool:
        try:
            read_splits(data, dict.fromkeys(rows.NEEDED, "data"))
        except BadInput:
            return False
        return True

    def _split(self, tasks: list[Task], fixed: list[Split] | None, seed: int) -> dict[Split, list[Task]]:
        sizes, hold_out = self.options.sizes, self.options.hold_out
        if fixed and (sizes or hold_out):
            raise BadInput("options: the data names each row's split; remove sizes and holdOut")
        if fixed:
            return {split: in_fair_order(each, seed, _repo) for split, each in as_given(tasks, fixed).items()}
        earlier = self.earlier_splits(tasks)
        if not hold_out:
            return dealt(tasks, sizes, seed, _repo, earlier)
        held = chosen(sorted(set(map(_repo, tasks))), hold_out, "holdOut", "repository")
        searched = dealt(
            [t for t in tasks if _repo(t) not in held], sizes, seed, _repo, earlier, ["train", "validation"]
        )
        return searched | dealt([t for t in tasks if _repo(t) in held], sizes, seed, _repo, earlier, ["test"])

    def check_machine(self) -> str | None:
        try:
            version = importlib.metadata.version("swebench")
        except importlib.metadata.PackageNotFoundError:
            version = ""
        if not version.startswith("5."):
            return "grading needs version 5 of the swebench package; run `pip install --no-deps 'swebench>=5.0.2,<6'`"
        return None

    async def set_up(self, task: Task, handle: Handle) -> None:
        result = await handle.run(["bash", "-c", scripts.REMOVE_LATER_HISTORY], GIT_SECONDS)
        if result.code != 0:
            raise GraderFailure(
                f"{handle.folder} is no git repository whose later history can be removed: {result.output}"
            )

    async def attempt(self, task: Task, handle: Handle) -> Patch:
        start = (await handle.run(["git", "rev-parse", "HEAD"], GIT_SECONDS)).output.strip()
        await handle.ask(task.inputs | {"workdir": handle.folder, "base_commit": start})
        return await self._patch_since(start, handle)

    async def answer_left(self, task: Task, handle: Handle) -> Patch:
        return await self._patch_since(scripts.START, handle)

    async def _patch_since(self, start: str, handle: Handle) -> Patch:
        await handle.end_agent()
        result = await handle.run(["bash", "-c", scripts.TAKE_PATCH, "bash", start], GIT_SECONDS)
        if result.code != 0:
            raise AgentFailure(f"no patch can be taken from its repository: {result.output[-500:]}")
        patch = (await handle.get([scripts.PATCH])).get(scripts.PATCH, b"")
        if len(patch) > MOST_PATCH_BYTES:
            raise AgentFailure(f"its patch is over the limit of {MOST_PATCH_BYTES >> 20} MiB")
        try:
            return patch.decode()
        except UnicodeError:
            return {"latin1": patch.decode("latin-1")}

    async def grade(self, task: Task, answer: Patch, handle: Handle) -> Grade:
        patch = answer.encode() if isinstance(answer, str) else answer["latin1"].encode("latin-1")
        if not patch and handle.usage:  # in `domain check` the tests must show that they fail without a fix
            return Grade(0, valid=False, feedback="It changed no file.")
        if patch:
            await handle.put({scripts.PATCH: patch})
            if (applied := await handle.run(["bash", "-c", scripts.APPLY_PATCH], GIT_SECONDS)).code != 0:
                feedback = f"The patch does not apply:\n{applied.output[-SHOWN_CHARACTERS:]}"
                return Grade(0, valid=False, feedback=feedback, doubt="the patch does not apply")
        await handle.put({scripts.SCRIPT: await _ask_library(row=task.hidden)})
        if (await handle.run(["bash", "-c", scripts.RUN_TESTS], self.options.test_seconds)).code is None:
            stopped = f"the tests were stopped after {self.options.test_seconds} s"
            return Grade(0, feedback=f"{stopped.capitalize()}.", doubt=f"{stopped}; see options.testSeconds")
        try:
            log = (await handle.get([scripts.LOG])).get(scripts.LOG, b"").decode(errors="replace")
        except AgentFailure as error:
            raise GraderFailure(f"the tests' log cannot be read: {error}") from None
        return _grade_of(await _ask_library(row=task.hidden, log=log), log)

    def shown(self, answer: Patch) -> str:
        return answer if isinstance(answer, str) else answer["latin1"]

    def report(self, results: Sequence[TaskResult]) -> dict[str, Any]:
        scores: dict[str, list[float]] = {}
        for result in results:
            scores.setdefault(result.id.rpartition("-")[0].replace("__", "/") or result.id, []).append(result.score)
        repositories = {name: {"tasks": len(each), "resolved": each.count(1)} for name, each in sorted(scores.items())}
        return {"resolved": sum(result.score == 1 for result in results), "repositories": repositories}

    async def reference_answer(self, task: Task, handle: Handle) -> str | None:
        patch: str = task.hidden["patch"]
        return patch.removesuffix("\n") + "\n" if patch else None


def _repo(task: Task) -> str:
    return str(task.inputs["repo"])


def _grade_of(report: dict[str, Any], log: str) -> Grade:
    output = (log.partition(START)[2].partition(END)[0] or log).strip()[-SHOWN_CHARACTERS:]
    if not (tests := report.get("tests_status")):
        doubt = f"the log has no test results ({report.get('infra_failure_reason', 'cause unknown')}): {output[-300:]}"
        return Grade(0, feedback=f"The log has no test results that can be trusted.\n{output}", doubt=doubt)
    lines, metrics = [], dict[str, float]()
    for kind in ("FAIL_TO_PASS", "PASS_TO_PASS"):
        passed, failed = len(tests[kind]["success"]), tests[kind]["failure"]
        metrics |= {f"{kind.lower()}_passed": passed, f"{kind.lower()}_failed": len(failed)}
        lines += [f"{kind}: {passed} of {passed + len(failed)} pass", *(f"  fails: {t}" for t in failed[:SHOWN_TESTS])]
    # Tests that passed before any patch now all fail, as they would in an image that lacks a package.
    all_broke = metrics["pass_to_pass_failed"] and not (
        metrics["pass_to_pass_passed"] or metrics["fail_to_pass_passed"]
    )
    doubt = f"no test passes: {output[-300:]}" if all_broke else ""
    return Grade(float(report["resolved"]), feedback="\n".join([*lines, output]), metrics=metrics, doubt=doubt)


async def _ask_library(**request: Any) -> Any:
    argv, pipe = [sys.executable, "-P", "-Xutf8", str(Path(__file__).with_name("library.py"))], asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*argv, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        async with asyncio.timeout(LIBRARY_SECONDS):
            reply, errors = await process.communicate(json.dumps(request).encode())
    except TimeoutError:
        raise GraderFailure(f"the swebench package took more than {LIBRARY_SECONDS} s to read the log") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise GraderFailure(f"the swebench package fails: {errors.decode(errors='replace').strip()[-500:]}")
    return json.loads(reply)
