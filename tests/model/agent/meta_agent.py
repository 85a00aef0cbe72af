"""Adds one misclassified train row of each label to the examples. It calls no model: one this small finds no gain."""

import csv
import json
from pathlib import Path


class MetaAgent:
    def __init__(self, model, chat_history_file):
        pass

    def forward(self, repo_path, eval_path, iterations_left):
        parent = json.loads(Path(eval_path, "index.json").read_text())["parent_folder"]
        with Path(eval_path, parent, "banking_eval", "predictions.csv").open(newline="") as file:
            mistakes = [row for row in csv.DictReader(file) if float(row["score"]) < 1]
        examples_file = Path(repo_path, "examples.json")
        examples = json.loads(examples_file.read_text())
        text_by_label = {row["label"]: row["text"] for row in mistakes if [row["text"], row["label"]] not in examples}
        examples += [[text, label] for label, text in text_by_label.items()]
        examples_file.write_text(json.dumps(examples, indent=1) + "\n")
