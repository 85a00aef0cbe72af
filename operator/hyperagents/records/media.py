"""Images and chats among a task's inputs: how they are stored, and how an agent gets them.

A stored image is an object that names its content by digest, and a stored chat is an object around its messages. A
table's cells are text, so no cell can pose as either.
"""

import base64
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from hyperagents.api.base import Json

IN_PLACE_OF_IMAGE = "[image]"
# By format, how a file begins. Every provider takes the first two.
SIGNATURES = {
    "png": rb"\x89PNG\r\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "bmp": rb"BM....\0\0\0\0",
    "tiff": rb"II\*\0|MM\0\*",
    "avif": rb"\0...ftypavi[fs]",
    "heic": rb"\0...ftyp(?:hei[cx]|mif1)",
}
SIGNATURE = re.compile(b"|".join(b"(?P<%b>%b)" % (name.encode(), start) for name, start in SIGNATURES.items()), re.S)
# Providers limit a request's images and its size, so examples get only this much of it.
MOST_EXAMPLE_IMAGES, MOST_EXAMPLE_IMAGE_BYTES = 16, 10 * 2**20


class ImagePart(dict[str, Any]):
    """An image as an agent gets it: a content part of OpenAI's Chat Completions."""

    @classmethod
    def of(cls, content: bytes) -> "ImagePart":
        url = f"data:image/{format_of(content)};base64,{base64.b64encode(content).decode()}"
        return cls(type="image_url", image_url={"url": url})


class Turns(list[Json]):
    """A chat as an agent gets it: its messages."""


class RecordedTurns(Turns):
    """A chat from production. The prompt stands in for one that was sent there, so nothing in it is a placeholder."""


def format_of(content: bytes) -> str | None:
    found = SIGNATURE.match(content)
    return found.lastgroup if found else None


def is_image(value: Any) -> bool:
    """Whether it is a stored image."""
    return (
        isinstance(value, dict)
        and value.get("type") == "image"
        and isinstance(value.get("sha256"), str)
        and bool(re.fullmatch(r"[0-9a-f]{64}", value["sha256"]))
    )


def source_of(image: Json) -> str:
    """The digest of the file that the user gave, which differs from that of an image that had to be converted."""
    return str(image.get("source", image["sha256"]))


def stored_chat(messages: list[Json], *, recorded: bool = False) -> Json:
    return {"type": "chat", "messages": messages} | ({"recorded": True} if recorded else {})


def is_recorded(value: Any) -> bool:
    """Whether it is a chat from production, as it is stored or as an agent gets it."""
    return isinstance(value, RecordedTurns) or (is_chat(value) and "recorded" in value)


def is_chat(value: Any) -> bool:
    """Whether it is a stored chat."""
    if not (
        isinstance(value, dict) and value.keys() - {"recorded"} == {"type", "messages"} and value["type"] == "chat"
    ):
        return False
    messages = value["messages"]
    return isinstance(messages, list) and all(isinstance(each, dict) and "role" in each for each in messages)


def with_images(value: Any, change: Callable[[Json], Any]) -> Any:
    """An input with each of its images changed. It may be an image, a list with images, or a chat."""

    def changed(item: Any) -> Any:
        return change(item) if isinstance(item, ImagePart) or is_image(item) else item

    def in_message(message: Json) -> Json:
        parts = message.get("content")
        return message | {"content": list(map(changed, parts))} if isinstance(parts, list) else message

    if is_chat(value):
        return value | {"messages": list(map(in_message, value["messages"]))}
    if isinstance(value, Turns):
        return type(value)(map(in_message, value))
    return list(map(changed, value)) if isinstance(value, list) else changed(value)


def images_in(inputs: Mapping[str, Any]) -> list[Json]:
    found: list[Json] = []
    for value in inputs.values():
        with_images(value, found.append)
    return found


def for_agent(inputs: Mapping[str, Any], part_of: Callable[[Json], Any]) -> Json:
    """The inputs with each chat as Turns, and each image as `part_of` gives it."""
    changed = {name: with_images(value, part_of) for name, value in inputs.items()}
    return {name: _as_turns(value) if is_chat(value) else value for name, value in changed.items()}


def _as_turns(chat: Json) -> Turns:
    return (RecordedTurns if is_recorded(chat) else Turns)(chat["messages"])


def in_words(inputs: Mapping[str, Any]) -> Json:
    """The inputs for a reader of text alone."""
    return for_agent(inputs, lambda _: IN_PLACE_OF_IMAGE)


async def load_parts(images: Iterable[Json], read: Callable[[str], Awaitable[bytes]]) -> dict[str, ImagePart]:
    """By digest."""
    return {digest: ImagePart.of(await read(digest)) for digest in dict.fromkeys(each["sha256"] for each in images)}


def fit_as_examples(images: list[Json]) -> bool:
    size = sum(each["bytes"] for each in images if isinstance(each.get("bytes"), int))
    return len(images) <= MOST_EXAMPLE_IMAGES and size <= MOST_EXAMPLE_IMAGE_BYTES
