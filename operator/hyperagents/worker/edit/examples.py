"""The method `Examples` makes no model call: tasks that the parent failed become examples, with their right answers.

They go into `examples.json` if that may be edited, and otherwise at the end of the first editable text.
"""

import json
from collections.abc import Mapping, Sequence

from hyperagents.agents.placeholders import PLACEHOLDER, name_in
from hyperagents.agents.prompt import DOMAIN, EXAMPLES, BadPrompt, read_examples
from hyperagents.api.base import Json
from hyperagents.domain import AgentFailure
from hyperagents.records.media import fit_as_examples, images_in
from hyperagents.worker.edit.context import Edit
from hyperagents.worker.edit.focus import constant_inputs, focus, parents_cases

ADDED_AT_ONCE, MOST_EXAMPLES = 3, 24
HEADING = "\n## Examples of inputs with their right answers\n"


async def add_examples(edit: Edit, texts: Mapping[str, str]) -> dict[str, str]:
    """Returns the new text of the file that changes."""
    cases = await parents_cases(edit)
    trials = await focus(edit, cases)
    if not any(trial["label"] for trial in trials):
        raise AgentFailure("the tasks have no labels to make examples of; set search.metaAgent.method to Reflection")
    name = EXAMPLES if EXAMPLES in texts else next(iter(texts))
    # A prompt is sent as it is, whereas an agent that reads examples.json leaves out the constant inputs itself.
    constants = {} if name == EXAMPLES else constant_inputs(cases)
    missed = [_example(t, constants.get(t["domain"], {})) for t in trials if t["score"] < 1 and t["label"]]
    if name != EXAMPLES and any(images_in(each["inputs"]) for each in missed):
        raise AgentFailure(f"examples with images cannot stand in a prompt; add {EXAMPLES} to agent.editablePaths")
    prompt, _, listed = texts[name].partition(HEADING)
    lines = ",".join(filter(None, listed.split("\n")))
    stored = texts[name] if name == EXAMPLES else f"[{lines}]"
    try:
        before = read_examples(stored or "[]")
    except BadPrompt as error:
        raise AgentFailure(f"the examples in {name} cannot be read: {error}") from None
    if (after := with_some_of(missed, before)) == before:
        return {}
    edit.session.printed = "Added examples of " + ", ".join(e["answer"][:40] for e in after if e not in before)
    if name == EXAMPLES:
        return {name: "[\n" + ",\n".join(json.dumps(example, ensure_ascii=False) for example in after) + "\n]\n"}
    return {name: prompt + HEADING + "".join(f"{_as_prompt_line(example)}\n" for example in after)}


def _example(trial: Json, left_out: Json) -> Json:
    return {
        "inputs": {name: v for name, v in trial["inputs"].items() if name not in left_out},
        "answer": trial["label"],
    }


def with_some_of(missed: Sequence[Json], earlier: Sequence[Json]) -> list[Json]:
    """Rare answers come in first, and common ones go out first, so that no answer crowds out the others."""
    examples = list(earlier)

    def times_shown(example: Json) -> int:
        return sum(each["answer"] == example["answer"] for each in examples)

    for _ in range(ADDED_AT_ONCE):
        if new := [example for example in missed if example not in examples]:
            examples.append(min(new, key=times_shown))
    while len(examples) > MOST_EXAMPLES or not fit_as_examples([i for e in examples for i in images_in(e["inputs"])]):
        examples.remove(max(examples, key=times_shown))
    return examples


def _as_prompt_line(example: Json) -> str:
    """An example may hold what would be a placeholder in the prompt. JSON's escape for the brace keeps it as text."""
    names = {DOMAIN, *example["inputs"]}
    return PLACEHOLDER.sub(
        lambda found: found[0].replace("{", "\\u007b") if name_in(found[0]) in names else found[0],
        json.dumps(example, ensure_ascii=False),
    )
