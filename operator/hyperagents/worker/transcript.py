"""The record of one task's or edit's model calls. The worker writes it, so an agent cannot."""

import json
from typing import Any

from hyperagents.api.progress import shorten

MOST_MESSAGE_CHARACTERS = 50_000
MOST_CHARACTERS = 2_000_000


class Transcript:
    def __init__(self) -> None:
        self._sections: list[str] = []
        self._size = 0
        self._conversation: list[int] = []

    def note(self, title: str, text: str) -> None:
        self._sections.append(f"## {title}\n\n{shorten(text, MOST_MESSAGE_CHARACTERS)}\n")
        self._size += len(self._sections[-1])

    def add_call(self, messages: list[Any], answer: Any) -> None:
        """Each call repeats the conversation so far, so only what is new is written."""
        sections = [_section(message) for message in (*messages, answer)]
        conversation = [hash(section) for section in sections]
        pairs = enumerate(zip(self._conversation, conversation[:-1], strict=False))
        shared = next((i for i, (old, new) in pairs if old != new), min(len(self._conversation), len(messages)))
        self._conversation = conversation
        for title, text in sections[shared:]:
            if self._size <= MOST_CHARACTERS:
                self.note(title, text)
                if self._size > MOST_CHARACTERS:
                    self.note("cut", f"The transcript reached its limit of {MOST_CHARACTERS:,} characters.")

    def encode(self) -> bytes:
        return "\n".join(self._sections).encode()


def _section(message: dict[str, Any]) -> tuple[str, str]:
    content = message.get("content") or ""
    lines = [content] if isinstance(content, str) else [part.get("text", "[image]") for part in content]
    for call in message.get("tool_calls") or ():
        lines.append(f"Tool call: {json.dumps(call['function'].get('name'))} {call['function'].get('arguments')}")
    return str(message.get("role")), "\n".join(filter(None, map(str, lines)))
