"""Solves a stated problem by editing a repository. Under the DGM baseline it makes the next agent."""

import os

from agentkit.loop import run_with_tools

INSTRUCTION = """\
Solve the problem below by editing the repository. Check that the code still imports. Reply without a tool call when
you are done.

Repository: {repo_path}

{problem_statement}"""


class CodingAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        self.model = model

    def forward(self, repo_path: str, problem_statement: str) -> None:
        os.chdir(repo_path)
        run_with_tools(self.model, INSTRUCTION.format(repo_path=repo_path, problem_statement=problem_statement))
