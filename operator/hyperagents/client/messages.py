"""The messages that a run's text agent sends for a row, for use outside the run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hyperagents.agents.prompt import DOMAIN, BadPrompt, Prompt
from hyperagents.api.base import BadInput, Json
from hyperagents.api.errors import did_you_mean
from hyperagents.archive.history import load_tree
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.client import images
from hyperagents.domain.chats import BadChat, listed_messages, read_messages, split_last_turn
from hyperagents.domain.images import BadImage, Image
from hyperagents.records.media import ImagePart, Turns, images_in, is_chat
from hyperagents.runtime.values import drop_midnights, plain
from hyperagents.trials.conversation.turns import before_the_user

SHOWN_LABELS = "labels"


@dataclass(frozen=True)
class Asker:
    prompt: Prompt
    example: Json
    """One task's inputs. They show which columns the agent gets, and in what order."""
    added: Json
    """The inputs that the run adds to each row."""
    has_user: bool
    """If so, the messages are those that come before the user's first."""

    def messages(self, row: Mapping[str, Any]) -> list[Json]:
        if not hasattr(row, "items"):
            raise BadInput(f"row: a {type(row).__name__} is no row; give a dict from column to value")
        given = {str(name): value for name, value in row.items()}
        media = {name: self._media(name, given[name]) for name in given if self._is_media(name, given[name])}
        values = {name: None if name in media else plain(value) for name, value in given.items()} | self.added
        if missing := [name for name in self.example if name not in values]:
            raise BadInput(f"row: it has no column {missing[0]!r}, which the agent gets; add it")
        drop_midnights([values])
        inputs = {name: _like(example, values[name]) for name, example in self.example.items()}
        messages = self.prompt.messages({DOMAIN: self.added[DOMAIN]} | inputs | media)
        return before_the_user(messages, inputs | media) if self.has_user else messages

    def _is_media(self, name: str, value: Any) -> bool:
        if (example := self.example.get(name)) == "":  # an empty cell does not show what its column holds
            return any(map(images.is_given_image, images.items_of(value)))
        return is_chat(example) or bool(images_in({name: example}))

    def _media(self, name: str, value: Any) -> Any:
        try:
            if not is_chat(self.example[name]):
                items = [] if images.is_empty(value) else images.items_of(value)
                return "" if not items else _part(value) if items[0] is value else list(map(_part, items))
            if (messages := listed_messages(value)) is None:
                raise BadChat("is no list of messages; give each a role and a content")
            return Turns(split_last_turn(read_messages(messages, lambda url: _part(url) if url else None))[0])
        except (BadChat, BadImage) as error:
            raise BadInput(
                f"row: the {'chat' if isinstance(error, BadChat) else 'image'} under {name!r} {error}"
            ) from None


def _part(item: Any) -> ImagePart:
    return ImagePart.of(Image.of(images.content_of(item)).content)


async def load_asker(objects: RunObjects, store: Store, agent: int, domain: str | None) -> Asker:
    prepared = objects.run.status.prepared
    if not (prepared and prepared.is_text):
        raise BadInput("the run's agents have code that makes their requests; `save(folder)` gives all of their files")
    names = [each.name for each in prepared.domains]
    if domain not in (None, *names):
        raise BadInput(f"domain: the run has no domain {domain!r}; {did_you_mean(str(domain), names)}")
    if domain is None and len(names) > 1:
        raise BadInput(f"domain: the run has several; name one of {', '.join(names)}")
    chosen = prepared.domain(domain or names[0])
    (task,) = (await read_tasks(store, chosen, "train" if chosen.sizes["train"] else "test", range(1))).values()
    added: Json = {DOMAIN: chosen.name}
    if objects.run.spec.domain(chosen.name).options.get("showLabels"):
        added[SHOWN_LABELS] = task.inputs[SHOWN_LABELS]
    try:
        return Asker(Prompt.of(await load_tree(store, objects.lineage(agent))), task.inputs, added, chosen.has_user)
    except BadPrompt as error:
        raise BadInput(f"agent {agent} is broken: {error}; name another") from None


def _like(example: Any, value: Any) -> Any:
    """Where the run's tasks have text, as a table's cells are, the value becomes the text that it would be there."""
    if not isinstance(example, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()
