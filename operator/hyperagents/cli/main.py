"""The commands and their flags. Each imports what it needs only when it runs, so that --help is quick."""

import io
import shutil
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hyperagents.cli import exits

if TYPE_CHECKING:
    from rich.console import Console

app = typer.Typer(
    help="Evolve self-improving agents, and learn whether the gain is real.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
domain_app = typer.Typer(help="Work on a domain.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(domain_app, name="domain")

File = Annotated[Path, typer.Argument(metavar="FILE", help="A manifest with one EvolutionRun.")]
Run = Annotated[
    str, typer.Argument(metavar="RUN", help="An output folder, a run's name in the cluster, or a bucket URL.")
]
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="The run's namespace in the cluster.")]
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Run agent code as you, without bubblewrap.")]
Rootfs = Annotated[Path | None, typer.Option(metavar="DIR", help="An unpacked sandbox image to run agent code in.")]


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


def _console(*, errors: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if errors else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # the terminal may know fewer characters than the data has
    return Console(
        stderr=errors, highlight=False, soft_wrap=not stream.isatty(), width=None if stream.isatty() else 160
    )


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
    raise typer.Exit(running.demo(_console(), out, chosen, budget, generations, SandboxFlags(no_sandbox)))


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

    raise typer.Exit(running.run(_console(), file, out, SandboxFlags(no_sandbox, rootfs)))


@app.command()
def validate(
    file: File, fetch: Annotated[bool, typer.Option("--fetch", help="Also read url and git sources.")] = False
) -> None:
    """Check a manifest and its data, and estimate its cost."""
    from hyperagents.cli import checking

    raise typer.Exit(checking.validate(_console(), file, fetch=fetch))


@app.command()
def get(
    run: Run, output: Annotated[Output, typer.Option("--output", "-o")] = Output.TABLE, namespace: Namespace = None
) -> None:
    """Show a run's agents and verdict, or all its objects."""
    from hyperagents.cli import reading

    reading.get(_console(), run, namespace, output)


@app.command()
def scores(
    run: Run,
    agent: Annotated[int | None, typer.Argument(help="The agent's index. Default: the best.")] = None,
    output: Annotated[Output, typer.Option("--output", "-o")] = Output.TABLE,
    namespace: Namespace = None,
) -> None:
    """Show one agent's figures by domain and split, such as precision and recall."""
    from hyperagents.cli import reading

    reading.scores(_console(), run, namespace, agent, output)


@app.command()
def logs(
    run: Run,
    agent: Annotated[int, typer.Argument(help="The agent's index.")],
    task: Annotated[str | None, typer.Option(metavar="ID", help="Show this task instead of the edit.")] = None,
    domain: Annotated[str | None, typer.Option(help="The task's domain, if several have that id.")] = None,
    namespace: Namespace = None,
) -> None:
    """Show the transcript of the edit that made an agent, or of one of its tasks."""
    from hyperagents.cli import reading

    reading.logs(_console(), run, namespace, agent, task, domain)


@app.command()
def compare(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Finished runs.")],
    by: Annotated[str, typer.Option(metavar="LABEL", help="The label that groups them.")] = "method",
    first: Annotated[str | None, typer.Option(help="The group to test the others against. Default: the first.")] = None,
    output: Annotated[Output, typer.Option("--output", "-o")] = Output.TABLE,
    namespace: Namespace = None,
) -> None:
    """Compare groups of repeated runs: median, interval, significance and spend."""
    from hyperagents.cli import reading

    reading.compare(_console(), runs, namespace, by, first, output)


@app.command()
def export(
    run: Run,
    git: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A repository with tags gen-<index> and a branch best.")
    ] = None,
    folder: Annotated[Path | None, typer.Option(metavar="DIR", help="All records, in the research layout.")] = None,
    patch: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The best agent as a patch against your source; - prints it.")
    ] = None,
    namespace: Namespace = None,
) -> None:
    """Take a run's agents out."""
    from hyperagents.cli import reading

    reading.export(_console(), run, namespace, git, folder, patch)


@domain_app.command()
def check(file: File, no_sandbox: NoSandbox = False, rootfs: Rootfs = None) -> None:
    """Check that reference answers score full marks, and empty answers none."""
    from hyperagents.cli import checking
    from hyperagents.local.isolation import SandboxFlags

    raise typer.Exit(checking.check_domain(_console(), file, SandboxFlags(no_sandbox, rootfs)))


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
        _console(errors=True).print(plain("error: ", "bold red") + plain(str(error)))
        sys.exit(code)
