"""`hyperagents get`."""

import typer

from hyperagents.cli.options import Namespace, Output, OutputOption, RunArgument

app = typer.Typer()


@app.command()
def get(run: RunArgument, output: OutputOption = Output.TABLE, namespace: Namespace = None) -> None:
    """Show a run's agents and verdict, or all its objects."""
    from hyperagents.cli.terminal.console import show
    from hyperagents.cli.terminal.status import overview
    from hyperagents.client.run import load

    loaded = load(run, namespace)
    show(output, loaded.objects.as_list(), overview(loaded))
