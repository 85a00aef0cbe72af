"""Makes the next agent by editing this repository."""

import base64
import json
import os
from pathlib import Path

from agentkit.llm import Message
from agentkit.loop import run_with_tools

INSTRUCTION = """\
Improve the agent in this repository, so that it and its descendants score higher.

Repository: {repo_path}
Results: {eval_path}
Iterations left after this one: {iterations_left}

The briefing below shows why tasks failed and what was tried before. Make a change that should help on tasks that you
have not seen, and check that the code still imports. When you are done, reply without a tool call.

{situation}"""


def images_of_failures(results: Path) -> list[Message]:
    """The run lists some only if tasks have images and this model sees them."""
    listing = results / "images.json"
    captions = json.loads(listing.read_text(encoding="utf-8")) if listing.exists() else {}
    parts: list[Message] = []
    for path, caption in captions.items():
        url = f"data:image/{Path(path).suffix[1:]};base64,{base64.b64encode((results / path).read_bytes()).decode()}"
        parts += [{"type": "text", "text": caption}, {"type": "image_url", "image_url": {"url": url}}]
    return parts


class MetaAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        self.model = model

    def forward(self, repo_path: str, eval_path: str, iterations_left: int) -> None:
        situation = Path(eval_path, "README.md").read_text(encoding="utf-8")
        instruction = INSTRUCTION.format(
            repo_path=repo_path, eval_path=eval_path, iterations_left=iterations_left, situation=situation
        )
        os.chdir(repo_path)
        run_with_tools(self.model, instruction, images=images_of_failures(Path(eval_path)))
