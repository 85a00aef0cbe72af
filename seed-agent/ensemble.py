"""Answers one task from the stored predictions of other agents."""

import csv
import json
from pathlib import Path
from typing import Any


def ensemble(domain: str, task: dict[str, Any], generate_output_dir: str, split: str = "train") -> str:
    """Repeats the answer of the member that is best on train.

    index.json lists the members with their train scores, the best first. Each has a table of its predictions for this
    split, without labels. While "val" or "test" is scored, its train table is there too, with labels.
    """
    folder, suffix = Path(generate_output_dir), "" if split == "train" else f"_{split}"
    for member in json.loads((folder / "index.json").read_text(encoding="utf-8"))["agents"]:
        table = folder / f"gen_{member['id']}" / f"{domain}_eval{suffix}" / "predictions.csv"
        with table.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                if row["question_id"] == task["question_id"]:
                    return row["prediction"]
    return ""
