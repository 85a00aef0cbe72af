"""The commands that show a run to a person, and their flags."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli.options import Namespace, Output, Run, console

app = typer.Typer()


class PlotFormat(StrEnum):
    SVG = "svg"
    PNG = "png"


@app.command()
def watch(
    run: Run,
    once: Annotated[bool, typer.Option("--once", help="Show the run as it is now, and exit.")] = False,
    namespace: Namespace = None,
) -> None:
    """Follow a run to its end, with spend and time left.

    Exits with 0 when it succeeded, 1 when it failed, and 3 when nothing is running its folder.
    """
    from hyperagents.cli import watching

    raise typer.Exit(watching.watch(console(), run, namespace, once=once))


@app.command()
def tree(run: Run, namespace: Namespace = None) -> None:
    """Show which agent came from which."""
    from hyperagents.cli import viewing

    viewing.tree(console(), run, namespace)


@app.command()
def diff(
    run: Run,
    first: Annotated[str, typer.Argument(metavar="A", help="An agent's index, `best` or `seed`.")],
    second: Annotated[str | None, typer.Argument(metavar="B", help="Another; the diff leads from A to B.")] = None,
    namespace: Namespace = None,
) -> None:
    """Show what an agent changed in its parent, or how two differ."""
    from hyperagents.cli import viewing

    viewing.diff(console(), run, namespace, first, second)


@app.command()
def cost(
    run: Run,
    every_agent: Annotated[bool, typer.Option("--all", help="List every agent, not only the dearest.")] = False,
    output: Annotated[Output, typer.Option("--output", "-o")] = Output.TABLE,
    namespace: Namespace = None,
) -> None:
    """Show spend by model, purpose and agent, against the budget."""
    from hyperagents.cli import viewing

    viewing.cost(console(), run, namespace, output, every_agent=every_agent)


@app.command()
def report(
    run: Run,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The page. Default: <run's name>.html.")] = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write each plot as a file here.")] = None,
    format: Annotated[PlotFormat | None, typer.Option(help="The format of those files. Default: svg.")] = None,
    namespace: Namespace = None,
) -> None:
    """Write a run's results as one HTML page that needs no network."""
    from hyperagents.cli import viewing

    viewing.report(console(), run, namespace, out, plots, format)
