"""Times the polyglot domain's grading against the benchmark's stock test commands, and compares their verdicts.

`make benchmark-polyglot` builds the image and runs this. Both sides use the same image, with no network, and a
reset sandbox for every answer. The stock side has its libraries on disk, so that it is not charged for downloads.
Only reference solutions are timed, but stubs count for the verdicts too. Exits with 1 if a verdict differs.
"""

import argparse
import asyncio
import random
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from hyperagents.domain import Task
from hyperagents.runtime.settings import SandboxSettings
from hyperagents.sandbox.host.shared import SandboxHost
from hyperagents.trials.handle import TaskHandle
from hyperagents_domains.polyglot.checkout import read_exercises
from hyperagents_domains.polyglot.domain import Polyglot, PolyglotOptions
from hyperagents_domains.polyglot.exercise import Exercise, Files
from hyperagents_domains.polyglot.languages import LANGUAGES

SECONDS = 900
STOCK = {
    "cpp": 'mkdir build && cd build && cmake -DEXERCISM_RUN_ALL_TESTS=1 -G "Unix Makefiles" .. && make',
    "go": "/usr/bin/go test ./...",  # not the image's wrapper, which brings a build cache
    # Without a daemon that outlives the command, the JVM's CPU time is counted. A cold exercise starts one anyway.
    "java": "GRADLE_RO_DEP_CACHE=/opt/gradle-cache /opt/gradle/bin/gradle -g /tmp/gradle --offline --no-daemon test",
    "javascript": "npm run test",
    "python": "pytest -rA --tb=long",
    "rust": "CARGO_PROFILE_DEV_DEBUG=true CARGO_INCREMENTAL=1 cargo test -- --include-ignored",  # Cargo's defaults
}
# The sandbox server reaps every process, so the times of its children cover all that has run.
SERVER_STAT = ["sh", "-c", "getconf CLK_TCK; cat /proc/1/stat"]


@dataclass
class Clock:
    wall: float = 0
    cpu: float = 0


async def no_model(*_: Any) -> NoReturn:
    raise RuntimeError("grading calls no model")


async def cpu_seconds(handle: TaskHandle) -> float:
    ticks, stat = (await handle.run(SERVER_STAT, 60)).output.splitlines()
    return sum(map(int, stat.rpartition(")")[2].split()[13:15])) / int(ticks)


def stock_files(checkout: Path, exercise: Exercise) -> dict[str, bytes]:
    """The whole exercise, with the tests switched on that the domain runs."""
    folder = checkout / exercise.language / "exercises/practice" / exercise.name
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    for name, source in LANGUAGES[exercise.language](lax=False).switched_on(exercise.tests).items():
        files[name] = re.sub(r"@Disabled\b(\(.*\))?", "", source).encode()
    return {name: content for name, content in files.items() if not name.startswith(".meta/")}


@dataclass
class Comparison:
    checkout: Path
    host: SandboxHost

    async def solved(self, side: str, task: Task, answer: Files, clock: Clock) -> bool:
        exercise = Exercise.of(task)
        # CMakeLists.txt takes the exercise's name from its folder.
        handle = TaskHandle(exercise.name, "polyglot", await self.host.fresh(), no_model)
        cpu, start = await cpu_seconds(handle), time.monotonic()
        if side == "stock":
            await handle.put({**stock_files(self.checkout, exercise), **answer})
            passed = (await handle.run(["sh", "-c", STOCK[exercise.language]], SECONDS)).code == 0
        else:
            passed, _ = await Polyglot(PolyglotOptions(test_seconds=SECONDS)).run_tests(exercise, answer, handle)
        clock.wall += time.monotonic() - start
        clock.cpu += await cpu_seconds(handle) - cpu
        return passed

    async def measure(self, tasks: list[Task], stock: Clock, ours: Clock) -> list[str]:
        """Adds to the clocks, and returns where the verdicts differ."""
        differences = []
        for task in tasks:
            exercise = Exercise.of(task)
            answers = {
                "reference": (exercise.stubs | exercise.reference, stock, ours),
                "stub": (exercise.stubs, Clock(), Clock()),
            }
            for kind, (answer, stock_clock, our_clock) in answers.items():
                theirs = await self.solved("stock", task, answer, stock_clock)
                if theirs != await self.solved("ours", task, answer, our_clock):
                    differences.append(
                        f"{task.id}: its {kind} {'passes' if theirs else 'fails'} only the stock command"
                    )
        return differences


def row(name: str, count: int, stock: Clock, ours: Clock) -> str:
    cells = [name, str(count)]
    for theirs, mine in ((stock.cpu, ours.cpu), (stock.wall, ours.wall)):
        cells += [f"{theirs / count:.1f}", f"{mine / count:.1f}", f"{theirs / mine:.1f}"]
    return f"| {' | '.join(cells)} |"


async def compare(checkout: Path, rootfs: Path, languages: list[str], sample: int) -> bool:
    print("Seconds an exercise. `all` weighs each language by its number of exercises.")
    print("| Language | Exercises | Stock CPU | Ours | Ratio | Stock wall | Ours | Ratio |\n" + "| --- " * 8 + "|")
    totals, exercises, differences, compared = (Clock(), Clock()), 0, [], 0
    async with SandboxHost(SandboxSettings(isolation="bubblewrap", rootfs=rootfs), no_model) as host:
        for name in languages:
            tasks, clocks = read_exercises(checkout, LANGUAGES[name](lax=False)), (Clock(), Clock())
            drawn = random.Random(0).sample(tasks, min(sample, len(tasks)))
            differences += await Comparison(checkout, host).measure(drawn, *clocks)
            print(row(name, len(drawn), *clocks), flush=True)
            exercises, compared = exercises + len(tasks), compared + 2 * len(drawn)
            for total, clock in zip(totals, clocks, strict=True):
                total.cpu += clock.cpu * len(tasks) / len(drawn)
                total.wall += clock.wall * len(tasks) / len(drawn)
    print(row("all", exercises, *totals))
    print(f"{compared - len(differences)} of {compared} verdicts are the same", *differences, sep="\n")
    return not differences


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of Aider-AI/polyglot-benchmark")
    parser.add_argument("rootfs", type=Path, help="the image of polyglot_stock.Dockerfile, unpacked")
    parser.add_argument("--languages", nargs="+", choices=list(LANGUAGES), default=list(LANGUAGES))
    parser.add_argument("--sample", type=int, default=3, help="exercises to draw from each language")
    given = parser.parse_args()
    if given.sample < 1:
        parser.error("--sample must be at least 1")
    if {"cpp", "java", "javascript"} & set(given.languages) and not (given.rootfs / "opt/gradle-cache").is_dir():
        parser.error("rootfs lacks CMake, Gradle and npm; give the unpacked image of polyglot_stock.Dockerfile")
    raise SystemExit(not asyncio.run(compare(given.checkout, given.rootfs.resolve(), given.languages, given.sample)))
