"""Our preset `examples` beside the `gepa` package, on a small real model and two real tables.

python benchmarks/real_model.py BANKING77 CLINC150

Both get the same rows, prompt, proposer, metric and server, which counts the tokens.
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import curves
import intents
from skill_searches import Curve, Silent

import hyperagents
from hyperagents.agents.chat import without_reasoning
from hyperagents.agents.prompt import Prompt
from hyperagents.api.base import Json
from hyperagents.verdict.interval import Paired, interval
from hyperagents.worker.edit.examples import with_some_of
from support.small_model import DIRECT, metered

TOKENS, SEEDS, OUTPUT_TOKENS = 80_000, 3, 12
MARKS = (0, TOKENS // 2, TOKENS)
"""The agent that a search would choose here is scored on test. That is slow, so they are few."""
ROWS_PER_LABEL = {"train": 5, "validation": 5, "test": 10}
LABELS = {
    "Banking77": [
        "card_arrival",
        "change_pin",
        "exchange_rate",
        "lost_or_stolen_card",
        "top_up_failed",
        "request_refund",
    ],
    "CLINC150": ["pto_request", "pto_balance", "pay_bill", "bill_due", "flight_status", "book_flight"],
}
MODEL = "SmolLM2-360M-Instruct"
Choices = list[tuple[int, list[Json]]]
"""The examples that a search would choose, whenever that changes, by the tokens spent."""


def metric(row: Json, answer: str) -> float:
    return float(str(answer).strip().lower() == row["label"])


@dataclass(frozen=True)
class Table(intents.Table):
    meter: Any

    def score(self, examples: list[Json], row: Json) -> float:
        """With the request that the seed agent makes."""
        body = {
            "model": MODEL,
            "messages": Prompt(self.question, examples).messages({"text": row["text"]}),
            "temperature": 0,
            "max_tokens": OUTPUT_TOKENS,
        }
        with DIRECT.open(f"{self.meter.api_base}/chat/completions", json.dumps(body).encode()) as reply:
            return metric(row, without_reasoning(json.load(reply)["choices"][0]["message"]["content"]))


def ours(table: Table, out: Path) -> Choices:
    before, bests = table.meter.total_tokens, list[tuple[int, int]]()

    def note(event: Any) -> None:
        if event.kind == "best":
            bests.append((table.meter.total_tokens - before, event.agent))

    model = {"name": f"openai/{MODEL}", "apiBase": table.meter.api_base, "maxOutputTokens": OUTPUT_TOKENS}
    run = hyperagents.evolve(
        table.question,
        table.split("train") + table.split("validation"),
        label="label",
        inputs=["text"],
        metric=metric,
        model=model | {"maxConcurrent": 1, "parameters": {"temperature": 0}},
        meta_model="offline",
        preset="examples",
        generations=1000,
        budget={"tokens": TOKENS, "verdictShare": 0},
        options={"showLabels": False},
        # Once no example is left to add, children cost no tokens, so the budget would never end the search.
        spec={"randomSeed": table.seed, "search": {"patience": 50}, "verdict": {"controls": []}},
        out=out,
        on_event=note,
        progress=False,
    )
    files = {agent: run.save(out.with_name(f"{out.name}-{agent}"), agent) for agent in {agent for _, agent in bests}}
    return [(0, []), *((spent, json.loads((files[agent] / "examples.json").read_text())) for spent, agent in bests)]


class GepaAdapter:
    def __init__(self, table: Table) -> None:
        self.table, self.before, self.scored_at = table, table.meter.total_tokens, dict[str, int]()

    @property
    def tokens(self) -> int:
        return int(self.table.meter.total_tokens - self.before)

    def evaluate(self, batch: list[Json], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        from gepa import EvaluationBatch

        scores = [self.table.score(json.loads(candidate["examples"]), row) for row in batch]
        if batch[0]["split"] == "validation":
            self.scored_at.setdefault(candidate["examples"], self.tokens)
        return EvaluationBatch(scores, scores, batch if capture_traces else None)

    def make_reflective_dataset(self, candidate: dict[str, str], results: Any, components: list[str]) -> Any:
        failed = [row for row, score in zip(results.trajectories, results.scores, strict=True) if not score]
        return {"examples": [{"inputs": {"text": row["text"]}, "answer": row["label"]} for row in failed]}

    def propose_new_texts(self, candidate: dict[str, str], records: Any, components: list[str]) -> dict[str, str]:
        return {"examples": json.dumps(with_some_of(records["examples"], json.loads(candidate["examples"])))}


def gepas(table: Table, _: Path) -> Choices:
    import gepa

    adapter = GepaAdapter(table)
    result = gepa.optimize(
        {"examples": "[]"},
        table.split("train"),
        table.split("validation"),
        adapter,
        stop_callbacks=lambda _: adapter.tokens >= TOKENS,
        logger=Silent(),
        cache_evaluation=True,
        seed=table.seed,
    )
    choices, best = [(0, list[Json]())], result.val_aggregate_scores[0]
    for candidate, score in zip(result.candidates, result.val_aggregate_scores, strict=True):
        if score > best:
            best, text = score, candidate["examples"]
            choices.append((adapter.scored_at[text], json.loads(text)))
    return choices


def on_test(table: Table, choices: Choices, mark: int) -> list[float]:
    examples = next(examples for spent, examples in reversed(choices) if spent <= mark)
    return [table.score(examples, row) for row in table.split("test")]


def compare(title: str, tables: list[Table], folder: Path) -> None:
    searches = {"Preset examples": ours, "GEPA": gepas}
    found: dict[str, list[Curve]] = {name: [] for name in searches}
    last: dict[str, dict[str, list[float]]] = {name: {} for name in searches}
    for table in tables:
        for name, search in searches.items():
            choices = search(table, folder / f"{title}-{table.seed}")
            scores = [on_test(table, choices, mark) for mark in MARKS]
            found[name].append(list(zip(MARKS, map(fmean, scores), strict=True)))
            for row, score in zip(table.split("test"), scores[-1], strict=True):
                last[name].setdefault(row["text"], []).append(score)
            print(f"{title}, seed {table.seed}, {name}: " + ", ".join(f"{s:.3f} at {n:,}" for n, s in found[name][-1]))
    own, theirs = ([fmean(tries) for tries in last[name].values()] for name in searches)
    low, high = interval([Paired(theirs, own)])
    print(
        f"{title}, on {len(own)} distinct test rows: {fmean(own):.3f} against GEPA's {fmean(theirs):.3f}, "
        f"a gap of {low:+.3f} to {high:+.3f} at 95%"
    )
    curves.keep({f"Real model, {title}": found}, MARKS)


def main(banking77: str, clinc150: str) -> None:
    with tempfile.TemporaryDirectory() as folder, metered(Path(folder), remembers=True) as meter:
        for title, source in intents.published(banking77, clinc150).items():
            drawn = (intents.draw(source, LABELS[title], ROWS_PER_LABEL, seed) for seed in range(SEEDS))
            compare(title, [Table(each.labels, each.rows, each.seed, meter) for each in drawn], Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
