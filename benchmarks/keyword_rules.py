"""Our searches beside the `gepa` package on real rows, with the `offline` task model and one mechanical proposer.

python benchmarks/keyword_rules.py BANKING77 CLINC150 [--tuning] [--seeds N] [--search JSON]...

These are whole runs of `evolve` and `gepa.optimize`. One object answers both, and counts their tokens.
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, stdev
from typing import Any

import curves
import intents
import proposer
from intents import Published, Table
from skill_searches import Curve, Silent, at

import hyperagents
from hyperagents.api.base import Json
from hyperagents.gateway.providers.offline import answer
from support.provider import is_probe, replying, serving

TOKENS, SEEDS, LABELS = 500_000, 20, 10
MARKS = range(0, TOKENS + 1, TOKENS // 20)
ROWS_PER_LABEL = {"train": 10, "validation": 10, "test": 30}
Choices = list[tuple[int, str]]
"""The prompt that a search would choose, whenever that changes, by the tokens spent."""


def table_for(source: Published, seed: int, *, is_tuning: bool) -> Table:
    """Every second intent, in the order of the alphabet, is kept for tuning."""
    labels = sorted({label for _, label in source["train"]})[0 if is_tuning else 1 :: 2]
    return intents.draw(source, random.Random(seed).sample(labels, LABELS), ROWS_PER_LABEL, seed)


def seed_prompt(table: Table) -> str:
    """A language model would make some sense of the labels' names, so the seed has a rule for each word of just one."""
    words = {label: sorted(proposer.words_of(label.replace("_", " "))) for label in table.labels}
    counts = Counter(word for each in words.values() for word in each)
    return table.question + "\n".join(
        proposer.rule(word, label) for label, each in words.items() for word in each if counts[word] == 1
    )


def on_test(table: Table, prompt: str) -> float:
    return fmean(
        answer([{"role": "system", "content": prompt}, {"role": "user", "content": row["text"]}]) == row["label"]
        for row in table.split("test")
    )


class Models:
    """The task model and the proposer. Four characters count as a token."""

    def __init__(self, table: Table) -> None:
        self.tokens, self.validation = 0, {row["text"] for row in table.split("validation")}
        self.scored_at: dict[str, int] = {}
        """For each prompt, the tokens spent when it last answered a validation row."""

    def task(self, messages: Sequence[Json]) -> str:
        reply = self._counted(messages, answer(messages))
        if messages[-1]["content"] in self.validation:
            self.scored_at[messages[0]["content"]] = self.tokens
        return reply

    def editor(self, messages: Sequence[Json]) -> str:
        return self._counted(messages, proposer.reply_to(messages))

    def _counted(self, messages: Sequence[Json], reply: str) -> str:
        self.tokens += (sum(len(message["content"]) for message in messages) + len(reply)) // 4
        return reply

    def serve(self, request: Json) -> Json | None:
        if is_probe(request):
            return None
        before = self.tokens
        reply = (self.task if request["model"] == "task" else self.editor)(request["messages"])
        used = self.tokens - before
        usage = {"prompt_tokens": used - len(reply) // 4, "completion_tokens": len(reply) // 4, "total_tokens": used}
        return dict(replying("stop", reply), usage=usage)


def ours(search: Json, table: Table, models: Models) -> Choices:
    bests: list[tuple[int, int]] = []

    def note(event: Any) -> None:
        if event.kind == "best":
            bests.append((models.tokens, event.agent))

    with tempfile.TemporaryDirectory() as folder, serving() as provider:
        provider.fault_for = models.serve
        run = hyperagents.evolve(
            seed_prompt(table),
            table.split("train") + table.split("validation"),
            inputs=["text"],
            model={"name": "openai/task", "apiBase": provider.url, "maxOutputTokens": 20},
            meta_model={"name": "openai/editor", "apiBase": provider.url, "maxOutputTokens": 4096},
            generations=1000,
            budget={"tokens": TOKENS, "verdictShare": 0},
            options={"showLabels": False},
            spec={"randomSeed": table.seed, "search": search, "verdict": {"controls": []}},
            out=f"{folder}/run",
            on_event=note,
            progress=False,
        )
        files = {agent: run.save(f"{folder}/{agent}", agent) for agent in {agent for _, agent in bests}}
        return [(tokens, (files[agent] / "prompt.md").read_text()) for tokens, agent in bests]


def gepas(minibatch: int | None, table: Table, models: Models) -> Choices:
    """With its own adapter and request, and its cache of evaluations switched on."""
    import gepa
    from gepa.adapters.default_adapter.default_adapter import DefaultAdapter, EvaluationResult

    def rows(split: str) -> Any:
        return [{"input": row["text"], "answer": row["label"], "additional_context": {}} for row in table.split(split)]

    def grade(row: Any, reply: str) -> Any:
        return EvaluationResult(float(reply == row["answer"]), f"The label is {row['answer']}")

    result = gepa.optimize(
        {"prompt": seed_prompt(table)},
        rows("train"),
        rows("validation"),
        DefaultAdapter(models.task, grade),
        reflection_lm=lambda request: models.editor([{"role": "user", "content": request}]),
        reflection_minibatch_size=minibatch,
        stop_callbacks=lambda _: models.tokens >= TOKENS,
        logger=Silent(),
        cache_evaluation=True,
        seed=table.seed,
    )
    scores = result.val_aggregate_scores
    bests = [each["prompt"] for n, each in enumerate(result.candidates) if n and scores[n] > max(scores[:n])]
    return [(models.scored_at[prompt], prompt) for prompt in bests]


Search = Callable[[Table, Models], Choices]
SEARCHES: dict[str, Search] = {
    "GEPA": partial(gepas, None),
    "GEPA, minibatch of 20": partial(gepas, 20),
    "Preset prompt": partial(ours, {}),
    "Chain, screening on 3": partial(ours, {"parentSelection": {"type": "Chain"}, "screening": {"tasks": 3}}),
}


def curve_of(search: Search, table: Table) -> Curve:
    """The test score of the prompt that the search would choose, by the tokens spent."""
    chosen = [(0, seed_prompt(table)), *search(table, Models(table))]
    return [(tokens, on_test(table, prompt)) for tokens, prompt in chosen]


def report(title: str, found: dict[str, list[Curve]]) -> None:
    shown = MARKS[:: len(MARKS) // 4]
    print(f"\n| {title} | {' | '.join(f'{mark:,}' for mark in shown)} |\n" + "| --- " * (1 + len(shown)) + "|")
    for name, each in found.items():
        print(f"| {name} | {' | '.join(f'{fmean(at(curve, mark) for curve in each):.3f}' for mark in shown)} |")
    rivals = [name for name in found if name.startswith("GEPA")]
    for name in (name for name in found if name not in rivals):
        for rival in rivals:
            print(f"{name} against {rival}: {lead(found[name], found[rival])}", flush=True)


def lead(own: list[Curve], theirs: list[Curve]) -> str:
    def gaps(own_tokens: int, their_tokens: int) -> list[float]:
        return [at(one, own_tokens) - at(other, their_tokens) for one, other in zip(own, theirs, strict=True)]

    def with_margin(each: list[float]) -> str:
        return f"{fmean(each):+.3f} ± {1.96 * stdev(each) / len(each) ** 0.5:.3f}"

    worst = min(MARKS[1:], key=lambda mark: fmean(gaps(mark, mark)))
    caught_up = next((f"at {mark:,} tokens" for mark in MARKS if fmean(gaps(mark, TOKENS)) >= 0), "never")
    return (
        f"it reaches its final score {caught_up}. With 95% margins, it leads by {with_margin(gaps(TOKENS, TOKENS))} at "
        f"the end, by {with_margin(gaps(TOKENS // 2, TOKENS))} with half of the tokens, and least at {worst:,}, by "
        f"{with_margin(gaps(worst, worst))}"
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("checkouts", nargs=2)
    parser.add_argument("--tuning", action="store_true", help="use the intents that are kept for tuning")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    parser.add_argument("--search", type=json.loads, action="append", default=[], help="changes to the preset, as JSON")
    given = parser.parse_args()
    searches = SEARCHES | {json.dumps(search): partial(ours, search) for search in given.search}
    for title, source in intents.published(*given.checkouts).items():
        tables = [table_for(source, seed, is_tuning=given.tuning) for seed in range(given.seeds)]
        report(title, found := {name: [curve_of(each, table) for table in tables] for name, each in searches.items()})
        curves.keep({f"Keyword rules, {title}": found}, MARKS)


if __name__ == "__main__":
    main()
