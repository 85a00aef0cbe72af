"""Tables drawn from Banking77 and CLINC150, two public sets of requests that people labelled with their intents."""

import csv
import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hyperagents.api.base import Json

Published = Mapping[str, Sequence[Sequence[str]]]
"""The texts with their labels, under `train` and `test`."""


def published(banking77: str, clinc150: str) -> dict[str, Published]:
    def banking(split: str) -> list[list[str]]:
        with Path(banking77, f"banking_data/{split}.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file))[1:]

    clinc = json.loads(Path(clinc150, "data/data_full.json").read_text(encoding="utf-8"))
    return {"Banking77": {split: banking(split) for split in ("train", "test")}, "CLINC150": clinc}


@dataclass(frozen=True)
class Table:
    labels: Sequence[str]
    rows: Sequence[Json]
    seed: int

    @property
    def question(self) -> str:
        return f"Classify the text as one of: {', '.join(self.labels)}. Answer with the label alone.\n"

    def split(self, name: str) -> list[Json]:
        return [row for row in self.rows if row["split"] == name]


def draw(source: Published, labels: Sequence[str], rows_per_label: Mapping[str, int], seed: int) -> Table:
    """Train and validation come from the published train rows, and test from the published test rows."""
    chance, rows = random.Random(seed), []
    for label in labels:
        left = {name: [text.strip() for text, own in source[name] if own == label] for name in ("train", "test")}
        for split, count in rows_per_label.items():
            texts = left["test" if split == "test" else "train"]
            chance.shuffle(texts)
            rows += [{"text": texts.pop(), "label": label, "split": split} for _ in range(count)]
    chance.shuffle(rows)
    return Table(labels, rows, seed)
