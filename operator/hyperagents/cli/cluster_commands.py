"""The commands that act on a cluster, and their flags."""

from typing import Annotated

import typer

from hyperagents.cli.options import File, Namespace, console

app = typer.Typer()


@app.command()
def submit(file: File, namespace: Namespace = None) -> None:
    """Upload a manifest's `path` sources, and apply it to the current cluster."""
    from hyperagents.cli import sending

    sending.submit(console(), file, namespace)


@app.command()
def restore(
    archive: Annotated[str, typer.Argument(metavar="ARCHIVE", help="A bucket URL, or an embedded run's folder.")],
    name: Annotated[str | None, typer.Option(help="The run's new name. Default: its old one.")] = None,
    namespace: Namespace = None,
) -> None:
    """Rebuild a run in the current cluster from its archive. It goes on where it was, with its spend remembered."""
    from hyperagents.cli import sending

    sending.restore(console(), archive, name, namespace)


@app.command()
def doctor(namespace: Namespace = None) -> None:
    """Check that a cluster can serve runs, by making a tiny one, and say what to mend. Exits with 1 on a fault."""
    from hyperagents.cli import doctoring

    raise typer.Exit(doctoring.doctor(console(), namespace))
