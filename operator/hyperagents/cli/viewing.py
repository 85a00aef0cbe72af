"""`tree`, `diff`, `cost` and `report`."""

import asyncio
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal

from hyperagents.api.base import BadInput
from hyperagents.cli.reading import opened, show
from hyperagents.report import cost as costs
from hyperagents.report import diff as diffs
from hyperagents.report import family, page
from hyperagents.report.drawing import as_png, as_svg_file
from hyperagents.report.locate import locate
from hyperagents.report.plots import all_plots
from hyperagents.report.terminal import plain, visible


def tree(console: Console, run: str, namespace: str | None) -> None:
    console.print(family.as_text(asyncio.run(locate(run, namespace).objects())))


def diff(console: Console, run: str, namespace: str | None, first: str, second: str | None) -> None:
    with opened(run, namespace) as (objects, bucket):
        before, after = diffs.pair(objects, first, second)
        changes = asyncio.run(diffs.between(objects, bucket, before, after))
    if not changes:
        print(f"Agents {before} and {after} have the same files.", file=sys.stderr)
    elif console.is_terminal:
        console.print(plain(f"From agent {before} to agent {after}", "dim"))
        console.print(diffs.coloured(changes), soft_wrap=True, end="")
    else:
        sys.stdout.write(visible(changes))  # a pipe often ends at a terminal too; Rich would turn tabs into spaces


def cost(console: Console, run: str, namespace: str | None, output: str, *, every_agent: bool) -> None:
    with opened(run, namespace) as (objects, bucket):
        found = asyncio.run(costs.load_cost(objects, bucket))
    show(console, output, found.wire(), costs.as_tables(found, objects, every_agent=every_agent))


def report(
    console: Console, run: str, namespace: str | None, out: Path | None, plots: Path | None, format: str | None
) -> None:
    if format and not plots:
        raise BadInput("--format is for the plots' files; add --plots DIR")
    with opened(run, namespace) as (objects, bucket):
        out = out or Path(f"{objects.run.name}.html")
        with _writing("--out", out):
            if out.exists() and not page.may_replace(out):
                raise BadInput(f"--out: {out} exists and is not an earlier report; name a new file")
        html = asyncio.run(page.render_page(objects, bucket)).encode()
    with _writing("--out", out):
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(html)
    console.print(plain(f"Wrote {out} ({decimal(len(html))})."), soft_wrap=True)
    if plots:
        drawings, note = all_plots(objects), page.notice(objects.run.spec)
        with _writing("--plots", plots):
            plots.mkdir(parents=True, exist_ok=True)
            for name, drawing in drawings.items():
                content = (as_png if format == "png" else as_svg_file)(drawing.titled(note))
                (plots / f"{objects.run.name}-{name}.{format or 'svg'}").write_bytes(content)
        console.print(plain(f"Wrote {len(drawings)} plots to {plots}."), soft_wrap=True)


@contextlib.contextmanager
def _writing(flag: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"{flag}: {path} cannot be written ({error.strerror}); name another") from None
