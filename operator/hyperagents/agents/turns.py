"""A task's inputs as the messages that ask a model: a chat as its turns, and images as parts."""

from collections.abc import Sequence

from hyperagents.api.base import Json
from hyperagents.records.media import ImagePart, Turns, images_in


def text_inputs(inputs: Json) -> Json:
    """The inputs that are neither the chat nor images."""
    chat = chat_name(inputs)
    return {
        name: [each for each in value if not isinstance(each, ImagePart)] if _has_parts(value) else value
        for name, value in inputs.items()
        if name != chat and not _is_only_parts(value)
    }


def chat_name(inputs: Json) -> str | None:
    return next((name for name, value in inputs.items() if isinstance(value, Turns)), None)


def turns_for(text: str, inputs: Json, *, with_chat: bool = True) -> list[Json]:
    """The chat among the inputs, or one message. The images and then `text` join the user's last message."""
    chat = chat_name(inputs) if with_chat else None
    pictured = {name: found for name, value in inputs.items() if name != chat and (found := _parts_in(value))}
    images: list[Json] = []
    for name, parts in pictured.items():
        images += [*_as_parts(f"{name}:" if len(pictured) > 1 else ""), *parts]
    turns = list(inputs[chat]) if chat else []
    if not any(each["role"] == "user" for each in turns):
        turns.append({"role": "user", "content": ""})
    last = max(number for number, each in enumerate(turns) if each["role"] == "user")
    turns[last] = turns[last] | {"content": _joined(images, turns[last].get("content") or "", text)}
    return turns


def conversation(system: str, examples: Sequence[Sequence[Json]], turns: Sequence[Json]) -> list[Json]:
    """Many models take one system message only, so the task's own follows `system` within it.

    An example's system message opens its first turn, unless the task has the same.
    """
    own = _system_text(turns)
    messages: list[Json] = [{"role": "system", "content": _joined(system, own)}]
    for example in examples:
        first, *others = _spoken(example)
        if (theirs := _system_text(example)) and theirs != own:
            first = first | {"content": _joined(theirs, first.get("content") or "")}
        messages += [first, *others]
    return [*messages, *_spoken(turns)]


def _system_text(turns: Sequence[Json]) -> str:
    return "\n\n".join(str(each.get("content") or "") for each in turns if each["role"] == "system")


def _spoken(turns: Sequence[Json]) -> list[Json]:
    return [each for each in turns if each["role"] != "system"]


def _joined(*contents: str | list[Json]) -> str | list[Json]:
    given = [each for each in contents if each]
    if all(isinstance(each, str) for each in given):
        return "\n\n".join(map(str, given))
    return [part for each in given for part in (each if isinstance(each, list) else _as_parts(str(each)))]


def _as_parts(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text else []


def _parts_in(value: object) -> list[Json]:
    return [each for each in images_in({"": value}) if isinstance(each, ImagePart)]


def _has_parts(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(each, ImagePart) for each in value)


def _is_only_parts(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(each, ImagePart) for each in items)
