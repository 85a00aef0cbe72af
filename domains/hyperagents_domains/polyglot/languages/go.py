"""Go, tested with `go test`."""

import re

from hyperagents_domains.polyglot.exercise import Exercise
from hyperagents_domains.polyglot.languages.base import REPORT, Language

TEST = re.compile(r"^func (Test\w*)\(\w+ \*testing\.T\)", re.MULTILINE)
STARTED = re.compile(r"^=== RUN +(\S+)$", re.MULTILINE)
PASSED = re.compile(r"--- PASS: (\S+) \(")
SHOW_REPORT = f"code=$?; grep -vE '^ *(=== |--- PASS)' {REPORT}; exit $code"

# The exercise `counter` has no tests: it asks for some. Of its four implementations only the last is right.
COUNTER_DESCRIPTION = (
    "Write your tests in counter.go, with `makeCounter()`. It will be renamed to counter_test.go and run with "
    "`COUNTER_IMPL=n go test` for n from 1 to 4. It must pass the right implementation and fail the three wrong ones."
)
COUNTER_COMMAND = (
    "mv counter.go counter_test.go && go test -c -o .tests && for n in 1 2 3; do "
    'if COUNTER_IMPL=$n ./.tests >/dev/null; then echo "The wrong implementation $n passes."; exit 1; fi; '
    f"done && COUNTER_IMPL=4 ./.tests -test.v >{REPORT}; {SHOW_REPORT}"
)


class Go(Language):
    name = "go"
    needs = "Go"
    probe = "go version"
    helper_files = ("go.mod", "*.go")
    test_files = ("*_test.go",)

    def command(self, exercise: Exercise) -> str:
        if self._asks_for_tests(exercise):
            return COUNTER_COMMAND
        return f"go test -count=1 -v ./... >{REPORT}; {SHOW_REPORT}"

    def description(self, exercise: Exercise) -> str:
        if self._asks_for_tests(exercise):
            return COUNTER_DESCRIPTION
        return "Hidden tests will be run from that folder with `go test ./...`."

    def all_passed(self, exercise: Exercise, report: str) -> bool:
        # A file with build tags may be left out, as bonus tests are. If it is built, its tests show as started.
        sources = [source for source in exercise.tests.values() if not source.startswith("//go:build")]
        expected = {name for source in sources for name in TEST.findall(source)} | set(STARTED.findall(report))
        return bool(expected) and expected <= set(PASSED.findall(report)) and "PASS" in report.splitlines()

    def _asks_for_tests(self, exercise: Exercise) -> bool:
        return exercise.name == "counter" and "maker.go" in exercise.given
