"""`hyperagents cost`."""

from typing import Annotated

import typer

from hyperagents.cli.options import Namespace, Output, OutputOption, RunArgument

app = typer.Typer()


@app.command()
def cost(
    run: RunArgument,
    every_agent: Annotated[bool, typer.Option("--all", help="List every agent, not only the most expensive.")] = False,
    output: OutputOption = Output.TABLE,
    namespace: Namespace = None,
) -> None:
    """Show spend by model, purpose and agent, against the budget."""
    from hyperagents.cli.terminal.console import show
    from hyperagents.cli.terminal.cost import cost_tables
    from hyperagents.client.cost import load_cost_with_drafts
    from hyperagents.client.run import load

    loaded = load(run, namespace)
    found = loaded.read(load_cost_with_drafts)
    show(output, found.wire(), cost_tables(found, loaded, every_agent=every_agent))
