"""`hyperagents eval`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli import exits
from hyperagents.cli.options import Namespace, NoSandbox, Output, OutputOption, Rootfs, RunArgument

app = typer.Typer()


class SplitChoice(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


@app.command("eval")
def evaluate(
    run: RunArgument,
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="An agent's index, `best` or `seed`.")],
    data: Annotated[Path | None, typer.Option(metavar="F", help="New tasks, in the form of the run's own.")] = None,
    model: Annotated[str | None, typer.Option(metavar="M", help="A key of spec.models, or a litellm name.")] = None,
    repeats: Annotated[int, typer.Option(metavar="N", min=1, max=100, help="Tries of each task.")] = 1,
    split: Annotated[SplitChoice | None, typer.Option(help="Default: test, which counts as a look at it.")] = None,
    domain: Annotated[str | None, typer.Option(help="Only this domain.")] = None,
    manifest: Annotated[Path | None, typer.Option(metavar="FILE", help="A manifest with the run's Secrets.")] = None,
    output: OutputOption = Output.TABLE,
    namespace: Namespace = None,
    no_sandbox: NoSandbox = False,
    rootfs: Rootfs = None,
) -> None:
    """Score an agent afresh beside the seed: again, on new data, or with another model.

    It spends from the run's budget. Exits with 0 when both were scored, 2 on bad input, and 3 when they were not.
    """
    from hyperagents.cli.terminal.console import open_console, plain, show
    from hyperagents.cli.terminal.evaluated import evaluated_lines
    from hyperagents.client.evaluate import Asked, Unfinished, evaluate
    from hyperagents.client.names import agent_named
    from hyperagents.client.run import load
    from hyperagents.embedded.isolation import SandboxFlags
    from hyperagents.inputs.manifest import load_manifest

    errors, loaded = open_console(errors=True), load(run, namespace)
    asked = Asked(agent_named(loaded.objects, agent), domain, split.value if split else None, data, model, repeats)
    flags, secrets = SandboxFlags(no_sandbox, rootfs), load_manifest(manifest) if manifest else None
    try:
        found = evaluate(loaded, asked, flags, secrets, lambda line: errors.print(plain(line, "dim")))
    except Unfinished as unfinished:
        errors.print(plain(f"{unfinished}.", "yellow"))
        raise typer.Exit(exits.STALLED) from None
    show(output, found.wire(), evaluated_lines(found))
