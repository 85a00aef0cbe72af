"""`hyperagents validate`."""

from typing import Annotated

import typer

from hyperagents.cli.options import ManifestArgument

app = typer.Typer()


@app.command()
def validate(
    file: ManifestArgument,
    fetch: Annotated[bool, typer.Option("--fetch", help="Also read url and git sources.")] = False,
) -> None:
    """Check a manifest and its data, and estimate its cost."""
    from hyperagents.cli.terminal.console import open_console
    from hyperagents.cli.terminal.manifest import open_manifest, show_findings
    from hyperagents.inputs import validate as validation

    console = open_console()
    manifest = open_manifest(console, file)
    show_findings(console, manifest, validation.validate(manifest, fetch=fetch))
