"""Decides what a customer who complains gets."""

from pathlib import Path

from agents import Agent, Runner, function_tool

ORDERS = {
    "A1": "a kettle, delivered 3 days ago, in stock",
    "A2": "a lamp, delivered 10 days ago, sold out",
    "A3": "a chair, delivered 200 days ago, in stock",
}


@function_tool
def look_up_order(number: str) -> str:
    """Says what was ordered, when it came, and whether there is more of it."""
    return ORDERS.get(number, "There is no such order.")


class TaskAgent:
    def __init__(self, model, chat_history_file):
        instructions = Path(__file__).with_name("prompt.md").read_text()
        self.agent = Agent(name="Complaints", instructions=instructions, tools=[look_up_order])

    def forward(self, inputs):
        return Runner.run_sync(self.agent, inputs["complaint"]).final_output, []
