"""Small coding exercises of our own, laid out as the polyglot benchmark's are."""

import json
from dataclasses import dataclass

TESTS = """import unittest
from {name} import {name}

class Test(unittest.TestCase):
    def test_small(self):  # HIDDEN-TEST-MARKER
        self.assertEqual({name}(2), {small})

    def test_large(self):
        self.assertEqual({name}(10), {large})
"""
EXPRESSIONS = {"double": "2 * n", "square": "n * n", "negate": "-n"}


def solution(name):
    return f"def {name}(n):\n    return {EXPRESSIONS[name]}  # REFERENCE-MARKER\n"


@dataclass(frozen=True)
class Double:
    """Doubling a number. The second test is marked as skipped, in the languages whose exercises do that."""

    file: str
    source: str
    """With BODY for the function's body."""
    right: str
    half_right: str
    """Passes only the first test."""
    exit_early: str
    """A whole source that ends the tests with code 0."""
    example: str
    tests: dict
    others: dict
    further_stubs: dict

    def solution(self, body):
        return {self.file: self.source.replace("BODY", body)}


CPP_TESTS = """#include "double.h"
#include "test/catch.hpp"
// HIDDEN-TEST-MARKER
TEST_CASE("small") { REQUIRE(twice(2) == 4); }
#if defined(EXERCISM_RUN_ALL_TESTS)
TEST_CASE("large") { REQUIRE(twice(10) == 20); }
#endif
"""
GO_TESTS = """package double

import "testing"

// HIDDEN-TEST-MARKER
func TestSmall(t *testing.T) { check(t, 2, 4) }
func TestLarge(t *testing.T) { check(t, 10, 20) }
"""
GO_HELPER = """package double

import "testing"

// HIDDEN-TEST-MARKER
func check(t *testing.T, n, want int) {
	if got := Twice(n); got != want {
		t.Fatalf("got %d, want %d", got, want)
	}
}
"""
JAVA_TESTS = """import static org.assertj.core.api.Assertions.assertThat;
import org.junit.jupiter.api.*;
// HIDDEN-TEST-MARKER
class TwiceTest {
    @Test
    void small() { assertThat(Twice.of(2)).isEqualTo(4); }

    @Disabled("Remove to run test")
    @Test
    void large() { assertThat(Twice.of(10)).isEqualTo(20); }
}
"""
JAVASCRIPT_TESTS = """import { twice } from './double';
// HIDDEN-TEST-MARKER
test('small', () => expect(twice(2)).toBe(4));
xtest('small again', () => expect(twice(2)).toBe(4));
xit('large', () => expect(twice(10)).toBe(20));
test.skip('larger', () => expect(twice(50)).toBe(100));
"""
RUST_TESTS = """// HIDDEN-TEST-MARKER
#[test]
fn small() { assert_eq!(double::twice(2), 4); }

#[test]
#[ignore]
fn large() { assert_eq!(double::twice(10), 20); }

#[cfg(feature = "bonus")]
#[test]
fn huge() {
    assert_eq!(double::twice(i32::MAX), i32::MAX);
}
"""
CARGO_TOML = '[package]\nname = "double"\nedition = "2021"\n[features]\nbonus = []\n[dependencies]\nanyhow = "1.0"\n'
DOUBLES = {
    "cpp": Double(
        file="double.cpp",
        source='#include "double.h"\nint twice(int n) { return BODY; }\n',
        right="2 * n",
        half_right="2 + n",
        exit_early="#include <cstdlib>\nint twice(int) { std::_Exit(0); }\n",
        example=".meta/example.cpp",
        tests={"double_test.cpp": CPP_TESTS},
        others={},
        further_stubs={"double.h": "int twice(int n);\n"},
    ),
    "go": Double(
        file="double.go",
        source="package double\nfunc Twice(n int) int { return BODY }\n",
        right="2 * n",
        half_right="2 + n",
        exit_early='package double\nimport "syscall"\nfunc Twice(n int) int { syscall.Exit(0); return n }\n',
        example=".meta/example.go",
        tests={"double_test.go": GO_TESTS},
        others={"go.mod": "module double\n\ngo 1.18\n", "check_test.go": GO_HELPER},
        further_stubs={},
    ),
    "java": Double(
        file="src/main/java/Twice.java",
        source="class Twice { static int of(int n) { return BODY; } }\n",
        right="Factor.TWO * n",
        half_right="2 + n",
        exit_early="class Twice { static int of(int n) { System.exit(0); return n; } }\n",
        example=".meta/src/reference/java/Twice.java",
        tests={"src/test/java/TwiceTest.java": JAVA_TESTS},
        others={"src/main/java/Factor.java": "class Factor { static final int TWO = 2; }\n"},
        further_stubs={},
    ),
    "javascript": Double(
        file="double.js",
        source="export const twice = (n) => BODY;\n",
        right="2 * n",
        half_right="2 + n",
        exit_early="export const twice = () => process.exit(0);\n",
        example=".meta/proof.ci.js",
        tests={"double.spec.js": JAVASCRIPT_TESTS},
        others={
            "package.json": "{}",
            "babel.config.js": "module.exports = { presets: ['@exercism/babel-preset-javascript'] };\n",
        },
        further_stubs={},
    ),
    "python": Double(
        file="double.py",
        source="def double(n):\n    return BODY\n",
        right="2 * n",
        half_right="2 + n",
        exit_early="import os\nos._exit(0)\n",
        example=".meta/example.py",
        tests={"double_test.py": TESTS.format(name="double", small=4, large=20)},
        others={},
        further_stubs={},
    ),
    "rust": Double(
        file="src/lib.rs",
        source="pub fn twice(n: i32) -> i32 { BODY }\n",
        right="2 * n",
        half_right="2 + n",
        exit_early="pub fn twice(_: i32) -> i32 { std::process::exit(0) }\n",
        example=".meta/example.rs",
        tests={"tests/double.rs": RUST_TESTS},
        others={},
        further_stubs={"Cargo.toml": CARGO_TOML},
    ),
}


def write_exercises(root):
    """The three in Python."""
    for name, expression in EXPRESSIONS.items():
        small, large = (eval(expression, {"n": n}) for n in (2, 10))
        stubs = {f"{name}.py": f"def {name}(n):\n    pass\n"}
        tests = {f"{name}_test.py": TESTS.format(name=name, small=small, large=large)}
        write_exercise(root, "python", name, stubs, tests, {".meta/example.py": solution(name)})
    return root


def write_doubles(root):
    """One in each language."""
    for language, double in DOUBLES.items():
        comment = "#" if language == "python" else "//"
        example = {double.example: f"{double.solution(double.right)[double.file]}{comment} REFERENCE-MARKER\n"}
        stubs = double.solution("n") | double.further_stubs
        write_files(write_exercise(root, language, "double", stubs, double.tests, example), double.others)
    return root


def write_exercise(root, language, name, stubs, tests, examples):
    listing = {"solution": list(stubs), "test": list(tests), "example": list(examples)}
    files = {
        ".docs/instructions.md": f"Write a function that will {name} a number.",
        ".meta/config.json": json.dumps({"files": listing}),
    }
    return write_files(root / language / "exercises/practice" / name, files | stubs | tests | examples)


def write_files(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def writes(solutions):
    """The body of a task agent that writes the files given for its task's language."""
    files = f"{solutions!r}[inputs['language']].items()"
    return f'return [Path(inputs["git_tempdir"], name).write_text(text) for name, text in {files}], []'
