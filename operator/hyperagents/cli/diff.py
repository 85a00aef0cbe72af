"""`hyperagents diff`."""

import sys
from typing import Annotated

import typer

from hyperagents.cli.options import Namespace, RunArgument

app = typer.Typer()


@app.command()
def diff(
    run: RunArgument,
    first: Annotated[str, typer.Argument(metavar="A", help="An agent's index, `best` or `seed`.")],
    second: Annotated[
        str | None, typer.Argument(metavar="B", help="A second agent. The diff then goes from A to B.")
    ] = None,
    namespace: Namespace = None,
) -> None:
    """Show what an agent changed in its parent, or how two differ."""
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.diff import coloured
    from hyperagents.client.diff import between, pair
    from hyperagents.client.run import load
    from hyperagents.client.wording import visible, whose

    console, loaded = open_console(), load(run, namespace)
    before, after = pair(loaded.objects, first, second)
    changes = loaded.read(between, before, after)
    if second is None and (maker := loaded.objects.agent(after).spec.editor_from) is not None:
        inherits = "A child inherits the editor that made it, and this diff includes that change."
        print(f"Agent {after} was made by {whose(maker)}, not by its parent's. {inherits}", file=sys.stderr)
    if not changes:
        print(f"Agents {before} and {after} have the same files.", file=sys.stderr)
    elif console.is_terminal:
        console.print(plain(f"From agent {before} to agent {after}", "dim"))
        console.print(coloured(changes), soft_wrap=True, end="")
    else:
        # a pipe often ends at a terminal too; print directly, since Rich would turn tabs into spaces
        sys.stdout.write(visible(changes))
