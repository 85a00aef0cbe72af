"""`hyperagents run`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli.options import ManifestArgument, NoSandbox, Rootfs

app = typer.Typer()


@app.command()
def run(
    file: ManifestArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run's archive. Give it again to resume.")],
    no_sandbox: NoSandbox = False,
    rootfs: Rootfs = None,
) -> None:
    """Run a manifest on this machine.

    Exits with 0 when it succeeded, 2 on bad input, 3 when it is stalled or suspended, and 1 when it failed.
    """
    from hyperagents.cli.terminal.console import open_console
    from hyperagents.cli.terminal.embedded import exit_code, run_with_progress, suggest, suggest_shipping
    from hyperagents.cli.terminal.manifest import open_manifest
    from hyperagents.embedded.isolation import SandboxFlags

    console = open_console()
    ended = run_with_progress(console, open_manifest(console, file), out, SandboxFlags(no_sandbox, rootfs))
    if ended.status.phase == "Succeeded":
        folder, agents = shlex.quote(str(out)), shlex.quote(f"{out}-agents")
        suggest(console, "Write a report:", f"hyperagents report {folder}")
        export = f"hyperagents export {folder} --git {agents}"
        suggest(console, "See what the best agent changed:", export, f"git -C {agents} diff gen-0 best")
        suggest_shipping(console, ended, folder, file)
    raise typer.Exit(exit_code(ended))
