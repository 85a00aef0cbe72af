"""`hyperagents eval`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli import exits
from hyperagents.cli.options import Namespace, NoSandbox, Output, OutputOption, Rootfs, RunArgument

app = typer.Typer()


# With this many, a lead of 0.1 on 50 tasks is found five times in six. benchmarks/editor_verdict.py measures it.
USUAL_CHILDREN = 25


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
    editor: Annotated[bool, typer.Option("--editor", help="Compare its editor with the seed's instead.")] = False,
    children: Annotated[
        int | None,
        typer.Option(metavar="K", min=3, max=1000, help=f"With --editor, children of each. Default: {USUAL_CHILDREN}."),
    ] = None,
    manifest: Annotated[Path | None, typer.Option(metavar="FILE", help="A manifest with the run's Secrets.")] = None,
    output: OutputOption = Output.TABLE,
    namespace: Namespace = None,
    no_sandbox: NoSandbox = False,
    rootfs: Rootfs = None,
) -> None:
    """Score an agent afresh beside the seed: again, on new data, or with another model.

    With --editor, its editor and the seed's each make children of the seed, which are scored on validation.

    It spends from the run's budget. Exits with 0 when both were scored, 2 on bad input, and 3 when they were not.
    It exits with 0 on a regression too. To fail on one, use `hyperagents check`.
    """
    from hyperagents.api.base import BadInput
    from hyperagents.cli.terminal.console import open_console, plain, show
    from hyperagents.cli.terminal.evaluated import editors_lines, evaluated_lines
    from hyperagents.client.evaluate import Asked, evaluate
    from hyperagents.client.evaluate_editor import evaluate_editor
    from hyperagents.client.evaluations import Unfinished
    from hyperagents.client.names import agent_named
    from hyperagents.client.run import load
    from hyperagents.embedded.isolation import SandboxFlags
    from hyperagents.inputs.manifest import load_manifest

    others = {"--data": data, "--model": model, "--repeats": repeats > 1, "--domain": domain}
    others["--split"] = split not in (None, SplitChoice.VALIDATION)
    if editor and (given := [flag for flag, value in others.items() if value]):
        how = "scores each child once on the run's own validation tasks, with its own models"
        raise BadInput(f"--editor {how}; leave out {' and '.join(given)}")
    if children and not editor:
        raise BadInput("--children is how many children each editor makes; add --editor, or leave it out")
    errors, loaded = open_console(errors=True), load(run, namespace)
    asked = Asked(agent_named(loaded.objects, agent), domain, split.value if split else None, data, model, repeats)
    flags, secrets = SandboxFlags(no_sandbox, rootfs), load_manifest(manifest) if manifest else None

    def say(line: str) -> None:
        errors.print(plain(line, "dim"))

    try:
        if editor:
            compared = evaluate_editor(loaded, asked.agent, children or USUAL_CHILDREN, flags, secrets, say)
            show(output, compared.wire(), editors_lines(compared))
        else:
            found = evaluate(loaded, asked, flags, secrets, say)
            show(output, found.wire(), evaluated_lines(found))
    except Unfinished as unfinished:
        errors.print(plain(f"{unfinished}.", "yellow"))
        raise typer.Exit(exits.STALLED) from None
