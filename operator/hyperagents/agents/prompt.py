"""What a text agent's files mean: the messages that the model gets for a task."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from hyperagents.agents.placeholders import as_text, filled, used_in
from hyperagents.api.base import Json
from hyperagents.archive.tree import Tree, file_at

PROMPT, EXAMPLES = "prompt.md", "examples.json"
TASK_AGENT = "task_agent.py"
ENCODING = "utf-8-sig"
"""Windows editors may start a file with a byte order mark, which is not part of the text."""
DOMAIN = "domain"
"""The input that the run adds to each task. The model gets it only through a placeholder."""


class BadPrompt(Exception):
    pass


def is_text(tree: Tree) -> bool:
    """Whether it has a prompt, and no task agent of its own to send that."""
    return PROMPT in tree and not any(path.partition("/")[0] in (TASK_AGENT, "task_agent") for path in tree)


@dataclass(frozen=True)
class Prompt:
    text: str
    examples: Sequence[Json] = ()
    """Each has `inputs` and an `answer`."""

    @classmethod
    def of(cls, tree: Tree) -> Self:
        """Raises BadPrompt."""
        text = _text_of(tree, PROMPT)
        if not text.strip():
            raise BadPrompt(f"{PROMPT} is empty")
        return cls(text, read_examples(_text_of(tree, EXAMPLES)) if EXAMPLES in tree else ())

    def messages(self, inputs: Json) -> list[Json]:
        """The examples come as earlier turns."""
        *opening, question = self._conversation(inputs)
        turns = []
        for example in self.examples:
            turns.append(self._conversation(inputs | example["inputs"])[-1])
            turns.append({"role": "assistant", "content": as_text(example["answer"])})
        return [*opening, *turns, question]

    def _conversation(self, inputs: Json) -> list[Json]:
        used = used_in(self.text, inputs)
        others = {name: value for name, value in inputs.items() if name not in used and name != DOMAIN}
        if not others:
            return [{"role": "user", "content": filled(self.text, inputs)}]
        question = as_text(next(iter(others.values())) if len(others) == 1 else others)
        return [{"role": "system", "content": filled(self.text, inputs)}, {"role": "user", "content": question}]


def read_examples(text: str) -> list[Json]:
    """Raises BadPrompt."""
    try:
        examples = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadPrompt(f"{EXAMPLES} is not JSON ({error})") from None
    if not isinstance(examples, list) or not all(map(_is_example, examples)):
        raise BadPrompt(f'{EXAMPLES} is not a list of objects such as {{"inputs": {{"text": "..."}}, "answer": "..."}}')
    return examples


def _is_example(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("inputs"), dict) and "answer" in value


def _text_of(tree: Tree, path: str) -> str:
    if not (file := file_at(tree, path)):
        raise BadPrompt(f"{path} is missing, or is a link to no file of the agent's")
    try:
        return file.content.decode(ENCODING)
    except UnicodeDecodeError:
        raise BadPrompt(f"{path} is not text in UTF-8") from None
