"""Runs a Python exercise's tests."""

import ast
from xml.etree import ElementTree

from hyperagents.domain import Handle
from hyperagents_domains.polyglot.exercises import Exercise

TEST_COMMAND = "pytest -rA --tb=long"
TEST_SECONDS = 120
REPORT = ".report.xml"
# The user's plugins have no say in a score, and nothing from the folder is imported before pytest itself.
PYTEST = ("python3", "-I", "-B", "-m", "pytest", "-p", "no:cacheprovider")
ENVIRONMENT = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


async def lack(handle: Handle) -> str | None:
    found = await handle.run([*PYTEST, "--version"], TEST_SECONDS, ENVIRONMENT)
    return None if found.code == 0 else "it has no pytest; use the polyglot sandbox image, or add pytest to yours"


async def run_tests(exercise: Exercise, handle: Handle) -> tuple[bool, str]:
    """Whether every test was reported as run and passed, and the output. An exit code of 0 alone proves nothing."""
    files = [name for name in exercise.tests if name.endswith("_test.py")]
    result = await handle.run([*PYTEST, "-q", "--tb=short", f"--junitxml={REPORT}", *files], TEST_SECONDS, ENVIRONMENT)
    if result.code is None:
        return False, f"{result.output}\nThe tests were stopped after {TEST_SECONDS} s."
    expected = {name for file in files for name in _test_names(exercise.tests[file])}
    try:
        cases = ElementTree.fromstring((await handle.get([REPORT])).get(REPORT, b"")).iter("testcase")
    except (ElementTree.ParseError, ValueError, LookupError):
        return False, f"{result.output}\nThe tests left no report."
    passed = {case.get("name", "").partition("[")[0] for case in cases if not _went_wrong(case)}
    return result.code == 0 and bool(passed) and expected <= passed, result.output


def _went_wrong(case: ElementTree.Element) -> bool:
    return any(child.tag in ("failure", "error", "skipped") for child in case)


def _test_names(source: str) -> set[str]:
    module = ast.parse(source)
    scopes: list[ast.Module | ast.ClassDef] = [
        module,
        *(node for node in module.body if isinstance(node, ast.ClassDef)),
    ]
    functions = (node for scope in scopes for node in scope.body if isinstance(node, ast.FunctionDef))
    return {function.name for function in functions if function.name.startswith("test")}
