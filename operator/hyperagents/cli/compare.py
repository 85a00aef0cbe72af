"""`hyperagents compare`."""

from typing import Annotated

import typer

from hyperagents.cli.options import Namespace, Output, OutputOption

app = typer.Typer()


@app.command()
def compare(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Finished runs.")],
    by: Annotated[str, typer.Option(metavar="LABEL", help="The label that groups them.")] = "method",
    first: Annotated[str | None, typer.Option(help="The group to test the others against. Default: the first.")] = None,
    output: OutputOption = Output.TABLE,
    namespace: Namespace = None,
) -> None:
    """Compare groups of repeated runs: median, interval, significance and spend."""
    from hyperagents.cli.terminal.compare import comparison_tables
    from hyperagents.cli.terminal.console import show
    from hyperagents.client.compare import compare_runs
    from hyperagents.client.run import load

    compared = compare_runs([load(run, namespace).objects.run for run in runs], by, first)
    show(output, compared.wire(), comparison_tables(compared))
