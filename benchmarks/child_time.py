"""The wall time of a further child, for `hyperagents.evolve` and `gepa.optimize`, with models that answer at once.

python child_time.py HyperAgents|GEPA URL FOLDER    makes the children of one reading
"""

import itertools
import re
import subprocess
import sys
import tempfile
import time
from statistics import median
from typing import Any

READINGS, ROWS = 3, 30
# The first children also pay for imports. Twelve are four whole chains.
WARM_UP, CHILDREN = 1, 12
CHAIN = {"parentSelection": {"type": "Chain"}, "screening": {"tasks": 3, "failures": 0}}
SEED = "Answer with the number 100."


def prompts_score(answer: str) -> float:
    return int(answer) / 1000


def with_hyperagents(url: str, folder: str) -> None:
    import hyperagents

    splits = ("train", "validation")
    hyperagents.evolve(
        SEED,
        [{"text": f"{split} ticket {n}", "label": "1000", "split": split} for split in splits for n in range(ROWS)],
        metric=lambda _, answer: prompts_score(answer),
        model={"name": "openai/task", "apiBase": url},
        meta_model={"name": "openai/editor", "apiBase": url},
        budget={"tokens": 10**9},
        generations=WARM_UP + CHILDREN + 1,
        # So that a child is the same work as one of GEPA's.
        spec={"search": CHAIN | {"drafts": {"trials": 0}}},
        out=folder,
        progress=False,
    )


def with_gepa(url: str, folder: str) -> None:
    import gepa
    from gepa.adapters.default_adapter.default_adapter import EvaluationResult
    from gepa.utils.stop_condition import MaxCandidateProposalsStopper

    def rows(split: str) -> Any:
        return [{"input": f"{split} ticket {n}", "answer": "1000", "additional_context": {}} for n in range(ROWS)]

    gepa.optimize(
        {"prompt": SEED},
        rows("train"),
        rows("validation"),
        task_lm="openai/task",
        reflection_lm="openai/editor",
        evaluator=lambda _, answer: EvaluationResult(prompts_score(answer), "The answer is 1000."),
        stop_callbacks=MaxCandidateProposalsStopper(WARM_UP + CHILDREN + 1),
    )


TOOLS = {"HyperAgents": with_hyperagents, "GEPA": with_gepa}


def _reading(tool: str, step: int) -> tuple[float, float]:
    """Milliseconds and model calls from one edit to the next. Each edit moves the prompt's score by `step`."""
    from overhead import peers_variables  # not at the top, or the tools' processes would import it too

    from support.provider import is_probe, replying, serving

    edits: list[tuple[float, int]] = []
    numbers = itertools.count(100 + step, step)

    def script(request: Any) -> Any:
        if is_probe(request):
            return None
        text = request["messages"][0]["content"]
        if request["model"] == "task":
            return replying("stop", re.findall(r"\d+", text)[0])
        edits.append((time.perf_counter(), len(provider.requests)))
        prompt = f"Answer with the number {next(numbers)}."
        return replying("stop", f"```\n{prompt}\n```" if tool == "GEPA" else f'<file name="prompt.md">{prompt}</file>')

    with tempfile.TemporaryDirectory() as folder, serving() as provider:
        provider.fault_for = script
        command = [sys.executable, __file__, tool, provider.url, f"{folder}/out"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=folder, env=peers_variables(provider))
    assert len(edits) == WARM_UP + CHILDREN + 1, f"{tool} asked for {len(edits)} edits"
    (began, calls_before), (ended, calls) = edits[WARM_UP], edits[-1]
    return 1000 * (ended - began) / CHILDREN, (calls - calls_before) / CHILDREN


def main() -> None:
    for kind, step in (("better", 1), ("worse", -1)):
        readings = [{tool: _reading(tool, step) for tool in TOOLS} for _ in range(READINGS)]
        medians = {}
        for tool in TOOLS:
            times, calls = zip(*sorted(reading[tool] for reading in readings), strict=True)
            medians[tool] = median(times)
            print(
                f"A further child that is {kind}, {tool}: {median(times):.0f} ms ({times[0]:.0f} to {times[-1]:.0f}) "
                f"and {median(calls):.1f} model calls"
            )
        print(f"A further child that is {kind}: {medians['HyperAgents'] / medians['GEPA']:.1f} times GEPA's wall time")


if __name__ == "__main__":
    TOOLS[sys.argv[1]](*sys.argv[2:])
