"""The verdict's FewShot control: one model call, after examples."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from hyperagents.agents.chat import chat
from hyperagents.agents.relay import Session
from hyperagents.agents.text_agent import InWorker
from hyperagents.agents.turns import conversation, text_inputs, turns_for
from hyperagents.api.base import Json
from hyperagents.archive.tree import Tree
from hyperagents.records.media import ImagePart, Turns, images_in, in_words, load_parts, with_images

# Models write LaTeX into JSON with single backslashes. JSON refuses \sqrt, and reads \frac as a form feed and "rac".
BACKSLASH = re.compile(
    r'(\\[\\"/]|\\u[0-9a-fA-F]{4})|\\(?=[^bfnrt]|[bf][a-z]|text[a-z]*\{|(?:times|theta|tau|tanh?|tfrac|tilde'
    r"|triangle|neq|nabla|notin|rho|right|rightarrow|rangle|rceil|rfloor)(?![a-z]))"
)


@dataclass(frozen=True)
class FewShotAgent(InWorker):
    instruction: str
    examples: Sequence[Turns]
    """Their images are still in the stored form."""
    attachment: Callable[[str], Awaitable[bytes]]
    _parts: dict[str, ImagePart] = field(default_factory=dict, init=False)
    tree: Tree = field(default_factory=dict, init=False)
    """It has no files."""

    async def answer(self, session: Session, inputs: Json) -> Any:
        images = (image for each in self.examples for image in images_in({"": each}))
        self._parts.update(await load_parts((i for i in images if i["sha256"] not in self._parts), self.attachment))
        examples = [with_images(each, lambda image: self._parts[image["sha256"]]) for each in self.examples]
        return response_in((await chat(session, conversation(self.instruction, examples, question_for(inputs)))).text)


def question_for(inputs: Json) -> list[Json]:
    return turns_for(json.dumps(in_words(text_inputs(inputs)), ensure_ascii=False), inputs)


def response_in(reply: str) -> Any:
    """The `response` of the last JSON object that has one, or else the reply itself."""
    repaired = BACKSLASH.sub(lambda found: found[1] or "\\\\", reply)
    decoder = json.JSONDecoder(strict=False, parse_float=_number_or_text, parse_constant=str)
    for opening in reversed(list(re.finditer(r'\{\s*"', repaired))):
        with suppress(ValueError, KeyError, RecursionError):
            return decoder.raw_decode(repaired, opening.start())[0]["response"]
    return reply


def _number_or_text(written: str) -> float | str:
    """3.10 may be a version, and a float would make it 3.1."""
    return float(written) if repr(float(written)) == written else written
