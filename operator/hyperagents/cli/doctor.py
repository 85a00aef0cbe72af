"""`hyperagents doctor`."""

import typer

from hyperagents.cli import exits
from hyperagents.cli.options import Namespace

MARKS = {"ok": ("ok", "green"), "note": ("note", "yellow"), "fault": ("FAULT", "bold red")}

app = typer.Typer()


@app.command()
def doctor(namespace: Namespace = None) -> None:
    """Check that a cluster can serve runs, by making a tiny one, and say what to fix. Exits with 1 on a fault."""
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.client.cluster.doctor import check_cluster

    console, code = open_console(), exits.SUCCEEDED
    for check in check_cluster(namespace):
        mark, style = MARKS[check.result]
        console.print(plain(f"{mark:<6}", style) + plain(f"{check.title}: {check.message}"), soft_wrap=True)
        if check.result == "fault":
            code = exits.FAILED
    raise typer.Exit(code)
