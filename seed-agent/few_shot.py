"""The verdict's FewShot control: one model call, after examples. No seed is given this file."""

import json
from pathlib import Path
from typing import Any

from agentkit.llm import Message, chat
from task_agent import find_response


class FewShotAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        self.model = model

    def forward(self, inputs: dict[str, Any]) -> tuple[Any, list[Message]]:
        examples = json.loads(Path(__file__).with_suffix(".json").read_text())
        messages = [*examples, {"role": "user", "content": json.dumps(inputs, ensure_ascii=False)}]
        reply, _ = chat(self.model, messages)
        return find_response(reply.get("content", "")), [*messages, reply]
