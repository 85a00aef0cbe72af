"""Solves one task with a shell and an editor, in the task's own container."""

import os
from pathlib import Path
from typing import Any

from agentkit.llm import Message
from agentkit.loop import run_with_tools

PROMPT = Path(__file__).absolute().with_name("prompt.md")
MOST_TURNS = 60


class TaskAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        self.model = model

    def forward(self, inputs: dict[str, Any]) -> tuple[Any, list[Message]]:
        """What counts is the files that it leaves. Its last words are kept too."""
        os.chdir(inputs.get("workdir", "."))
        task = "\n\n".join(f"## {name}\n\n{value}" for name, value in inputs.items() if name != "domain")
        messages = run_with_tools(self.model, f"{PROMPT.read_text(encoding='utf-8')}\n{task}", MOST_TURNS)
        return messages[-1].get("content") or "", messages
