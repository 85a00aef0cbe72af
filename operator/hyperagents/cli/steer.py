"""`hyperagents steer`."""

from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli.options import Namespace, RunArgument

app = typer.Typer()


@app.command()
def steer(
    run: RunArgument,
    hint: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="Tell later edits this.")] = None,
    unhint: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="Withdraw a hint.")] = None,
    quarantine: Annotated[
        list[str] | None, typer.Option(metavar="A", help="Exclude an agent and its descendants.")
    ] = None,
    release: Annotated[list[str] | None, typer.Option(metavar="A", help="End an agent's quarantine.")] = None,
    add: Annotated[Path | None, typer.Option(metavar="DIR", help="Make a child of your own edit.")] = None,
    parent: Annotated[str | None, typer.Option(metavar="A", help="The agent that --add edits.")] = None,
    name: Annotated[str | None, typer.Option(help="A name for --add. Default: the folder's.")] = None,
    patience: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="End after N children without a new best. 0 for never.")
    ] = None,
    namespace: Namespace = None,
) -> None:
    """Steer a run while it goes on, and show what has been done to it."""
    from hyperagents.api.base import BadInput
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.status import act_line
    from hyperagents.client.restart import restart
    from hyperagents.client.run import load

    if (add is None) != (parent is None) or (name and not add):
        raise BadInput("--add needs --parent, the agent that you edited; --parent and --name go only with --add")
    console, loaded = open_console(), load(run, namespace)
    before = loaded.spec
    for act, given in (
        (loaded.unhint, unhint),
        (loaded.hint, hint),
        (loaded.release, release),
        (loaded.quarantine, quarantine),
    ):
        for each in given or ():
            act(each)
    if add and parent:
        for line in loaded.add(add, parent, name):
            console.print(plain(f"{line[0].upper()}{line[1:]}.", "yellow"))
    if patience is not None:
        loaded.set_patience(patience or None)
    for done in loaded.status.steered:
        console.print(act_line(done))
    if loaded.verdict and loaded.verdict.outdated:
        console.print(plain(f"Outdated: {loaded.verdict.outdated}.", "yellow"))
    if loaded.spec == before:
        console.print(plain("Nothing was changed.", "dim"))
    elif loaded.has_engine() is False:
        again = restart(loaded.status, loaded.location)
        console.print(plain("Nothing runs in this folder. It takes effect when you run the manifest again.", "yellow"))
        console.print(plain(f"Start it {again.words}: {again.command}"), soft_wrap=True)
    else:
        console.print(plain("The run has it."))
