"""A seeded simulation of our searches beside the real `gepa` package, with one proposer and one count of tokens.

python benchmarks/against_gepa.py [SEEDS [FIRST_SEED]]
"""

import sys
from collections.abc import Callable
from statistics import fmean, stdev

import curves
from skill_searches import Curve, Ours, at, gepas_curve
from skills import EDIT_TOKENS, LANDSCAPES, World

from hyperagents.api.base import Json
from hyperagents.api.search import Search
from hyperagents.search.presets import PRESETS

MILLION = 10**6
Finder = Callable[[World, int, int], Curve]
Budgeted = tuple[str, float]
"""A search's name, and millions of tokens."""


def ours(settings: Json) -> Finder:
    return lambda world, seed, tokens: Ours(world, Search.model_validate(settings), seed).curve(tokens)


SCREENED: Json = {"screening": {}}
CHAIN: Json = {"parentSelection": {"type": "Chain"}, "screening": {"tasks": 3, "failures": 0}}
SEARCHES: dict[str, Finder] = {
    "GEPA": gepas_curve,
    "Paper": ours({}),
    "Preset prompt": ours(PRESETS["prompt"]),
    "Chain": ours(CHAIN),
    "Preset code": ours(PRESETS["code"]),
    "Preset code, screening": ours(PRESETS["code"] | SCREENED),
}
PLOTTED, PLOTTED_TOKENS = ("GEPA", "Preset prompt", "Chain"), range(0, 3 * MILLION + 1, MILLION // 10)
# By an edit's tokens: each row's search, and what it is set against. The paper's 100 cheap children cost 20 million.
TABLES: dict[int, list[tuple[Budgeted, Budgeted | None]]] = {
    EDIT_TOKENS: [
        (("GEPA", 3), None),
        (("Chain", 1.5), ("GEPA", 3)),
        *(((name, 3), ("GEPA", 3)) for name in SEARCHES if name != "GEPA"),
        (("Paper", 20), None),
        (("Chain", 5), ("Paper", 20)),
    ],
    330_000: [
        (("GEPA", 15), None),
        (("Preset code", 7.5), ("GEPA", 15)),
        (("Preset code", 15), ("GEPA", 15)),
        (("Preset code, screening", 15), ("Preset code", 15)),
        (("Paper", 50), None),
        (("Preset code", 12.5), ("Paper", 50)),
    ],
}


def main(count: int = 100, first: int = 0) -> None:
    seeds = range(first, first + count)
    print(f"A simulation, over {count} seeds. True quality of the chosen agent, and a gap with its 95% margin.")
    for edit_tokens, rows in TABLES.items():
        budgets = {name: int(MILLION * millions) for (name, millions), _ in sorted(rows, key=lambda row: row[0])}
        found = {
            place: {
                name: [SEARCHES[name](World(landscape, seed, edit_tokens), seed, tokens) for seed in seeds]
                for name, tokens in budgets.items()
            }
            for place, landscape in LANDSCAPES.items()
        }
        print(f"\nAt {edit_tokens:,} tokens an edit:\n")
        print(f"| Search and tokens | Against | {' | '.join(found)} |\n" + "| --- " * (2 + len(found)) + "|")
        print(f"| The seed | | {' | '.join(_cell(each, ('GEPA', 0), None) for each in found.values())} |")
        for own, rival in rows:
            cells = " | ".join(_cell(each, own, rival) for each in found.values())
            print(f"| {_named(own)} | {_named(rival) if rival else ''} | {cells} |", flush=True)
        if edit_tokens == EDIT_TOKENS:
            panels = {f"Simulated, {place}": {name: each[name] for name in PLOTTED} for place, each in found.items()}
            curves.keep(panels, PLOTTED_TOKENS)


def _named(search: Budgeted) -> str:
    return f"{search[0]}, {search[1]:g}M"


def _cell(found: dict[str, list[Curve]], search: Budgeted, rival: Budgeted | None) -> str:
    own, theirs = ([at(curve, MILLION * size) for curve in found[name]] for name, size in (search, rival or search))
    if not rival:
        return f"{fmean(own):.3f}"
    gaps = [mine - other for mine, other in zip(own, theirs, strict=True)]
    return f"{fmean(own):.3f} ({fmean(gaps):+.3f} ± {1.96 * stdev(gaps) / len(gaps) ** 0.5:.3f})"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
