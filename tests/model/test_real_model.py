"""An agent evolves on real Banking77 rows with a real model. Nothing here depends on how well the model does."""

import csv
import io
import json
import os
import random
from pathlib import Path

import pytest

from support.command import Objects
from support.manifests import OFFLINE, documents

INTENTS = ["card_arrival", "change_pin", "exchange_rate", "lost_or_stolen_card", "top_up_failed", "request_refund"]
ROWS_PER_INTENT = {"train": 3, "validation": 3, "test": 5}
AGENT = Path(__file__).with_name("agent")
BANKING77 = os.environ.get("BANKING77")
pytestmark = [
    pytest.mark.skipif(not BANKING77, reason="set BANKING77 to a checkout of PolyAI-LDN/task-specific-datasets"),
    pytest.mark.timeout(3600),
]


def shuffled_texts(file_name, intent):
    with Path(BANKING77, "banking_data", file_name).open(encoding="utf-8", newline="") as file:
        texts = [row["text"].strip() for row in csv.DictReader(file) if row["category"] == intent]
    random.Random(0).shuffle(texts)
    return texts


def banking_table():
    """Train and validation are drawn from the published train file, and test from the published test file."""
    rows = []
    for intent in INTENTS:
        for_search, held_out = shuffled_texts("train.csv", intent), shuffled_texts("test.csv", intent)
        for split, texts in (("train", for_search), ("validation", for_search), ("test", held_out)):
            rows += [(texts.pop(), intent, split) for _ in range(ROWS_PER_INTENT[split])]
    table = io.StringIO()
    csv.writer(table).writerows([("text", "label", "split"), *rows])
    return table.getvalue()


@pytest.mark.usefixtures("sandboxed")
def test_a_run_succeeds_and_counts_tokens_as_the_server_does(workplace, meter):
    model = {
        "name": "openai/SmolLM2-360M-Instruct",
        "apiBase": meter.api_base,
        "maxConcurrent": 1,
        "maxOutputTokens": 16,
        "parameters": {"temperature": 0},
    }
    run = documents(
        agent={file.name: file.read_text() for file in AGENT.iterdir() if file.is_file()},
        table=banking_table(),
        domain={"name": "banking"},
        generations=2,
        models={"meta": OFFLINE, "task": model},
        budget={"tokens": 1_000_000},
        verdict={"controls": [{"type": "FewShot"}]},
        search={"parentSelection": {"type": "Latest"}},
    )
    workplace.run(run)
    objects = Objects(json.loads(workplace.command("get", "out", "-o", "json")))

    print(f"\n{workplace.output}")
    print(f"Validation scores: {objects.scores}")
    print(f"Verdict: {objects.status['verdict']}")
    print(f"The server counted {meter.total_tokens:,} tokens in {len(meter.calls)} calls.")
    assert (objects.status["phase"], len(objects.generations)) == ("Succeeded", 3)
    assert len(meter.calls) >= len(INTENTS) * sum(ROWS_PER_INTENT.values()), "the seed alone meets every row"
    assert objects.status["spend"]["tokens"] == meter.total_tokens
    few_shot = objects.status["verdict"]["controls"][-1]
    print(f"Against FewShot: {few_shot}")
    assert (few_shot["name"], few_shot["cost"]["tokens"] > 0) == ("FewShot", True)
    preflight, *for_trials = (call.usage["total_tokens"] for call in meter.calls)
    in_trials = [trial["tokens"] for trial in workplace.trials()]
    print(f"{len(in_trials)} trials have {sum(in_trials):,} tokens, and the preflight took {preflight}.")
    assert sorted(in_trials) == sorted(for_trials)
