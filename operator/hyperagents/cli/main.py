"""The commands and their flags. Each imports what it needs only when it runs, so that --help is quick."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli import cluster_commands, exits, read_commands, view_commands
from hyperagents.cli.options import File, NoSandbox, Rootfs, console

app = typer.Typer(
    help="Evolve self-improving agents, and learn whether the gain is real.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
domain_app = typer.Typer(help="Work on a domain.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(read_commands.app)
app.add_typer(view_commands.app)
app.add_typer(domain_app, name="domain")
app.add_typer(cluster_commands.app)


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
    from hyperagents.cli import running
    from hyperagents.local.isolation import SandboxFlags

    chosen = {"name": model} | ({"apiBase": api_base} if api_base else {})
    budget = {name: limit for name, limit in (("usd", usd), ("tokens", tokens)) if limit is not None}
    raise typer.Exit(running.demo(console(), out, chosen, budget, generations, SandboxFlags(no_sandbox)))


@app.command()
def run(
    file: File,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run's archive. Give it again to resume.")],
    no_sandbox: NoSandbox = False,
    rootfs: Rootfs = None,
) -> None:
    """Run a manifest on this machine.

    Exits with 0 when it succeeded, 2 on bad input, 3 when it is stalled or suspended, and 1 when it failed.
    """
    from hyperagents.cli import running
    from hyperagents.local.isolation import SandboxFlags

    raise typer.Exit(running.run(console(), file, out, SandboxFlags(no_sandbox, rootfs)))


@app.command()
def validate(
    file: File, fetch: Annotated[bool, typer.Option("--fetch", help="Also read url and git sources.")] = False
) -> None:
    """Check a manifest and its data, and estimate its cost."""
    from hyperagents.cli import checking

    raise typer.Exit(checking.validate(console(), file, fetch=fetch))


@domain_app.command()
def check(file: File, no_sandbox: NoSandbox = False, rootfs: Rootfs = None) -> None:
    """Check that reference answers score full marks, and empty answers none."""
    from hyperagents.cli import checking
    from hyperagents.local.isolation import SandboxFlags

    raise typer.Exit(checking.check_domain(console(), file, SandboxFlags(no_sandbox, rootfs)))


def main() -> None:
    try:
        app()
    except Exception as error:
        from hyperagents.api.base import BadInput
        from hyperagents.api.progress import Blocked
        from hyperagents.report.terminal import plain

        if isinstance(error, Blocked):
            code = exits.BAD_INPUT if error.problem.reason.is_bad_input else exits.STALLED
        elif isinstance(error, BadInput):
            code = exits.BAD_INPUT
        elif isinstance(error, ImportError) and not shutil.which("git"):
            error, code = BadInput("git is not installed; install it"), exits.STALLED
        elif isinstance(error, OSError):
            code = exits.FAILED
        else:
            raise
        console(errors=True).print(plain("error: ", "bold red") + plain(str(error)))
        sys.exit(code)
