"""Renders the page. It is the same whether served or saved, and may load only the server's documents."""

import base64
import gzip
import hashlib
import json
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

from hyperagents.api.base import Json
from hyperagents.client.cost import load_cost
from hyperagents.client.line import load_line
from hyperagents.client.run import Run
from hyperagents.viewer import vega
from hyperagents.viewer.data.documents import select_documents
from hyperagents.viewer.state import run_state, templates

SIGNATURE = b'<meta name="generator" content="hyperagents report">'
# They share one scope, in this order.
SCRIPTS = ("elements", "source", "plots", "diff", "grid", "panels", "routes", "steering", "main")


def may_replace(file: Path) -> bool:
    """Whether it is empty or an earlier report, so that nothing of the user's is lost."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(500)
    return not start or SIGNATURE in start


def render_page(run: Run, *, with_test: bool = False) -> str:
    """A saved page. Count a look at the test split before asking for its tasks."""
    line = run.read(load_line) if run.spec.continues else []
    state = run_state(run, run.read(load_cost), run.has_engine(), line) | {"showsTest": with_test}
    return _render("run.html", state, run.read(select_documents, with_test), name=run.name, is_live=False)


def live_run_page(name: str, state: Json, *, has_siblings: bool) -> str:
    return _render("run.html", state, {}, name=name, is_live=True, has_siblings=has_siblings)


def live_runs_page(state: Json) -> str:
    return _render("runs.html", state, {}, is_live=True)


@cache
def gate_page() -> str:
    """The page for a visitor without the token."""
    script = "\n".join(_asset(f"{name}.js") for name in ("elements", "gate"))
    return templates().get_template("gate.html").render(script=Markup(script), hash=_hash(script))


def _hash(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _render(template: str, state: Json, documents: Json, **values: object) -> str:
    scripts = [vega.script(), "\n".join(_asset(f"{name}.js") for name in SCRIPTS)]
    colours = " ".join(f"--{name}: light-dark({light}, {dark});" for name, (light, dark) in vega.PALETTE.items())
    packed = json.dumps(documents | {"state": state | {"parts": {}}}, separators=(",", ":"))
    return (
        templates()
        .get_template(template)
        .render(
            signature=Markup(SIGNATURE.decode()),
            style=Markup(f":root {{ {colours} }}\n{_asset('page.css')}"),
            scripts=[Markup(script) for script in scripts],
            hashes=[_hash(script) for script in scripts],
            # Base64 has no character that HTML gives a meaning to, whatever the agents wrote.
            details=base64.b64encode(gzip.compress(packed.encode(), 6, mtime=0)).decode(),
            parts={name: Markup(html) for name, html in state["parts"].items()},
            state=state,
            now=datetime.now(UTC),
            **values,
        )
    )


def _asset(name: str) -> str:
    return files("hyperagents.viewer").joinpath("assets", name).read_text(encoding="utf-8")
