"""`hyperagents domain`."""

import typer

from hyperagents.cli import exits
from hyperagents.cli.options import ManifestArgument, NoSandbox, Rootfs

app = typer.Typer(name="domain", help="Work on a domain.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def check(file: ManifestArgument, no_sandbox: NoSandbox = False, rootfs: Rootfs = None) -> None:
    """Check that reference answers score full marks, and empty answers none."""
    from hyperagents.cli.terminal.console import open_console
    from hyperagents.cli.terminal.domain_check import print_checked
    from hyperagents.cli.terminal.manifest import open_manifest
    from hyperagents.client.blocking import run_blocking
    from hyperagents.local.domain_check import check_domains
    from hyperagents.local.isolation import SandboxFlags, choose_sandbox

    console, flags = open_console(), SandboxFlags(no_sandbox, rootfs)
    manifest = open_manifest(console, file)

    async def check_each() -> int:
        code = exits.SUCCEEDED
        domains = check_domains(manifest, lambda: choose_sandbox(manifest, flags, harmless=False).settings)
        async for name, tasks in domains:
            print_checked(console, name, tasks)
            if any(task.fault for task in tasks):
                code = exits.FAILED
        return code

    raise typer.Exit(run_blocking(check_each()))
