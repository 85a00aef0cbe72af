"""`hyperagents ship`."""

import shlex
import shutil
import traceback
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli import exits
from hyperagents.cli.options import Namespace, RunArgument

app = typer.Typer()


@app.command()
def ship(
    run: RunArgument,
    repo: Annotated[Path, typer.Option(metavar="DIR", help="A clone of the repository that the agent lives in.")],
    agent: Annotated[str, typer.Argument(metavar="[AGENT]", help="An index, or best.")] = "best",
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The new branch. Default: hyperagents/<run>-<commit>.")
    ] = None,
    path: Annotated[
        str | None,
        typer.Option("--path", metavar="PATH", help="The agent's folder or prompt file in DIR, if it is not found."),
    ] = None,
    pr: Annotated[bool, typer.Option("--pr", help="Push the branch, and open a pull request with gh.")] = False,
    unconvincing: Annotated[
        bool, typer.Option("--unconvincing", help="Ship an agent that has no convincing verdict.")
    ] = False,
    namespace: Namespace = None,
) -> None:
    """Commit the best agent to a new branch of your repository, with its verdict as the message.

    Exits with 0 when it is shipped or there is nothing to ship, 1 when it is not convincing, and 2 on any other error.
    """
    try:
        code = _ship(run, repo, agent, branch, path, pr, unconvincing, namespace)
    except Exception as error:  # Python would exit with 1, which a schedule takes for a week without a gain
        raise _as_bad_input(error) from None
    raise typer.Exit(code)


def _as_bad_input(error: Exception) -> Exception:
    from hyperagents.api.base import BadInput
    from hyperagents.api.progress import Blocked
    from hyperagents.client import full_tmpdir

    if isinstance(error, BadInput | Blocked | OSError):
        return BadInput(str(error))
    if not shutil.which("git"):
        return BadInput("git is not installed; install it")
    if cause := full_tmpdir.explanation(error):
        return BadInput(cause)
    traceback.print_exception(error)
    return BadInput("shipping itself failed; it is safe to repeat the command")


def _ship(
    run: str,
    repo: Path,
    agent: str,
    branch: str | None,
    path: str | None,
    pr: bool,
    unconvincing: bool,
    namespace: str | None,
) -> int:
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.embedded import suggest
    from hyperagents.client.names import agent_named
    from hyperagents.client.run import load
    from hyperagents.client.ship import branch as shipping

    console = open_console()
    try:
        loaded = load(run, namespace)
        request = shipping.Request(repo, agent_named(loaded.objects, agent), branch, path, pr, unconvincing)
        shipped = loaded.read(shipping.ship, loaded.location, request)
    except shipping.NotConvincing as refusal:
        open_console(errors=True).print(plain(f"Not shipped: {refusal}.", "yellow"), soft_wrap=True)
        return exits.FAILED
    console.print(plain(str(shipped)), soft_wrap=True)
    if shipped.branch and not pr:
        suggest(console, "Read it:", shlex.join(["git", "-C", str(repo), "show", shipped.branch]))
    return exits.SUCCEEDED
