"""Small coding exercises of our own, laid out as the polyglot benchmark's are."""

import json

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


def write_exercises(root):
    for name, expression in EXPRESSIONS.items():
        small, large = (eval(expression, {"n": n}) for n in (2, 10))
        listing = {"solution": [f"{name}.py"], "test": [f"{name}_test.py"], "example": [".meta/example.py"]}
        files = {
            ".docs/instructions.md": f"Write a function that will {name} a number.",
            ".meta/config.json": json.dumps({"files": listing}),
            ".meta/example.py": solution(name),
            f"{name}.py": f"def {name}(n):\n    pass\n",
            f"{name}_test.py": TESTS.format(name=name, small=small, large=large),
        }
        for path, text in files.items():
            file = root / "python/exercises/practice" / name / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    return root
