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
    from hyperagents.api.spec import OFFLINE
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.manifest import open_manifest
    from hyperagents.cli.terminal.status import domain_lines
    from hyperagents.client.wording import OFFLINE_NOTICE, money
    from hyperagents.local import validate as validation

    console = open_console()
    manifest = open_manifest(console, file)
    spec, findings = manifest.run.spec, validation.validate(manifest, fetch=fetch)
    console.print(plain(f"{manifest.run.name} is valid.", "bold green"))
    for domain in findings.domains:
        console.print(domain_lines(domain))
    for warning in findings.warnings:
        console.print(plain(f"warning: {warning}.", "yellow"))
    for field in findings.unread:
        console.print(plain(f"{field} is not on this machine, and was not read. --fetch reads url and git sources."))
    if spec.models["meta"].name == OFFLINE:
        console.print(plain(f"{OFFLINE_NOTICE} It costs nothing."))
    elif findings.child:
        edit_tokens = validation.EDIT_INPUT + validation.EDIT_OUTPUT
        basis = f"the paper's {edit_tokens:,} tokens an edit and one call a task or step"
        console.print(plain(f"A child costs about {money(findings.child)}, at {basis}."))
        if findings.affordable is not None:
            style = "yellow" if findings.affordable < spec.generations else ""
            console.print(
                plain(f"The budget buys about {findings.affordable} children; {spec.generations} are asked for.", style)
            )
