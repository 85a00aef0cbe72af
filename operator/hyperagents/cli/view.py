"""`hyperagents view`."""

import socket
from typing import Annotated

import typer

from hyperagents.cli.options import Namespace

app = typer.Typer()


@app.command()
def view(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Output folders, runs' names in the cluster, or bucket URLs.")
    ],
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="Default: any that is free.", show_default=False)
    ] = 0,
    namespace: Namespace = None,
) -> None:
    """Watch and steer runs in a browser, until Ctrl-C. Only this machine can connect."""
    import asyncio
    from contextlib import ExitStack, closing

    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.client.blocking import run_blocking
    from hyperagents.client.locate import locate
    from hyperagents.viewer.data.open_run import OpenRun

    console = open_console()
    with _listen(port) as listener, ExitStack() as held:
        opened = {run: held.enter_context(closing(OpenRun(locate(run, namespace)))) for run in dict.fromkeys(runs)}
        # Imported late, so that a mistyped run is refused at once.
        from hyperagents.viewer.served_run import ServedRun
        from hyperagents.viewer.server import Viewer

        names_differ = len({each.run.name for each in opened.values()}) == len(opened)
        viewer = Viewer([ServedRun(each.run.name if names_differ else run, each) for run, each in opened.items()])

        async def serve() -> None:
            async with viewer.serving(listener) as address:
                console.print(plain(f"Open {address}"), soft_wrap=True)
                console.print("Whoever has this address can read and steer. Ctrl-C stops the viewer, and no run.")
                await asyncio.Event().wait()

        run_blocking(serve())


def _listen(port: int) -> socket.socket:
    from hyperagents.api.base import BadInput

    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise BadInput(f"--port: {port} cannot be used ({cause}); name another, or leave it out") from None
