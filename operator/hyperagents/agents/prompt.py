"""What a text agent's files mean: the messages that the model gets for a task."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Self

from hyperagents.agents.placeholders import as_text, filled, used_in
from hyperagents.agents.turns import chat_name, conversation, text_inputs, turns_for
from hyperagents.api.base import Json
from hyperagents.archive.tree import Tree, file_at
from hyperagents.records.media import ImagePart, for_agent, format_of, in_words, is_recorded

PROMPT, EXAMPLES = "prompt.md", "examples.json"
EXAMPLE_IMAGES = "example-images"
"""The folder with the images that the examples name."""
TASK_AGENT = "task_agent.py"
EDITOR_PROMPT = "editor.md"
"""The instruction of the method `Reflection`, if `editorPaths` lists it."""
MOST_EDITOR_PROMPT_BYTES = 8000
"""It is part of every edit's request, so it must leave room for the briefing."""
ENCODING = "utf-8-sig"
"""Windows editors may start a file with a byte order mark, which is not part of the text."""
DOMAIN = "domain"
"""The input that the run adds to each task. The model gets it only through a placeholder."""
AS_IN_THE_TASK = "(the same as in the last message)"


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
        examples = examples_in(tree)
        return cls(text, [each | {"inputs": for_agent(each["inputs"], partial(_part_in, tree))} for each in examples])

    def messages(self, inputs: Json) -> list[Json]:
        """The examples come as earlier turns. An input in which no example differs is sent with the task alone."""
        varying = {
            name for name in inputs for each in self.examples if each["inputs"].get(name, inputs[name]) != inputs[name]
        }
        following = self._following(inputs)
        texts = text_inputs(following)
        # Beside a chat or an image, an input needs its name, unless it is the only text and may be the question.
        is_plain = len(following) == 1 or (
            [isinstance(each, str) for each in texts.values()] == [True] and not chat_name(following)
        )
        examples = []
        for example in self.examples:
            own = {name: v for name, v in example["inputs"].items() if name in varying or name not in inputs}
            own = own or example["inputs"]
            if following:
                turns = turns_for(_question(text_inputs(own), is_plain=is_plain), own)
            else:
                turns = turns_for(self._filled_for(own, inputs), own, with_chat=False)
            examples.append([*turns, {"role": "assistant", "content": as_text(example["answer"])}])
        prompt = filled(self.text, in_words(fillable(inputs)))
        if not following:
            return [*chain(*examples), *turns_for(prompt, inputs, with_chat=False)]
        turns = turns_for(_question(texts, is_plain=is_plain), inputs, with_chat=bool(chat_name(following)))
        return conversation(prompt, examples, turns)

    def _following(self, inputs: Json) -> Json:
        """The inputs that the prompt does not name."""
        used = used_in(self.text, fillable(inputs))
        return {name: value for name, value in inputs.items() if name not in used and name != DOMAIN}

    def _filled_for(self, own: Json, task: Json) -> str:
        shared = {name: min(as_text(value), AS_IN_THE_TASK, key=len) for name, value in in_words(task).items()}
        return filled(self.text, shared | in_words(own))


def fillable(inputs: Json) -> Json:
    """The inputs that a prompt may name in braces."""
    return {} if any(map(is_recorded, inputs.values())) else inputs


def _question(inputs: Json, *, is_plain: bool) -> str:
    texts = in_words(inputs)
    return as_text(next(iter(texts.values())) if is_plain and len(texts) == 1 else texts) if texts else ""


def example_image_path(image: Json) -> str:
    return f"{EXAMPLE_IMAGES}/{image['sha256']}"


def _part_in(tree: Tree, image: Json) -> ImagePart:
    """An editor may have written the example, so its image comes from the agent's own files and from nowhere else."""
    if not ((file := file_at(tree, path := example_image_path(image))) and format_of(file.content)):
        raise BadPrompt(f"{EXAMPLES} names an image that is not among the agent's files as {path}")
    return ImagePart.of(file.content)


def examples_in(tree: Tree) -> list[Json]:
    """Raises BadPrompt."""
    return read_examples(_text_of(tree, EXAMPLES)) if EXAMPLES in tree else []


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
