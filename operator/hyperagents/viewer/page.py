"""The report: one HTML file that holds all that it shows, and may load nothing."""

import base64
import gzip
import hashlib
import json
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from hyperagents.api.spec import RunSpec
from hyperagents.client import cost as costs
from hyperagents.client import course, family, wording
from hyperagents.client.details import load_details
from hyperagents.client.run import Run
from hyperagents.client.splits import split_rows
from hyperagents.viewer.drawing import PALETTE, as_page_svg
from hyperagents.viewer.plots import all_plots

SIGNATURE = b'<meta name="generator" content="hyperagents report">'


def may_replace(file: Path) -> bool:
    """Whether it is empty or an earlier report, so that nothing of the user's is lost."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(500)
    return not start or SIGNATURE in start


def notice(spec: RunSpec) -> str:
    """What the page and each plot's file must say of the models."""
    return wording.OFFLINE_NOTICE.replace("`", "") if wording.uses_offline(spec) else ""


def render_page(run: Run) -> str:
    objects, now = run.objects, datetime.now(UTC)
    cost, plots, script = run.read(costs.load_cost), all_plots(run), _asset("report.js")
    details = json.dumps(run.read(load_details), ensure_ascii=False, separators=(",", ":"))
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, finalize=_as_text)
    environment.filters |= {"dollars": wording.dollars, "money": wording.money, "duration": wording.duration}
    environment.filters["gist"] = wording.gist
    return environment.from_string(_asset("report.html")).render(
        signature=Markup(SIGNATURE.decode()),
        style=Markup(_colours() + _asset("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Base64 has no character that HTML gives a meaning to, whatever the agents wrote.
        details=base64.b64encode(gzip.compress(details.encode(), 6, mtime=0)).decode(),
        plots=plots,
        svg={name: Markup(as_page_svg(plot)) for name, plot in plots.items()},
        run=run,
        spec=run.spec,
        is_frugal=course.ranks_on_some_tasks(objects),
        status=run.status,
        agents=objects.generations,
        best=objects.best,
        lineage=family.best_lineage(objects),
        splits=split_rows(objects),
        cost=cost,
        spent={"Model": costs.by_model(cost, objects), "Purpose": costs.by_purpose(cost)},
        cost_in_words=costs.in_words(cost, objects),
        notice=notice(run.spec),
        taken=course.time_taken(objects, now) if run.status.phase == "Succeeded" else None,
        now=now,
    )


def _as_text(value: object) -> object:
    return wording.visible(value) if type(value) is str else value


def _asset(name: str) -> str:
    return files("hyperagents.viewer").joinpath("assets", name).read_text(encoding="utf-8")


def _colours() -> str:
    colours = (f"--{name}: light-dark({light}, {dark});" for name, (light, dark) in PALETTE.items())
    return f":root {{ {' '.join(colours)} }}\n"
