"""C++, tested with Catch. The flags are those of the exercises' CMakeLists.txt."""

import re
from xml.etree import ElementTree

from hyperagents_domains.polyglot.exercise import Exercise
from hyperagents_domains.polyglot.languages.base import REPORT, Language

HEADERS = "/opt/polyglot/cpp"
COMPILE = f"g++ -std=c++17 -Wall -Wextra -Wpedantic -Werror -DEXERCISM_RUN_ALL_TESTS -isystem {HEADERS}"
LIBRARIES = "-lCatch2Main -lCatch2 -ltbb -pthread"
BENCHMARK = re.compile(r"^#if defined\(EXERCISM_INCLUDE_BENCHMARK\).*?^#endif", re.MULTILINE | re.DOTALL)
TEST = re.compile(r"^TEST_CASE\(", re.MULTILINE)


class Cpp(Language):
    name = "cpp"
    needs = f"g++ with Catch in {HEADERS}"
    probe = f"g++ --version && test -f {HEADERS}/test/catch.hpp"
    build_files = ("CMakeLists.txt",)

    def command(self, exercise: Exercise) -> str:
        return f"{COMPILE} *.cpp {LIBRARIES} -o .tests && ./.tests -r compact -r xml::out={REPORT}"

    def all_passed(self, exercise: Exercise, report: str) -> bool:
        expected = sum(len(TEST.findall(BENCHMARK.sub("", source))) for source in exercise.tests.values())
        try:
            results = ElementTree.fromstring(report).findall("TestCase/OverallResult")
        except (ElementTree.ParseError, ValueError):
            return False
        passed = [result.get("success") == "true" and result.get("skips", "0") == "0" for result in results]
        return len(passed) >= max(expected, 1) and all(passed)
