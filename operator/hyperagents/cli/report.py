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
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The page. Default: <run's name>.html.")] = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write each plot as a file here.")] = None,
    format: Annotated[PlotFormat | None, typer.Option(help="The format of those files. Default: svg.")] = None,
    namespace: Namespace = None,
) -> None:
    """Write a run's results as one HTML page that needs no network."""
    from rich.filesize import decimal

    from hyperagents.api.base import BadInput
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.client.run import load
    from hyperagents.viewer import page
    from hyperagents.viewer.drawing import as_png, as_svg_file
    from hyperagents.viewer.plots import all_plots

    if format and not plots:
        raise BadInput("--format is for the plots' files; add --plots DIR")
    console, loaded = open_console(), load(run, namespace)
    out = out or Path(f"{loaded.name}.html")
    with _writing("--out", out):
        if out.exists() and not page.may_replace(out):
            raise BadInput(f"--out: {out} exists and is not an earlier report; name a new file")
    html = page.render_page(loaded).encode()
    with _writing("--out", out):
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(html)
    console.print(plain(f"Wrote {out} ({decimal(len(html))})."), soft_wrap=True)
    if plots:
        drawings, note = all_plots(loaded), page.notice(loaded.spec)
        as_file = as_png if format == PlotFormat.PNG else as_svg_file
        with _writing("--plots", plots):
            plots.mkdir(parents=True, exist_ok=True)
            for name, drawing in drawings.items():
                (plots / f"{loaded.name}-{name}.{format or PlotFormat.SVG}").write_bytes(as_file(drawing.titled(note)))
        console.print(plain(f"Wrote {len(drawings)} plots to {plots}."), soft_wrap=True)


@contextlib.contextmanager
def _writing(flag: str, path: Path) -> Iterator[None]:
    from hyperagents.api.base import BadInput

    try:
        yield
    except OSError as error:
        raise BadInput(f"{flag}: {path} cannot be written ({error.strerror}); name another") from None
