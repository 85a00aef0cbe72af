"""The commands that read a run's records, and their flags."""

from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli.options import Namespace, Output, Run, console

app = typer.Typer()


@app.command()
def get(
    run: Run, output: Annotated[Output, typer.Option("--output", "-o")] = Output.TABLE, namespace: Namespace = None
) -> None:
    """Show a run's agents and verdict, or all its objects."""
    from hyperagents.cli import reading

    reading.get(console(), run, namespace, output)


@app.command()
def scores(
    run: Run,
    agent: Annotated[int | None, typer.Argument(help="The agent's index. Default: the best.")] = None,
    output: Annotated[Output, typer.Option("--output", "-o")] = Output.TABLE,
    namespace: Namespace = None,
) -> None:
    """Show one agent's figures by domain and split, such as precision and recall."""
    from hyperagents.cli import reading

    reading.scores(console(), run, namespace, agent, output)


@app.command()
def logs(
    run: Run,
    agent: Annotated[int, typer.Argument(help="The agent's index.")],
    task: Annotated[str | None, typer.Option(metavar="ID", help="Show this task instead of the edit.")] = None,
    domain: Annotated[str | None, typer.Option(help="The task's domain, if several have that id.")] = None,
    namespace: Namespace = None,
) -> None:
    """Show the transcript of the edit that made an agent, or of one of its tasks."""
    from hyperagents.cli import reading

    reading.logs(console(), run, namespace, agent, task, domain)


@app.command()
def compare(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Finished runs.")],
    by: Annotated[str, typer.Option(metavar="LABEL", help="The label that groups them.")] = "method",
    first: Annotated[str | None, typer.Option(help="The group to test the others against. Default: the first.")] = None,
    output: Annotated[Output, typer.Option("--output", "-o")] = Output.TABLE,
    namespace: Namespace = None,
) -> None:
    """Compare groups of repeated runs: median, interval, significance and spend."""
    from hyperagents.cli import reading

    reading.compare(console(), runs, namespace, by, first, output)


@app.command()
def export(
    run: Run,
    git: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A repository with tags gen-<index> and a branch best.")
    ] = None,
    folder: Annotated[Path | None, typer.Option(metavar="DIR", help="All records, in the research layout.")] = None,
    patch: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The best agent as a patch against your source; - prints it.")
    ] = None,
    namespace: Namespace = None,
) -> None:
    """Take a run's agents out."""
    from hyperagents.cli import reading

    reading.export(console(), run, namespace, git, folder, patch)


@app.command()
def verify(run: Run, namespace: Namespace = None) -> None:
    """Check a run's archive against its digests, commits and scores. Exits with 1 if it is damaged."""
    from hyperagents.cli import reading

    raise typer.Exit(reading.verify(console(), run, namespace))
