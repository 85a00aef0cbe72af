"""The method `Reflection`: the meta model gets the briefing, and rewrites the editable text."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from hyperagents.agents import placeholders
from hyperagents.agents.chat import ContextFull, Reply, chat
from hyperagents.agents.paths import MOST_TEXT_BYTES, is_short_text
from hyperagents.agents.prompt import EDITOR_PROMPT, EXAMPLES, PROMPT, BadPrompt, read_examples
from hyperagents.api.base import Json
from hyperagents.api.run import Prepared
from hyperagents.archive.transcripts import NOTES_BLOCK
from hyperagents.search.policies import policy_of
from hyperagents.worker.edit import conversations, file_blocks, instruction
from hyperagents.worker.edit.briefing import from_the_user
from hyperagents.worker.edit.context import Edit, Rejected
from hyperagents.worker.edit.evidence import evidence
from hyperagents.worker.edit.focus import parents_cases
from hyperagents.worker.edit.images import after_text, images_of_failures
from hyperagents.worker.edit.judged import notes_on_judges
from hyperagents.worker.edit.memo import has_memory, leave_notes
from hyperagents.worker.edit.memory import recall
from hyperagents.worker.edit.placeholder_changes import placeholder_mistakes
from hyperagents.worker.edit.revision import Proposal, best_draft
from hyperagents.worker.edit.room import size_of

MOST_CHARACTERS = 100_000
USUAL_CALLS = 4
REQUEST = """\
{instruction}
{how_it_works}

{files}

{evidence}{from_the_user}
Say briefly what you change, and why.{notes}
Then give the whole new text of each file that changes, between the same tags: <{tag} name="..."> and </{tag}>.\
{offer}"""
NOTES = " If you have learned something that later editors should know, write it between <notes> and </notes>."
WITH_CODE = "Keep each name in braces as it is written, and add none."
WITH_PLACEHOLDERS = "A task's inputs replace {listed}. Keep each placeholder as it is written, and add none."
WITHOUT_PLACEHOLDERS = (
    "It is the system message. A task's input follows as the user's, as a JSON object if there are several."
    " Put no name in braces."
)
NO_BRACES = "If a task has inputs, they follow prompt.md in the system message. Put no name in braces."
AS_WRITTEN = (
    "prompt.md is the system message, and the task's conversation follows it as turns. It is sent as it is written:"
    " nothing in braces is filled in, so add no placeholder."
)
AS_PROMPT = "The agent is one model call with prompt.md, and the model's whole reply is graded as the answer.\n"
SENT_BACK = "That cannot be used: {mistakes}. Say again what you change, and give each file again, whole and corrected."


@dataclass(frozen=True)
class Request:
    """The files that the model is asked to rewrite."""

    texts: Mapping[str, str]
    tag: str
    inputs: Collection[str] | None
    """The names that a text agent's prompt may have in braces. None for an agent with code."""
    own: str | None = None
    """The file among `texts` that is the editor's instruction, and so is not shown with the agent's."""

    @property
    def agents_texts(self) -> dict[str, str]:
        return {name: text for name, text in self.texts.items() if name != self.own}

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
        if name == self.own:
            return instruction.mistakes_in(new)
        if name != EXAMPLES:
            return placeholder_mistakes(name, self.texts[name], new, self.inputs)
        try:
            if self.inputs is not None:
                read_examples(new)
        except BadPrompt as error:
            return [str(error)]
        return []


async def reflect(edit: Edit, texts: Mapping[str, str]) -> dict[str, str]:
    """Returns the new text of each file that changes. A reply that cannot be used is sent back once."""
    own = EDITOR_PROMPT if instruction.may_rewrite(edit) else None
    shown = _as_many_as_fit(texts) | ({own: texts[own]} if own else {})
    request = Request(shown, file_blocks.tag_for(shown.values()), await edit.input_names(), own)
    messages, reply = await _first_exchange(edit, request)
    changed, mistakes = _take(edit, request, reply)
    if mistakes:
        messages.append({"role": "assistant", "content": reply.text})
        messages.append({"role": "user", "content": SENT_BACK.format(mistakes="; ".join(mistakes))})
        changed, mistakes = _take(edit, request, reply := await chat(edit.session, messages))
    if mistakes:
        raise Rejected(f"the meta model's edit was sent back, and still cannot be used: {'; '.join(mistakes)}")

    async def revise(last: Proposal, results: str) -> Proposal | None:
        nonlocal reply
        messages.extend([{"role": "assistant", "content": reply.text}, {"role": "user", "content": results}])
        reply = await chat(edit.session, messages)
        revised, mistakes = _take(edit, replace(request, texts={**request.texts, **last.texts}), reply)
        if mistakes or not revised:
            return None
        return Proposal({**last.texts, **revised}, f"{last.words}\nThen: {_words(reply)}")

    return dict((await best_draft(edit, Proposal(changed, _words(reply)), revise)).texts)


def _words(reply: Reply) -> str:
    return file_blocks.outside_blocks(reply.text).strip()


async def _first_exchange(edit: Edit, request: Request) -> tuple[list[Json], Reply]:
    """The request, with the longest briefing that the model takes, and its reply."""
    # The files are in the request, and again in the reply.
    other_bytes = 2 * sum(map(size_of, request.texts.values())) + size_of(
        instruction.opening(edit) + from_the_user(edit.order)
    )
    cases, memory = await parents_cases(edit), await recall(edit)
    images = await images_of_failures(edit, cases, calls=USUAL_CALLS, other_bytes=other_bytes)
    other_bytes += sum(each.room for each in images)
    versions = await evidence(edit, cases, memory, calls=USUAL_CALLS, other_bytes=other_bytes)
    texts = [_first_request(edit, request, each) for each in versions]
    contents = [*([after_text(texts[0], images)] if images else []), *texts]
    *longer, shortest = ([{"role": "user", "content": content}] for content in contents)
    for messages in longer:
        with suppress(ContextFull):
            return messages, await chat(edit.session, messages)
    return shortest, await chat(edit.session, shortest)


def _take(edit: Edit, request: Request, reply: Reply) -> tuple[dict[str, str], list[str]]:
    """Reads a reply, and keeps its notes even if its files cannot be used."""
    leave_notes(edit, "\n".join(NOTES_BLOCK.findall(file_blocks.outside_blocks(reply.text))))
    return request.read(reply)


def _first_request(edit: Edit, request: Request, briefing: str) -> str:
    remarks = [*policy_of(edit.order.spec).notes_for_editor(), *notes_on_judges(edit.prepared)]
    return REQUEST.format(
        instruction=instruction.opening(edit),
        offer=instruction.offer(edit),
        how_it_works=" ".join([_how_it_works(request, edit.prepared), *remarks]),
        files=file_blocks.as_blocks(request.agents_texts, request.tag),
        evidence=briefing,
        from_the_user=from_the_user(edit.order),
        notes=NOTES if has_memory(edit) else "",
        tag=request.tag,
    )


def _how_it_works(request: Request, prepared: Prepared) -> str:
    converses = conversations.converses(prepared)
    if request.inputs is None:
        return f"{conversations.about_code(prepared)} {WITH_CODE}" if converses else WITH_CODE
    used = placeholders.used_in(request.texts.get(PROMPT, ""), request.inputs)
    without = NO_BRACES if conversations.has_user(prepared) else WITHOUT_PLACEHOLDERS if request.inputs else AS_WRITTEN
    inputs = WITH_PLACEHOLDERS.format(listed=placeholders.listed(used)) if used else without
    return f"{conversations.about_a_prompt(prepared)}\n{inputs}" if converses else AS_PROMPT + inputs


def _as_many_as_fit(texts: Mapping[str, str]) -> dict[str, str]:
    shown, room = {}, MOST_CHARACTERS
    for name, text in texts.items():
        if len(text) <= room:
            shown[name], room = text, room - len(text)
    return shown
