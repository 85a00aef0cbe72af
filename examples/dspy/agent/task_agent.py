"""Rates a bug report."""

from pathlib import Path

import dspy


class TaskAgent:
    def __init__(self, model, chat_history_file):
        dspy.configure(lm=dspy.LM("openai/gpt-6-luna"))
        instructions = Path(__file__).with_name("prompt.md").read_text()
        self.rate = dspy.ChainOfThought(dspy.Signature("report -> severity", instructions))

    def forward(self, inputs):
        return self.rate(report=inputs["report"]).severity, []
