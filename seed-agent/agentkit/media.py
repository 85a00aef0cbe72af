"""Inputs that are not text. A chat comes as a list of messages, and an image as a message's content part."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from agentkit.llm import Message, as_parts


def separated(inputs: dict[str, Any], prompt: str) -> tuple[dict[str, Any], list[Message], list[Message]]:
    """The inputs that are sent as text, the chat's turns, and the images. A chat that the prompt names stays text."""
    texts, turns, images = {}, list[Message](), list[Message]()
    for name, value in inputs.items():
        items = value if isinstance(value, list) and value else [value]
        if all(isinstance(each, dict) and each.get("type") == "image_url" for each in items):
            texts[name], images = " ".join(f"[image {len(images) + n + 1}]" for n in range(len(items))), images + items
        elif items is value and not turns and f"{{{name}}}" not in prompt and is_chat(items):
            turns = items
        else:
            texts[name] = value
    return texts, turns, images


def is_chat(items: list[Any]) -> bool:
    are_messages = all(isinstance(each, dict) and {"role", "content"} <= each.keys() for each in items)
    return are_messages and any(each["role"] == "user" for each in items)


def with_media(
    opening: list[Message], question: Message, turns: list[Message], images: list[Message]
) -> tuple[list[Message], list[Message]]:
    """The opening, with the chat's system message, and the turns. The user's last turn gets the images and question."""
    if system := [str(each["content"]) for each in turns if each["role"] == "system"]:
        opening = [{"role": "system", "content": "\n\n".join([*(each["content"] for each in opening), *system])}]
    turns = [each for each in turns if each["role"] != "system"]
    if not turns:
        return opening, [
            question | {"content": [*images, *as_parts(question["content"] or [])]} if images else question
        ]
    last = max(number for number, each in enumerate(turns) if each["role"] == "user")
    content = [*images, *as_parts(turns[last]["content"]), *as_parts(question["content"] or [])]
    return opening, [*turns[:last], turns[last] | {"content": content}, *turns[last + 1 :]]


def image_part(content: bytes) -> Message:
    kind = "png" if content.startswith(b"\x89PNG") else "jpeg"
    return {"type": "image_url", "image_url": {"url": f"data:image/{kind};base64,{b64encode(content).decode()}"}}


def from_example(value: Any, folder: Path) -> Any:
    """An example's inputs in the form of a task's. Its images are files in `example-images`."""
    if isinstance(value, list):
        return [from_example(each, folder) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "image" and "sha256" in value:
        return image_part((folder / "example-images" / value["sha256"]).read_bytes())
    if value.get("type") == "chat" and "messages" in value:
        return from_example(value["messages"], folder)
    return {name: from_example(each, folder) for name, each in value.items()}
