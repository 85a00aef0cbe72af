"""`hyperagents submit`."""

import typer

from hyperagents.cli.options import ManifestArgument, Namespace

app = typer.Typer()


@app.command()
def submit(file: ManifestArgument, namespace: Namespace = None) -> None:
    """Upload a manifest's `path` sources, and apply it to the current cluster."""
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.manifest import open_manifest
    from hyperagents.cli.terminal.submitted import print_submitted
    from hyperagents.client.cluster.submit import submit_manifest

    console = open_console()
    manifest = open_manifest(console, file, for_cluster=True)
    print_submitted(console, submit_manifest(manifest, namespace, lambda line: console.print(plain(line))))
