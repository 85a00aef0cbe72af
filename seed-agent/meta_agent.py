"""Makes the next agent by editing this repository."""

import os
from pathlib import Path

from agentkit.loop import run_with_tools

INSTRUCTION = """\
Improve the agent in this repository, so that it and its descendants score higher.

Repository: {repo_path}
Results: {eval_path}
Iterations left after this one: {iterations_left}

The briefing below shows why tasks failed and what was tried before. Make a change that should help on tasks that you
have not seen, and check that the code still imports. When you are done, reply without a tool call.

{situation}"""


class MetaAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        self.model = model

    def forward(self, repo_path: str, eval_path: str, iterations_left: int) -> None:
        situation = Path(eval_path, "README.md").read_text(encoding="utf-8")
        instruction = INSTRUCTION.format(
            repo_path=repo_path, eval_path=eval_path, iterations_left=iterations_left, situation=situation
        )
        os.chdir(repo_path)
        run_with_tools(self.model, instruction)
