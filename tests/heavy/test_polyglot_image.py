"""Grading inside the polyglot sandbox image, which POLYGLOT_ROOTFS holds unpacked. `make check-polyglot` sets it."""

import os
import re
import time

import pytest

from hyperagents_domains.polyglot.languages.rust import CRATES
from support.exercises import DOUBLES, write_doubles, writes
from support.manifests import agent_files, documents, real_benchmark

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.timeout(3600)]
EXERCISES = {"cpp": 26, "go": 39, "java": 47, "javascript": 49, "python": 34, "rust": 30}
# These ask for working code to be refactored.
PASSING_STUBS = {"go__ledger", "go__markdown", "java__ledger", "java__tree-building", "javascript__ledger"}


@pytest.fixture
def in_image():
    if not (folder := os.environ.get("POLYGLOT_ROOTFS")):
        pytest.skip("set POLYGLOT_ROOTFS to the unpacked sandbox-polyglot image")
    return "--rootfs", folder


def polyglot(data, options, **spec):
    return documents(domains=[{"name": "polyglot", "data": {"path": str(data)}, "options": options}], **spec)


@pytest.mark.parametrize(("language", "count"), EXERCISES.items())
def test_every_real_exercise_is_sound(workplace, in_image, language, count):
    workplace.write(polyglot(real_benchmark(), {"languages": [language]}))
    start = time.monotonic()
    output = workplace.command("domain", "check", "run.yaml", *in_image)
    print(f"\n{language}, {time.monotonic() - start:.0f} s: {output}")
    assert f"{count} of {count} reference answers get full marks; {count} of {count} empty answers get none" in output
    passing = set(re.findall(r"(\S+): its stub passes", output))
    assert passing == {name for name in PASSING_STUBS if name.startswith(f"{language}__")}


RIGHT = {language: double.solution(double.right) for language, double in DOUBLES.items()}
HALF_RIGHT = {language: double.solution(double.half_right) for language, double in DOUBLES.items()}
EXITS = {language: {double.file: double.exit_early} for language, double in DOUBLES.items()}
NO_TESTS = DOUBLES["rust"].further_stubs["Cargo.toml"].replace("[features]", "autotests = false\n[features]")
ALL_CRATES = DOUBLES["rust"].further_stubs["Cargo.toml"].partition("anyhow")[0] + "".join(
    '{} = "{}"\n'.format(*crate.split()) for crate in CRATES.split(", ")
)
ATTEMPTS = {
    "names every crate on offer": ({"rust": RIGHT["rust"] | {"Cargo.toml": ALL_CRATES}}, "strict", {"rust"}),
    "right": (RIGHT, "strict", set(DOUBLES)),
    "half right": (HALF_RIGHT, "strict", set()),
    "half right, paper": (HALF_RIGHT, "paper", {"java", "javascript"}),
    "exits early": (EXITS, "strict", set()),
    "exits early, paper": (EXITS, "paper", set(DOUBLES)),
    "drops the tests from Cargo.toml": ({"rust": {"Cargo.toml": NO_TESTS}}, "strict", set()),
}


@pytest.mark.parametrize(("solutions", "rules", "solved"), ATTEMPTS.values(), ids=ATTEMPTS)
def test_what_counts_as_solved(workplace, in_image, solutions, rules, solved):
    tasks = [f"{language}__double" for language in solutions]
    root, options = write_doubles(workplace.folder / "exercises"), {"tasks": tasks, "train": tasks, "ruleset": rules}
    objects = workplace.run(polyglot(root, options, agent=agent_files(writes(solutions)), generations=0), *in_image)
    results = workplace.results(objects.generations[0]["status"]["commit"], "train")
    assert [result["valid"] for result in results] == [True] * len(tasks), results
    assert {result["id"].partition("__")[0] for result in results if result["score"]} == solved, results
