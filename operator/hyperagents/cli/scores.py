"""`hyperagents scores`."""

from typing import Annotated

import typer

from hyperagents.cli.options import Namespace, Output, OutputOption, RunArgument

app = typer.Typer()


@app.command()
def scores(
    run: RunArgument,
    agent: Annotated[int | None, typer.Argument(help="The agent's index. Default: the best.")] = None,
    output: OutputOption = Output.TABLE,
    namespace: Namespace = None,
) -> None:
    """Show one agent's figures by domain and split, such as precision and recall."""
    from hyperagents.cli.terminal.console import show
    from hyperagents.cli.terminal.scores import report_lines
    from hyperagents.client.run import load
    from hyperagents.client.scores import agent_reports

    reports = load(run, namespace).read(agent_reports, agent)
    show(output, reports, report_lines(reports))
