"""`hyperagents report`."""

import contextlib
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli.options import Namespace, RunArgument

app = typer.Typer()


class PlotFormat(StrEnum):
    SVG = "svg"
    PNG = "png"


@app.command()
def report(
    run: RunArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .html page or a .md summary. Default: <run's name>.html.")
    ] = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write each plot as a file here.")] = None,
    format: Annotated[PlotFormat | None, typer.Option(help="The format of those files. Default: svg.")] = None,
    test_tasks: Annotated[
        bool, typer.Option("--test-tasks", help="Include the test tasks. This counts as a look at the test split.")
    ] = False,
    namespace: Namespace = None,
) -> None:
    """Write a run's results as one HTML page that needs no network, or as the Markdown summary that `ship` writes."""
    from rich.filesize import decimal

    from hyperagents.api.base import BadInput
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.client.run import load

    if format and not plots:
        raise BadInput("--format is for the plots' files; add --plots DIR")
    console, loaded = open_console(), load(run, namespace)
    # Imported late, so that a mistyped run is refused at once.
    from hyperagents.client.line import load_line
    from hyperagents.client.ship import summary
    from hyperagents.viewer import page, vega
    from hyperagents.viewer.actions import count_look
    from hyperagents.viewer.plots import all_plots
    from hyperagents.viewer.state import notice

    out = out or Path(f"{loaded.name}.html")
    is_summary = out.suffix.lower() in (".md", ".markdown")
    if is_summary and test_tasks:
        raise BadInput("--test-tasks: a Markdown summary quotes no task; write an HTML page, or remove the flag")
    with _writing("--out", out):
        if out.exists() and not (summary if is_summary else page).may_replace(out):
            raise BadInput(f"--out: {out} exists and is not an earlier report; name a new file")
        if not is_summary and out.suffix.lower() not in (".html", ".htm"):
            raise BadInput(f"--out: a report is HTML or Markdown; name a file such as {out.stem}.html or {out.stem}.md")
        out.parent.mkdir(parents=True, exist_ok=True)
    if test_tasks:
        count_look(loaded)
        console.print("Counted a look at the test split.")
    text = loaded.read(summary.summary_of_run) if is_summary else page.render_page(loaded, with_test=test_tasks)
    with _writing("--out", out):
        size = out.write_bytes(text.encode())
    console.print(plain(f"Wrote {out} ({decimal(size)})."), soft_wrap=True)
    if plots:
        drawn, note = all_plots(loaded, loaded.read(load_line)), notice(loaded.spec)
        as_file = vega.as_png if format == PlotFormat.PNG else vega.as_svg
        with _writing("--plots", plots):
            plots.mkdir(parents=True, exist_ok=True)
            for name, plot in drawn.items():
                (plots / f"{loaded.name}-{name}.{format or PlotFormat.SVG}").write_bytes(as_file(plot, note))
        console.print(plain(f"Wrote {len(drawn)} plots to {plots}."), soft_wrap=True)


@contextlib.contextmanager
def _writing(flag: str, path: Path) -> Iterator[None]:
    from hyperagents.api.base import BadInput

    try:
        yield
    except OSError as error:
        raise BadInput(f"{flag}: {path} cannot be written ({error.strerror}); name another") from None
