"""Each kind of chart as a Vega-Lite specification without its data.

Building one takes longer than filling it, so each is built once. Colours are the page's CSS variables. A row with an
`agent` opens that agent in the page, and its `tip` is what a pointer or a screen reader gets.
"""

from functools import cache
from typing import Any

import altair as alt

from hyperagents.api.base import Json

PAPER, INK, MUTED, FAINT, GRID = (f"var(--{name})" for name in ("paper", "ink", "muted", "faint", "grid"))
BEST, MEAN, LINEAGE = (f"var(--{name})" for name in ("best", "mean", "lineage"))
FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_LABELS = {"labelColor": MUTED, "titleColor": INK, "labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": 400}
CONFIG = {
    "font": FONT,
    "background": None,
    "padding": 2,
    "view": {"stroke": None},
    "axis": {**_LABELS, "gridColor": GRID, "domainColor": FAINT, "tickColor": FAINT, "labelSeparation": 8},
    "axisX": {"grid": False, "tickCount": 6},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 8, "tickCount": 5},
    "legend": {**_LABELS, "orient": "top", "title": None, "offset": 12, "symbolStrokeWidth": 2.5, "labelLimit": 300},
    "scale": {"invalid": {"fill": {"value": PAPER}}},  # an agent without a score
    "title": {"anchor": "start", "color": INK, "subtitleColor": MUTED, "fontSize": 16, "offset": 14},
    # Screen readers announce only the agents. The page has the other figures as tables.
    **{mark: {"aria": False} for mark in ("line", "rule", "text")},
}
COUNT, TOKENS, DOLLARS = "d", "~s", "$,~r"


def _rows(name: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(name))


def _finished(*layers: Any) -> Json:
    return dict(alt.layer(*layers).to_dict(validate=False)) | {"config": CONFIG}


def _axis(format: str) -> alt.Axis:
    least_step = 1e-6 if format == DOLLARS else 1
    return alt.Axis(labelExpr=f"datum.value ? format(datum.value, '{format}') : '0'", tickMinStep=least_step)


def _across(title: str, format: str) -> alt.X:
    return alt.X("x:Q", title=title, axis=_axis(format), scale=alt.Scale(nice=False, zero=True, padding=8))


def _up(field: str, title: str) -> alt.Y:
    return alt.Y(f"{field}:Q", title=title, scale=alt.Scale(zero=False))


def _keyed(colours: dict[str, str], symbol: str) -> alt.Color:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color("kind:N", scale=scale, legend=alt.Legend(symbolType=symbol))


def _agents(rows: str = "agents", **style: Any) -> Any:
    """A diamond is a child that changed its editor, and a pale mark has a score from only some of the tasks."""
    dots = _rows(rows).mark_point(filled=True, opacity=1, cursor="pointer", **style)
    dots = dots.encode(fillOpacity=_field_or("estimated", 0.45, 1))
    return dots.encode(tooltip="tip:N", description="tip:N", shape=alt.Shape("shape:N", scale=None))


def _field_or(field: str, then: Any, otherwise: Any) -> Any:
    return alt.when(f"datum.{field}").then(alt.value(then)).otherwise(alt.value(otherwise))


@cache
def progress(x_title: str, x_format: str, y_title: str) -> Json:
    x, y = _across(x_title, x_format), _up("score", y_title)
    colour = _keyed({"Best": BEST, "Mean": MEAN, "Best's lineage": LINEAGE}, "stroke")
    size = alt.Size("size:Q", scale=None)
    return _finished(
        _agents().encode(x, y, size, fill=alt.value(FAINT)),
        _rows("best").mark_line(interpolate="step-after").encode(x, y, colour),
        _rows("lines").mark_line(strokeWidth=1.5).encode(x, y, colour),
        _agents("ancestors", stroke=PAPER, strokeWidth=1).encode(x, y, size, fill=alt.value(LINEAGE)),
    )


@cache
def front(x_title: str, x_format: str, y_title: str) -> Json:
    x, y = _across(x_title, x_format), _up("score", y_title)
    colour = _keyed({"Seed": INK, "Best": LINEAGE, "Front": BEST, "Others": FAINT}, "circle")
    return _finished(
        _rows("front").mark_line(interpolate="step-after", stroke=BEST, strokeWidth=1.5).encode(x, y),
        _agents().encode(x, y, colour, alt.Size("size:Q", scale=None)),
    )


@cache
def tree(score_title: str) -> Json:
    x = alt.X("column:Q", axis=None, scale=alt.Scale(nice=False, zero=False, padding=22))
    y = alt.Y("row:Q", axis=None, scale=alt.Scale(nice=False, zero=False, padding=20, reverse=True))
    radius = "min(14, datum.rowHeight * 0.4, (width - 44) / datum.columns * 0.36)"
    # Lightness rises throughout this scheme, so the order survives colour blindness and grey print.
    legend = alt.Legend(title=score_title, gradientLength=140, gradientThickness=10, titleOrient="left", format=".2f")
    scored = alt.Fill("score:Q", scale=alt.Scale(scheme="viridis"), legend=legend)
    ring = _rows("best").mark_point(
        size=alt.expr(f"pow(2 * {radius} + 9, 2)"), stroke=LINEAGE, strokeWidth=3, opacity=1, aria=False
    )
    edges = _rows("edges").mark_rule().encode(x, y, x2="fromColumn", y2="fromRow")
    nodes = _agents(
        size=alt.expr(f"pow(2 * {radius}, 2) * (datum.shape == 'diamond' ? 1.5 : 1)"), invalid="show", strokeWidth=1
    )
    numbers = _rows("numbers").mark_text(fontSize=11, opacity=alt.expr(f"{radius} >= 9 ? 1 : 0"))
    return _finished(
        edges.encode(stroke=_field_or("lineage", LINEAGE, FAINT), strokeWidth=_field_or("lineage", 2.5, 1)),
        ring.encode(x, y, alt.Shape("shape:N", scale=None)),
        nodes.encode(
            x,
            y,
            fill=scored,
            stroke=alt.value(FAINT),
        ),
        numbers.encode(x, y, text="agent:N", color=alt.Color("ink:N", scale=None)),
    )


@cache
def splits(best: str) -> Json:
    x = alt.X("score:Q", title="Score", scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(grid=True))
    y = alt.Y("name:N", title=None, sort=None, axis=alt.Axis(labelLimit=170, labelPadding=12))
    colour = _keyed({"Seed": FAINT, best: BEST}, "circle")
    dots = _rows("scores").mark_point(filled=True, opacity=1, size=130)
    return _finished(
        _rows("scores").mark_line(stroke=FAINT).encode(x, y, detail=["name:N", "tasks:N"]),
        dots.encode(x, y, colour, tooltip="tip:N", description="tip:N"),
    )


@cache
def spend(x_title: str, y_title: str, y_format: str) -> Json:
    x = alt.X("x:Q", title=x_title, axis=_axis(COUNT), scale=alt.Scale(nice=False, zero=False))
    y = alt.Y("top:Q", title=y_title, axis=_axis(y_format))
    colour = _keyed({"Edit": BEST, "Scoring": FAINT}, "square")
    return _finished(_rows("bars").mark_rect(aria=False).encode(x, y, colour, x2="end", y2="bottom", tooltip="tip:N"))


@cache
def line() -> Json:
    """A row's `run` is its place in the line, its name and its day, since two runs may share both."""
    labels = alt.Axis(labelExpr="slice(split(datum.value, '|'), 1)", labelAngle=0, labelOverlap=True, labelLimit=140)
    x, y = alt.X("run:N", title=None, sort=None, axis=labels), _up("score", "Test score")
    scores = _rows("scores")
    dots = scores.mark_point(filled=True, opacity=1, size=130)
    return _finished(
        scores.mark_line(stroke=FAINT).encode(x, y, detail="run:N"),
        scores.transform_filter("datum.kind == 'Best'").mark_line(stroke=BEST, strokeDash=[3, 4]).encode(x, y),
        dots.encode(x, y, _keyed({"Seed": FAINT, "Best": BEST}, "circle"), tooltip="tip:N", description="tip:N"),
    )


@cache
def runs(x_title: str, x_format: str) -> Json:
    colour = alt.Color("run:N", sort=None, legend=alt.Legend(columns=2, labelLimit=140))
    lines = _rows("best").mark_line(interpolate="step-after")
    return _finished(lines.encode(_across(x_title, x_format), _up("score", "Best score in the search"), colour))
