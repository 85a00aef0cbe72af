"""Calls the `swebench` package, in a process of its own: one request as JSON on standard input, one reply on output.

Its log parsers run regular expressions over text that a patch controls, so a call must be able to time out.
"""

import importlib.util
import json
import sys
import tempfile
from types import ModuleType
from typing import Any

# The harness imports these for Docker, Modal and the Hugging Face hub. Grading needs none, and `dotenv` would read
# keys.
UNUSED = ("datasets", "dotenv", "tqdm", "unidiff")


class Unused(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (), {})


def answer(request: dict[str, Any]) -> Any:
    """Without a `log`, the script that tests the row. With one, the library's report on it."""
    sys.modules.update({name: Unused(name) for name in UNUSED})
    harness = importlib.util.find_spec("swebench.harness")
    assert harness
    # skips its __init__, so that only the modules below are loaded
    sys.modules[harness.name] = importlib.util.module_from_spec(harness)
    from swebench.harness.constants import EvalType
    from swebench.harness.grading import get_eval_report
    from swebench.harness.log_parsers import PARSER_REGISTRY
    from swebench.harness.utils import make_test_spec

    for column, known in {"log_parser": PARSER_REGISTRY, "eval_type": [each.value for each in EvalType]}.items():
        if (given := request["row"][column]) not in known:
            sys.exit(f"it knows no {column} {given!r:.100}; fix the row, or install a later version")
    spec = make_test_spec(request["row"])
    if "log" not in request:
        return spec.eval_script
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as log:
        log.write(request["log"])
        log.flush()
        prediction = {"instance_id": spec.instance_id, "model_patch": ""}
        return get_eval_report(spec, prediction, log.name, True)[spec.instance_id]


if __name__ == "__main__":
    replies, sys.stdout = sys.stdout, sys.stderr
    json.dump(answer(json.load(sys.stdin)), replies)
