"""Python, tested with pytest."""

import ast
import shlex

from hyperagents_domains.polyglot.exercise import Exercise
from hyperagents_domains.polyglot.languages.base import REPORT, Language
from hyperagents_domains.polyglot.languages.junit_xml import passed_tests

# The user's plugins must not affect a score, and nothing from the folder is imported before pytest itself.
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -I -B -m pytest -p no:cacheprovider"


class Python(Language):
    name = "python"
    needs = "pytest"
    probe = f"{PYTEST} --version"

    def command(self, exercise: Exercise) -> str:
        return f"{PYTEST} -q --tb=short --junitxml={REPORT} {shlex.join(_test_files(exercise))}"

    def description(self, exercise: Exercise) -> str:
        return "Hidden tests will be run from that folder with `pytest -rA --tb=long`."

    def all_passed(self, exercise: Exercise, report: str) -> bool:
        expected = {name for file in _test_files(exercise) for name in _test_names(exercise.tests[file])}
        passed = set(passed_tests(report))
        return bool(passed) and expected <= passed


def _test_files(exercise: Exercise) -> list[str]:
    return [name for name in exercise.tests if name.endswith("_test.py")]


def _test_names(source: str) -> set[str]:
    module = ast.parse(source)
    scopes: list[ast.Module | ast.ClassDef] = [
        module,
        *(node for node in module.body if isinstance(node, ast.ClassDef)),
    ]
    functions = (node for scope in scopes for node in scope.body if isinstance(node, ast.FunctionDef))
    return {function.name for function in functions if function.name.startswith("test")}
