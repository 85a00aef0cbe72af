"""The folder in which `evolve` and `continue` keep a run's manifest and files, inside the run's own folder."""

import re
from pathlib import Path

from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.client.run import load

FOLDER, MANIFEST = "project", "run.yaml"


def begun_spec(out: Path) -> RunSpec | None:
    """The spec of the run in this folder, if it has begun."""
    run = load(out) if (out / layout.RUN).exists() else None
    return run.spec if run and run.status.prepared else None


def name_for(out: Path) -> str:
    return re.sub(r"[^a-z0-9]+", "-", out.name.lower())[:50].strip("-") or "evolve"
