"""Solves one task with one model call."""

import json
from pathlib import Path
from typing import Any

from agentkit.llm import Message, chat

PROMPT = Path(__file__).with_name("prompt.md")


class TaskAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        self.model = model

    def forward(self, inputs: dict[str, Any]) -> tuple[Any, list[Message]]:
        # A coding task is answered by changing files in its folder.
        folder = Path(inputs["git_tempdir"]) if "git_tempdir" in inputs else None
        files = {name: (folder / name).read_text() for name in inputs.get("solution_files", [])} if folder else {}
        messages = [
            {"role": "system", "content": PROMPT.read_text(encoding="utf-8")},
            {
                "role": "user",
                "content": json.dumps({**inputs, "files": files} if files else inputs, ensure_ascii=False),
            },
        ]
        reply, _ = chat(self.model, messages)
        answer = find_response(reply.get("content", ""))
        if folder and isinstance(answer, dict):
            for name in files.keys() & answer.keys():
                (folder / name).write_text(str(answer[name]), encoding="utf-8")
        return answer, [*messages, reply]


def find_response(text: str) -> Any:
    """The `response` of the last JSON object that has one, or else the text itself."""
    for start in reversed([index for index, character in enumerate(text) if character == "{"]):
        try:
            return json.JSONDecoder(strict=False).raw_decode(text, start)[0]["response"]
        except (ValueError, KeyError):
            continue
    return text.strip()
