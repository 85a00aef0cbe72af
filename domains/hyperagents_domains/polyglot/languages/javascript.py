"""JavaScript, tested with Jest."""

import json
import re

from hyperagents_domains.polyglot.exercise import Exercise, Files
from hyperagents_domains.polyglot.languages.base import REPORT, Language

JEST = "/node_modules/.bin/jest"
SKIPPED = re.compile(r"(?<![\w.])(?:x(test|it|describe)|(test|it|describe)\.skip)\(")
TEST = re.compile(r"^\s*(?:test|it)\(", re.MULTILINE)


class JavaScript(Language):
    name = "javascript"
    needs = "Node with Jest in /node_modules"
    probe = f"node --version && test -x {JEST}"
    build_files = ("package.json", ".eslintrc", ".npmrc")
    helper_files = ("babel.config.js",)
    test_files = ("*.spec.js", "data/*")

    def command(self, exercise: Exercise) -> str:
        command = f"{JEST} --runInBand --no-watchman --json --outputFile={REPORT}"
        # On a busy node, Jest's 5 s timeout fails right solutions that start worker threads. testSeconds still applies.
        return command if self.lax else f"{command} --testTimeout=86400000"

    def switched_on(self, tests: Files) -> Files:
        def switch_on(source: str) -> str:
            return re.sub(r"\bxtest\(", "test(", source) if self.lax else SKIPPED.sub(r"\1\2(", source)

        return {path: switch_on(source) if path.endswith(".js") else source for path, source in tests.items()}

    def all_passed(self, exercise: Exercise, report: str) -> bool:
        expected = sum(len(TEST.findall(source)) for source in self.switched_on(exercise.tests).values())
        try:
            summary = json.loads(report)
            return bool(summary["numTotalTests"] == summary["numPassedTests"] >= max(expected, 1))
        except (ValueError, LookupError, TypeError, RecursionError):
            return False
