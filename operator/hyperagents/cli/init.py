"""`hyperagents init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Your project's folder.")] = Path(),
    data: Annotated[
        Path | None, typer.Option(help="A table, a folder with one for each split, traces, or Harbor tasks.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="The column with the right answer.")] = None,
    inputs: Annotated[list[str] | None, typer.Option("--input", help="A column for the agent. Repeat it.")] = None,
    columns: Annotated[list[str] | None, typer.Option("--column", help="Without a header, each column's name.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The table's encoding.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The table's sheet, in an xlsx file.")] = None,
    traces: Annotated[bool, typer.Option("--traces", help="Read the data as traces, and not as a table.")] = False,
    feedback: Annotated[str | None, typer.Option(help="In traces, the name of people's rating.")] = None,
    rubric: Annotated[str | None, typer.Option(help="For traces, what the judge looks for in a reply.")] = None,
    kind: Annotated[
        str | None, typer.Option(help="The agent: prompt, class, python, node, claude, codex or seed.")
    ] = None,
    command: Annotated[str | None, typer.Option(help="How to run the agent, as in 'node bot.js {text}'.")] = None,
    model: Annotated[str | None, typer.Option(help="A litellm model name, for both editing and answering.")] = None,
    usd: Annotated[float | None, typer.Option(help="The budget in dollars. Default: 20.")] = None,
    preset: Annotated[str | None, typer.Option(help="The search: prompt, examples, code or paper.")] = None,
    out: Annotated[Path | None, typer.Option(help="A new file. Default: run.yaml in DIR.")] = None,
) -> None:
    """Write a manifest for your agent and your table of tasks, or your traces."""
    from hyperagents.api.base import BadInput
    from hyperagents.api.progress import Blocked
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.manifest import open_manifest, show_findings
    from hyperagents.inputs.init.draft import Given, write_manifest
    from hyperagents.inputs.validate import validate

    named = {"label": label, "inputs": inputs, "columns": columns, "encoding": encoding, "sheet": sheet}
    named |= {"feedback": feedback, "rubric": rubric}
    options = {option: value for option, value in named.items() if value}
    draft = write_manifest(folder, Given(data, options, kind, command, model, usd, out, preset, traces))

    console = open_console()
    console.print(plain(f"Wrote {draft.path}, with these guesses:", "bold"))
    for guess in draft.remarks.guesses:
        console.print(plain(f"  {guess}"))
    if draft.remarks.doubts:
        console.print(plain("Check these. Edit the file, or delete it and run init again:", "bold yellow"))
    for doubt in draft.remarks.doubts:
        console.print(plain(f"  {doubt}", "yellow"))
    try:
        manifest = open_manifest(console, draft.path)
        show_findings(console, manifest, validate(manifest, fetch=False))
    except (BadInput, Blocked) as error:
        raise BadInput(f"{draft.path} is written, but not valid yet: {error}") from None
    if draft.is_in_containers:
        steps = (shlex.join(["hyperagents", "domain", step, str(draft.path)]) for step in ("build", "check"))
        console.print(plain(f"To ready and try its images: {' && '.join(steps)}"), soft_wrap=True)
    run = shlex.join(["hyperagents", "run", str(draft.path), "--out", os.path.relpath(draft.output_folder)])
    console.print(plain(f"To run it: {run}"), soft_wrap=True)
