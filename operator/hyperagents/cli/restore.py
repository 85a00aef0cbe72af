"""`hyperagents restore`."""

from typing import Annotated

import typer

from hyperagents.cli.options import Namespace

app = typer.Typer()


@app.command()
def restore(
    archive: Annotated[str, typer.Argument(metavar="ARCHIVE", help="A bucket URL, or an embedded run's folder.")],
    name: Annotated[str | None, typer.Option(help="The run's new name. Default: its old one.")] = None,
    namespace: Namespace = None,
) -> None:
    """Rebuild a run in the current cluster from its archive. It goes on where it was, with its spend remembered."""
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.submitted import print_submitted
    from hyperagents.client.cluster.restore import restore_run

    console = open_console()
    print_submitted(console, restore_run(archive, name, namespace, lambda line: console.print(plain(line))))
