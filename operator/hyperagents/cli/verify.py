"""`hyperagents verify`."""

import typer

from hyperagents.cli import exits
from hyperagents.cli.options import Namespace, RunArgument

app = typer.Typer()


@app.command()
def verify(run: RunArgument, namespace: Namespace = None) -> None:
    """Check a run's archive against its digests, commits and scores. Exits with 1 if it is damaged."""
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.client.run import load
    from hyperagents.client.verify import verify_archive

    console, found = open_console(), load(run, namespace).read(verify_archive)
    for fault in found.faults:
        console.print(plain(fault, "red"), soft_wrap=True)
    if found.faults:
        console.print(plain("Restore these from a backup."))
        raise typer.Exit(exits.FAILED)
    console.print(plain(f"The archive is whole: its data, and {found.agents} agents with their results."))
