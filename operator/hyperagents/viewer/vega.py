"""What vl-convert gives: Vega as a script for the page, and plots as files."""

import contextlib
import json
import os
import re
import tempfile
from functools import cache
from pathlib import Path

import vl_convert

from hyperagents.api.base import Json
from hyperagents.viewer.plots import Plot

# The colours that charts may name, in light and in dark.
PALETTE = {
    "paper": ("#ffffff", "#181c23"),
    "ink": ("#1b2230", "#e7eaf0"),
    "muted": ("#5b6575", "#9ba5b4"),
    "faint": ("#aab2bf", "#596373"),
    "grid": ("#e6e9ee", "#2a303b"),
    "best": ("#1f62d0", "#6ea8fe"),
    "mean": ("#0f8a7d", "#3fc7b7"),
    "lineage": ("#cf5a0a", "#ff9f52"),
}
FILE_WIDTH, TREE_FILE_WIDTH = 520, 1000
MOST_PIXELS = 40_000_000


@cache
def script() -> str:
    """Vega, Vega-Lite and vega-embed. Bundling them takes seconds, so the result is kept in the user's cache."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "hyperagents")
    file = folder / f"vega-{vl_convert.__version__}.js"  # type: ignore[attr-defined]
    with contextlib.suppress(OSError):
        return file.read_text(encoding="utf-8")
    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with contextlib.suppress(OSError):  # without a cache the next page only takes longer
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=folder, delete=False) as partial:
            partial.write(bundle)
        os.replace(partial.name, file)
    return bundle


def as_svg(plot: Plot, notice: str) -> bytes:
    return vl_convert.vegalite_to_svg(_standalone(plot, notice), allowed_base_urls=[]).encode()


def as_png(plot: Plot, notice: str) -> bytes:
    """At twice the size, for print."""
    spec = _standalone(plot, notice)
    scale = min(2, (MOST_PIXELS / (spec["width"] * spec["height"])) ** 0.5)
    return vl_convert.vegalite_to_png(spec, scale=scale, allowed_base_urls=[])


def _standalone(plot: Plot, notice: str) -> Json:
    """Adds colours and a title, since a file has no page around it to supply them."""
    light = re.sub(r"var\(--(\w+)\)", lambda found: PALETTE[found[1]][0], json.dumps(plot.chart))
    return dict(json.loads(light)) | {
        "datasets": plot.rows,
        "title": {"text": plot.title, "subtitle": [line for line in (plot.note, notice) if line]},
        "width": max(TREE_FILE_WIDTH, plot.least_width) if plot.least_width else FILE_WIDTH,
        "height": plot.height,
        "background": PALETTE["paper"][0],
        "padding": 16,
    }
