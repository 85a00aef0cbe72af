"""Approves or rejects an expense."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent


class Decision(BaseModel):
    reason: str
    outcome: Literal["approve", "reject", "escalate"]


agent = Agent("openai:gpt-6-luna", instructions=Path(__file__).with_name("prompt.md").read_text(), output_type=Decision)


@agent.tool_plain
def limit_for(category: Literal["meal", "hotel", "taxi"]) -> str:
    """The most that may be claimed."""
    return {"meal": "35 euros a head", "hotel": "160 euros a night", "taxi": "60 euros a ride"}[category]


class TaskAgent:
    def __init__(self, model, chat_history_file):
        pass

    def forward(self, inputs):
        return agent.run_sync(inputs["claim"]).output.outcome, []
