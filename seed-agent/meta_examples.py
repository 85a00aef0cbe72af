"""Makes the next agent with no model call: tasks that its parent failed become examples, with their right answers.

They go into `examples.json` if that may be edited, and otherwise at the end of the first editable text.
"""

import json
from collections import Counter
from pathlib import Path
from typing import Any

ADDED_AT_ONCE, MOST_EXAMPLES = 3, 24
FILE = "examples.json"
HEADING = "\n## Examples of inputs with their right answers\n"
Example = dict[str, Any]


class MetaAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        pass

    def forward(self, repo_path: str, eval_path: str, iterations_left: int) -> None:
        index = json.loads(Path(eval_path, "index.json").read_text(encoding="utf-8"))
        names = index["editable_text"]
        trials = json.loads(Path(eval_path, "focus.json").read_text(encoding="utf-8"))
        if not any(trial["label"] for trial in trials):
            raise ValueError("the tasks have no labels to make examples of; set search.metaAgent.method to Reflection")
        for trial in trials if FILE not in names else ():  # a prompt would repeat these in every example
            for name in index["constant_inputs"][trial["domain"]]:
                del trial["inputs"][name]
        missed = [{"inputs": t["inputs"], "answer": t["label"]} for t in trials if t["score"] < 1 and t["label"]]
        path = Path(repo_path, FILE if FILE in names else names[0])
        prompt, _, listed = (text := path.read_text(encoding="utf-8")).partition(HEADING)
        before = json.loads(text) if FILE in names else [json.loads(line) for line in listed.split("\n") if line]
        if (after := with_some_of(missed, before)) == before:
            return
        lines = [json.dumps(example, ensure_ascii=False) for example in after]
        text = "[\n" + ",\n".join(lines) + "\n]" if FILE in names else prompt + HEADING + "\n".join(lines)
        path.write_text(text + "\n", encoding="utf-8")
        print("Added examples of", ", ".join(example["answer"][:40] for example in after if example not in before))


def with_some_of(missed: list[Example], examples: list[Example]) -> list[Example]:
    """Rare answers come in first, and common ones go out first, so that no answer crowds out the others."""
    examples, counts = list(examples), Counter(example["answer"] for example in examples)
    for _ in range(ADDED_AT_ONCE):
        if new := [example for example in missed if example not in examples]:
            examples.append(min(new, key=lambda example: counts[example["answer"]]))
            counts[examples[-1]["answer"]] += 1
    while len(examples) > MOST_EXAMPLES:
        examples.remove(oldest := max(examples, key=lambda example: counts[example["answer"]]))
        counts[oldest["answer"]] -= 1
    return examples
