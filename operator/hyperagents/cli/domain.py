"""`hyperagents domain`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli import exits
from hyperagents.cli.options import ManifestArgument, NoSandbox, Rootfs

app = typer.Typer(name="domain", help="Work on a domain.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def check(
    file: ManifestArgument,
    domain: Annotated[str | None, typer.Option(help="Check only this one.")] = None,
    write: Annotated[
        Path | None, typer.Option(help="Check every task, and list the sound ones here for taskList.")
    ] = None,
    no_sandbox: NoSandbox = False,
    rootfs: Rootfs = None,
) -> None:
    """Check that reference answers score full marks, and empty answers none."""
    from hyperagents.api.base import BadInput
    from hyperagents.api.errors import did_you_mean
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.domain_check import print_checked
    from hyperagents.cli.terminal.manifest import open_manifest
    from hyperagents.client.blocking import run_blocking
    from hyperagents.embedded.isolation import SandboxFlags, choose_sandbox
    from hyperagents.inputs.domain_check import check_domains, sound_tasks, without_task_lists

    console, flags = open_console(), SandboxFlags(no_sandbox, rootfs)
    manifest = open_manifest(console, file)
    names = [each.name for each in manifest.run.spec.domains]
    if domain and domain not in names:
        raise BadInput(f"--domain: the run has no domain {domain!r}; {did_you_mean(domain, names)}")
    if write and not domain and len(names) > 1:
        raise BadInput(f"--write: a list is for one domain; add --domain with one of {', '.join(names)}")
    if write and (write.is_dir() or not write.absolute().parent.is_dir() or write.resolve() == manifest.path):
        raise BadInput(f"--write: the list cannot go to {write}; name a file of its own, in a folder that exists")
    if write and not os.access(write if write.exists() else write.absolute().parent, os.W_OK):
        raise BadInput(f"--write: you may not write to {write}; name another file")

    def say(note: str) -> None:
        console.print(plain(note, "dim"), soft_wrap=True)

    async def check_each() -> int:
        code, whole = exits.SUCCEEDED, without_task_lists(manifest) if write else manifest
        domains = check_domains(whole, lambda: choose_sandbox(whole, flags, harmless=False).settings, domain, say)
        async for name, tasks in domains:
            print_checked(console, name, tasks)
            if any(task.fault for task in tasks):
                code = exits.FAILED
            sound = sum(not task.fault for task in tasks)
            if write and sound:
                write.write_text(sound_tasks(tasks), encoding="utf-8")
                say(f"Wrote {sound} of {len(tasks)} tasks to {write}. Name it as the domain's taskList.")
            elif write:
                say(f"No task is sound, so {write} is not written.")
        return code

    raise typer.Exit(run_blocking(check_each()))


@app.command()
def build(file: ManifestArgument) -> None:
    """Build the images of tasks that have only a Dockerfile, with Docker or buildah."""
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.cli.terminal.manifest import open_manifest
    from hyperagents.client.blocking import run_blocking
    from hyperagents.inputs.domain_build import build_images

    console = open_console()
    manifest = open_manifest(console, file)

    def say(note: str) -> None:
        console.print(plain(note, "dim"), soft_wrap=True)

    async def build_each() -> int:
        count = failures = 0
        async for built in build_images(manifest, say):
            count, failures = count + 1, failures + bool(built.failure)
            ending = (
                f"failed: {built.failure}" if built.failure else "is there already" if built.was_there else "is built"
            )
            console.print(
                plain(f"{built.task}: {built.image} {ending}", "red" if built.failure else ""), soft_wrap=True
            )
        console.print(f"{count - failures} of {count} images are ready" if count else "No task needs an image built")
        return exits.FAILED if failures else exits.SUCCEEDED

    raise typer.Exit(run_blocking(build_each()))
