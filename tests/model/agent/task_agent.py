"""Lists the labels, shows its examples as earlier turns, and asks the model once."""

import json
import os
import urllib.request
from pathlib import Path


class TaskAgent:
    def __init__(self, model, chat_history_file):
        self.model = model

    def forward(self, inputs):
        messages = [{"role": "system", "content": Path("prompt.md").read_text()}]
        for text, label in json.loads(Path("examples.json").read_text()):
            messages += [{"role": "user", "content": text}, {"role": "assistant", "content": label}]
        # The input goes last, since the server reuses a prompt's unchanged beginning.
        messages.append({"role": "user", "content": inputs["text"]})
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            json.dumps({"model": self.model, "messages": messages}).encode(),
            {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request) as response:
            return json.load(response)["choices"][0]["message"]["content"].strip(), messages
