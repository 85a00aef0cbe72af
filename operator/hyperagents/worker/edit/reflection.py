"""The method `Reflection`: the meta model sees a few failed trials, and rewrites the editable text."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hyperagents.agents import placeholders
from hyperagents.agents.chat import Reply, chat
from hyperagents.agents.paths import MOST_TEXT_BYTES, is_short_text
from hyperagents.agents.prompt import EXAMPLES, PROMPT, BadPrompt, read_examples
from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.worker.edit import file_blocks
from hyperagents.worker.edit.briefing import from_the_user
from hyperagents.worker.edit.context import Edit, Rejected
from hyperagents.worker.edit.focus import record_of
from hyperagents.worker.edit.placeholder_changes import placeholder_mistakes

TRIALS_SHOWN, EDITS_SHOWN, MOST_CHARACTERS, INPUT_CHARACTERS = 3, 8, 100_000, 6000
INSTRUCTION = """\
An agent works from the files below. It has just failed the trials that follow them. Work out what it misunderstood or
did not know, and rewrite its files so that it would get right other tasks of that kind too. Keep what already works,
and the form that answers must take. Write general rules, and do not paste these tasks into the files.
{how_it_works}

{files}

## Failed trials
A score runs from 0 to 1. `answer` is the agent's, and `label` is the right one.
{trials}

## Earlier edits
{tried}
{from_the_user}
Say in one sentence what you change. Then give the whole new text of each file that changes, between the same tags:
<{tag} name="..."> and </{tag}>."""
WITH_CODE = "Keep each name in braces as it is written, and add none."
WITH_PLACEHOLDERS = "A task's inputs replace {listed}. Keep each placeholder as it is written, and add none."
WITHOUT_PLACEHOLDERS = "It is the system message, and a task's input follows as the user's. Put no name in braces."
AS_PROMPT = "The agent is one model call with prompt.md, and the model's whole reply is graded as the answer.\n"
SENT_BACK = "That cannot be used: {mistakes}. Say again what you change, and give each file again, whole and corrected."


@dataclass(frozen=True)
class Request:
    """The files that the model is asked to rewrite."""

    texts: Mapping[str, str]
    tag: str
    inputs: Collection[str] | None
    """The names that a text agent's prompt may have in braces. None for an agent with code."""

    def read(self, reply: Reply) -> tuple[dict[str, str], list[str]]:
        """The new text of each file that changes, and the mistakes that keep those from being used."""
        blocks = file_blocks.blocks_in(reply.text, self.tag, self.texts)
        changed, mistakes = {}, []
        for name in (name for name in self.texts if name in blocks):
            if (block := blocks[name]) is None:
                mistakes.append(f"{name} has no closing tag")
            elif (new := file_blocks.without_fence(block, self.texts[name])).strip() != self.texts[name].strip():
                changed[name] = new
                mistakes += self._mistakes_in(name, new)
        if blocks and reply.is_cut_off:  # a closing tag may then be one inside the file
            mistakes = ["the reply was cut off at the limit on its length"]
        elif blocks and blocks.keys().isdisjoint(self.texts):
            mistakes = [f"only these files can change: {', '.join(self.texts)}"]
        return changed, mistakes

    def _mistakes_in(self, name: str, new: str) -> list[str]:
        if not new.strip():
            return [f"{name} is empty"]
        if not is_short_text(new.encode(errors="replace")):
            return [f"{name} is not plain text of up to {MOST_TEXT_BYTES:,} bytes"]
        if name != EXAMPLES:
            return placeholder_mistakes(name, self.texts[name], new, self.inputs)
        try:
            if self.inputs is not None:
                read_examples(new)
        except BadPrompt as error:
            return [str(error)]
        return []


async def reflect(edit: Edit, texts: Mapping[str, str], trials: Sequence[Json]) -> dict[str, str]:
    """Returns the new text of each file that changes. A reply that cannot be used is sent back once."""
    shown = _as_many_as_fit(texts)
    request = Request(shown, file_blocks.tag_for(shown.values()), await edit.input_names())
    messages = [{"role": "user", "content": _instruction(edit, request, trials)}]
    for _ in range(2):
        reply = await chat(edit.session, messages)
        changed, mistakes = request.read(reply)
        if not mistakes:
            return changed
        messages.append({"role": "assistant", "content": reply.text})
        messages.append({"role": "user", "content": SENT_BACK.format(mistakes="; ".join(mistakes))})
    raise Rejected(f"the meta model's edit was sent back, and still cannot be used: {'; '.join(mistakes)}")


def _instruction(edit: Edit, request: Request, trials: Sequence[Json]) -> str:
    failed = [trial for trial in trials if trial["score"] < 1] or trials
    return INSTRUCTION.format(
        how_it_works=_how_it_works(request),
        files=file_blocks.as_blocks(request.texts, request.tag),
        trials="\n".join(map(_as_line, failed[:TRIALS_SHOWN])),
        tried=record_of(edit.work.tried[-EDITS_SHOWN:]).rstrip() or "None.",
        from_the_user=from_the_user(edit.order),
        tag=request.tag,
    )


def _how_it_works(request: Request) -> str:
    if request.inputs is None:
        return WITH_CODE
    used = placeholders.used_in(request.texts.get(PROMPT, ""), request.inputs)
    return AS_PROMPT + (WITH_PLACEHOLDERS.format(listed=placeholders.listed(used)) if used else WITHOUT_PLACEHOLDERS)


def _as_many_as_fit(texts: Mapping[str, str]) -> dict[str, str]:
    shown, room = {}, MOST_CHARACTERS
    for name, text in texts.items():
        if len(text) <= room:
            shown[name], room = text, room - len(text)
    return shown


def _as_line(trial: Json) -> str:
    shown = {name: trial[name] for name in ("inputs", "answer", "label", "score", "feedback", "last_words")}
    room = INPUT_CHARACTERS // max(1, len(trial["inputs"]))
    for name, value in trial["inputs"].items():
        if len(text := placeholders.as_text(value)) > room:
            shown["inputs"] = shown["inputs"] | {name: shorten(text, room)}
    if shown["last_words"] == shown["answer"]:
        del shown["last_words"]
    return json.dumps({name: v for name, v in shown.items() if v or name in ("answer", "score")}, ensure_ascii=False)
