"""Rust, tested with Cargo."""

import re
from collections import Counter

from hyperagents_domains.polyglot.exercise import Exercise
from hyperagents_domains.polyglot.languages.base import REPORT, Language

CARGO_TEST = "cargo test -- --include-ignored"
COMPILED = "/opt/polyglot/rust/target"
CRATES = (
    "anyhow 1, itertools 0.14, lazy_static 1, num-bigint 0.4, num-traits 0.2, once_cell 1, rand 0.8, regex 1, "
    "thiserror 1, time 0.3"
)
# A function or module behind a feature is a bonus. It ends at the first brace with its own indentation.
BONUS = re.compile(r"^( *)#\[cfg\(feature.*\n(?: *#\[.*\n)*\1(?:fn|mod) .*\{\n(?:.*\n)*?\1\}", re.MULTILINE)
TEST = re.compile(r"^\s*#\[test\]\n(?:\s*(?:#\[|//).*\n)*\s*fn (\w+)", re.MULTILINE)
PASSED = re.compile(r"^test (?:\S+::)?(\w+)(?: - should panic)? \.\.\. ok$", re.MULTILINE)


class Rust(Language):
    name = "rust"
    needs = "Cargo"
    probe = "cargo --version"
    helper_files = ("Cargo.toml", "src/**/*.rs")
    test_files = ("tests/**/*",)
    example_files = (".meta/Cargo-example.toml",)

    def command(self, exercise: Exercise) -> str:
        warm = f"grep -qE '^(anyhow|rand|time)\\b' Cargo.toml && [ -d {COMPILED} ] && cp -a {COMPILED} target"
        return f"{warm}; {CARGO_TEST} >{REPORT}; code=$?; grep -v ' ok$' {REPORT}; exit $code"

    def description(self, exercise: Exercise) -> str:
        crates = f"There is no network. Cargo.toml may name these crates: {CRATES}."
        return f"Hidden tests will be run from that folder with `{CARGO_TEST}`. {crates}"

    def all_passed(self, exercise: Exercise, report: str) -> bool:
        # Counts the tests, since the agent's Cargo.toml may leave some out, and Cargo treats an early exit 0 as
        # success.
        sources = (BONUS.sub("", source) for source in exercise.tests.values())
        expected = Counter(name for source in sources for name in TEST.findall(source))
        passed = Counter(PASSED.findall(report))
        return bool(passed) and expected <= passed
