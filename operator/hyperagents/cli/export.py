"""`hyperagents export`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli.options import Namespace, RunArgument

STANDARD_OUTPUT = Path("-")

app = typer.Typer()


@app.command()
def export(
    run: RunArgument,
    git: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A repository with tags gen-<index> and a branch best.")
    ] = None,
    folder: Annotated[Path | None, typer.Option(metavar="DIR", help="All records, in the research layout.")] = None,
    patch: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The best agent as a patch against your source; - prints it.")
    ] = None,
    mlflow: Annotated[
        str | None, typer.Option(metavar="EXPERIMENT", help="Log it to the server in MLFLOW_TRACKING_URI.")
    ] = None,
    namespace: Namespace = None,
) -> None:
    """Take a run's agents out."""
    from hyperagents.api.base import BadInput
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.client.export import export_folder, export_git, export_patch, how_to_apply
    from hyperagents.client.run import load

    if not (git or folder or patch or mlflow):
        raise BadInput("say what to export: --git DIR, --folder DIR, --patch FILE or --mlflow EXPERIMENT")
    if patch and patch != STANDARD_OUTPUT and patch.exists():
        raise BadInput(f"--patch: {patch} exists; name a new file, or - for standard output")
    console, loaded, said = open_console(), load(run, namespace), []
    changes = loaded.read(export_patch) if patch else b""
    if patch and not changes:
        seed = "is the earlier run's best" if loaded.spec.continues else "is the one that you gave"
        raise BadInput(f"--patch: the best agent {seed}, so there is no patch")
    if git:
        agents = loaded.read(export_git, git)
        said.append(f"Exported {agents} agents. Try: git -C {shlex.quote(str(git))} diff gen-0 best")
    if folder:
        agents = loaded.read(export_folder, folder)
        said.append(f"Exported {agents} agents to {folder}. It holds held-out labels, so keep it from agents.")
    if mlflow:
        said.append(f"Logged it to the MLflow experiment {mlflow}, as the run {loaded.to_mlflow(mlflow)}.")
    if patch:
        if patch == STANDARD_OUTPUT:
            if console.is_terminal:
                changes = plain(changes.decode(errors="replace")).plain.encode()
            sys.stdout.buffer.write(changes)
            return
        patch.write_bytes(changes)
        said.append(f"Wrote agent {loaded.objects.best} as a patch. {how_to_apply(loaded.objects.run, patch)}")
    console.print(plain("\n".join(said)), soft_wrap=True)
