"""`hyperagents watch`."""

import shlex
from datetime import UTC, datetime
from typing import Annotated

import typer

from hyperagents.cli import exits
from hyperagents.cli.options import Namespace, RunArgument

app = typer.Typer()


@app.command()
def watch(
    run: RunArgument,
    once: Annotated[bool, typer.Option("--once", help="Show the run as it is now, and exit.")] = False,
    namespace: Namespace = None,
) -> None:
    """Follow a run to its end, with spend and time left.

    Exits with 0 when it succeeded, 1 when it failed, and 3 when nothing is running its folder.
    """
    from hyperagents.cli.terminal.board import board, redraw_board
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.progress import print_changes
    from hyperagents.cli.terminal.status import ending
    from hyperagents.client.follow import follow

    console = open_console()
    looks = follow(run, namespace, lambda error: console.print(plain(f"Trying again: {error}", "yellow")))
    if once:
        last = next(looks)
        console.print(board(last, datetime.now(UTC), console.height))
    elif console.is_terminal and not console.is_dumb_terminal:
        last = redraw_board(console, looks)
    else:
        last = print_changes(console, looks)

    phase = last.status.phase
    if phase in ("Succeeded", "Failed"):
        console.print(ending(last))
        raise typer.Exit(exits.SUCCEEDED if phase == "Succeeded" else exits.FAILED)
    if last.has_engine() is False:
        again = f"hyperagents run FILE --out {shlex.quote(run)}"
        console.print(plain(f"\nNothing is running it. To go on: {again}", "yellow"), soft_wrap=True)
    elif once and phase in ("Pending", "Running"):
        return
    raise typer.Exit(exits.STALLED)
