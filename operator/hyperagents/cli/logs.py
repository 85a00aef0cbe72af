"""`hyperagents logs`."""

from typing import Annotated

import typer

from hyperagents.cli.options import Namespace, RunArgument

app = typer.Typer()


@app.command()
def logs(
    run: RunArgument,
    agent: Annotated[str, typer.Argument(help="The agent's index, `best` or `seed`.")],
    task: Annotated[str | None, typer.Option(metavar="ID", help="Show this task instead of the edit.")] = None,
    domain: Annotated[str | None, typer.Option(help="The task's domain, if several have that id.")] = None,
    namespace: Namespace = None,
) -> None:
    """Show the transcript of the edit that made an agent, or of one of its tasks."""
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.client.names import agent_named
    from hyperagents.client.run import load
    from hyperagents.client.scores import edit_transcript, task_transcript

    loaded = load(run, namespace)
    index = agent_named(loaded.objects, agent)
    text = loaded.read(edit_transcript, index) if task is None else loaded.read(task_transcript, index, task, domain)
    open_console().print(plain(text), soft_wrap=True, end="")
