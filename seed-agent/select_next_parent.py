"""Chooses the agent that the next child is made from."""

import json
import random
from pathlib import Path
from typing import Any


def select_next_parent(archive: list[Any], output_dir: str, domains: list[str]) -> Any:
    """Returns the id of an agent that has a score. `random` is already seeded, and there is no model.

    index.json lists every agent's id, index, parent, outcome, score, children, and totals by domain and split.
    """
    agents = json.loads(Path(output_dir, "index.json").read_text(encoding="utf-8"))["agents"]
    return random.choice([agent["id"] for agent in agents if agent["score"] is not None])
