"""Keeps the benchmarks' curves of score against tokens in `runs/curves`, and draws all that are there as one plot."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev

import altair as alt
from skill_searches import Curve, at

from hyperagents.api.base import Json

FOLDER = Path(__file__).parents[1] / "runs/curves"
FEW_SEEDS = 10


def keep(panels: Mapping[str, Mapping[str, Sequence[Curve]]], marks: Sequence[int]) -> None:
    """Each panel has, for each search, a curve for each seed."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    for title, searches in panels.items():
        rows = [{"search": name} | _point(found, mark) for name, found in searches.items() for mark in marks]
        (FOLDER / f"{title}.json").write_text(json.dumps(rows))
    drawn = [_panel(path.stem, json.loads(path.read_text())) for path in sorted(FOLDER.glob("*.json"), reverse=True)]
    alt.concat(*drawn, columns=3).configure_legend(orient="bottom", title=None).save(FOLDER / "curves.png", ppi=110)
    print(f"The plot is {FOLDER / 'curves.png'}")


def _point(found: Sequence[Curve], tokens: int) -> Json:
    """The band is the mean's 95% interval, or with few seeds their whole range."""
    scores = [at(curve, tokens) for curve in found]
    mean, margin = fmean(scores), 1.96 * stdev(scores) / len(scores) ** 0.5
    low, high = (min(scores), max(scores)) if len(scores) < FEW_SEEDS else (mean - margin, mean + margin)
    return {"tokens": tokens, "score": mean, "low": low, "high": high}


def _panel(title: str, rows: list[Json]) -> alt.LayerChart:
    tokens = alt.X("tokens:Q", title="Tokens", axis=alt.Axis(format="~s", tickCount=4))
    chart = alt.Chart(alt.InlineData(rows), title=title, width=220, height=160).encode(tokens, color="search:N")
    scale = alt.Scale(domain=(0, 1))
    band = chart.mark_area(opacity=0.2).encode(alt.Y("low:Q", title="Score", scale=scale), y2="high:Q")
    return alt.LayerChart(layer=[band, chart.mark_line().encode(y="score:Q")])
