"""`hyperagents demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli.options import NoSandbox

DEFAULT_USD = 5.0

app = typer.Typer()


@app.command()
def demo(
    model: Annotated[
        str, typer.Option(help="A litellm model name. Its key comes from its usual variable.")
    ] = "offline",
    api_base: Annotated[str | None, typer.Option(help="The address of your own server for --model.")] = None,
    usd: Annotated[float | None, typer.Option(help="The budget in dollars. With --model and no --tokens, 5.")] = None,
    tokens: Annotated[int | None, typer.Option(help="The budget in tokens.")] = None,
    generations: Annotated[int, typer.Option(help="Children to attempt.")] = 8,
    out: Annotated[Path | None, typer.Option(help="A new folder. Default: hyperagents-demo.")] = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Run the quick start. It needs no cluster or key."""
    from hyperagents.api.base import BadInput
    from hyperagents.api.spec import OFFLINE
    from hyperagents.cli import quickstart
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.embedded import exit_code, run_with_progress, suggest
    from hyperagents.cli.terminal.manifest import open_manifest
    from hyperagents.client.export import export_git
    from hyperagents.embedded.isolation import SandboxFlags
    from hyperagents.viewer.page import render_page

    out = out or _unused_folder()
    file, archive, agents, report = out / "quickstart.yaml", out / "run", out / "agents", out / "report.html"
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        fix = f"name a new folder, or go on with `hyperagents run {file} --out {archive}`"
        raise BadInput(f"--out: {out} is not an empty folder; {fix}")
    chosen = {"name": model}
    if api_base:
        chosen["apiBase"] = api_base
    budget = {name: limit for name, limit in (("usd", usd), ("tokens", tokens)) if limit is not None}
    if model != OFFLINE and not budget:
        budget = {"usd": DEFAULT_USD}
    out.mkdir(parents=True, exist_ok=True)
    file.write_text(quickstart.manifest(chosen, budget, generations))

    console = open_console()
    limit = "".join(f", budget {value:,} {name}" for name, value in budget.items())
    console.print(plain(f"Evolving an agent that routes synthetic support tickets (model {model}{limit})."))
    run = run_with_progress(console, open_manifest(console, file), archive, SandboxFlags(no_sandbox))
    if run.status.phase == "Succeeded":
        run.read(export_git, agents)
        report.write_text(render_page(run), encoding="utf-8")
        suggest(console, "See what the best agent changed:", f"git -C {shlex.quote(str(agents))} diff gen-0 best")
        suggest(console, "Open the report in a browser:", str(report))
    else:
        again = f"hyperagents run {shlex.quote(str(file))} --out {shlex.quote(str(archive))}"
        console.print(plain(f"To go on: {again}"), soft_wrap=True)
    raise typer.Exit(exit_code(run))


def _unused_folder() -> Path:
    folder, number = Path("hyperagents-demo"), 1
    while folder.exists():
        number += 1
        folder = Path(f"hyperagents-demo-{number}")
    return folder
