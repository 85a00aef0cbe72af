"""`hyperagents tree`."""

import typer

from hyperagents.cli.options import Namespace, RunArgument

app = typer.Typer()


@app.command()
def tree(run: RunArgument, namespace: Namespace = None) -> None:
    """Show which agent came from which."""
    from hyperagents.cli.terminal.console import open_console
    from hyperagents.cli.terminal.tree import family_tree
    from hyperagents.client.run import load

    open_console().print(family_tree(load(run, namespace)))
