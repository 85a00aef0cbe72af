"""Answers a customer's question from the help articles."""

import json
import os
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import anthropic

SEARCH = {
    "name": "search",
    "description": "Finds help articles by keywords.",
    "input_schema": {"type": "object", "properties": {"keywords": {"type": "string"}}, "required": ["keywords"]},
}


def search(keywords):
    with urlopen(f"{os.environ['SEARCH_URL']}/query?{urlencode({'q': keywords})}") as reply:
        return [Path(os.environ["ARTICLES"], name).read_text() for name in json.load(reply)]


class TaskAgent:
    def __init__(self, model, chat_history_file):
        self.client = anthropic.Anthropic()

    def forward(self, inputs):
        question = inputs["question"]
        plan = self.client.messages.create(
            model="claude-haiku-4-5",
            max_tokens=300,
            tools=[SEARCH],
            tool_choice={"type": "tool", "name": "search"},
            messages=[{"role": "user", "content": question}],
        )
        articles = [text for block in plan.content if block.type == "tool_use" for text in search(**block.input)]
        with self.client.messages.stream(
            model="claude-sonnet-5-5",
            max_tokens=2000,
            system=Path(__file__).with_name("prompt.md").read_text(),
            messages=[{"role": "user", "content": "\n\n".join([*articles, question])}],
        ) as stream:
            return stream.get_final_text(), []
