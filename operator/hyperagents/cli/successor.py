"""`hyperagents continue`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hyperagents.cli import exits
from hyperagents.cli.options import Namespace, NoSandbox, Rootfs, RunArgument

if TYPE_CHECKING:
    from rich.console import Console

    from hyperagents.client.successor.request import Request
    from hyperagents.embedded.isolation import SandboxFlags
    from hyperagents.inputs.manifest import Manifest

app = typer.Typer()


@app.command("continue")
def continue_run(
    run: RunArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The successor's folder. Give it again to resume.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="F", help="A file, folder or address with all the data, or only new rows.")
    ] = None,
    domain: Annotated[str | None, typer.Option(metavar="NAME", help="The domain that --data is for.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="M", help="A new task model: a key of spec.models, or a litellm name.")
    ] = None,
    generations: Annotated[int | None, typer.Option(metavar="N", min=0, help="Children to attempt.")] = None,
    usd: Annotated[float | None, typer.Option(metavar="D", help="The budget. Default: as large as RUN's.")] = None,
    tokens: Annotated[int | None, typer.Option(metavar="N", min=1, help="The budget, in tokens.")] = None,
    newest: Annotated[
        bool, typer.Option("--newest", help="For a schedule: continue the last of RUN, RUN-2, ... if anything is new.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="With --newest, continue even if nothing is new.")] = False,
    claim: Annotated[
        str | None,
        typer.Option(metavar="NAME[/PATH]", help="The volume claim mounted at --data. The cluster reads it itself."),
    ] = None,
    manifest: Annotated[Path | None, typer.Option(metavar="FILE", help="RUN's manifest, with its Secrets.")] = None,
    namespace: Namespace = None,
    no_sandbox: NoSandbox = False,
    rootfs: Rootfs = None,
) -> None:
    """Start a successor from a run's best agent, with new data or another model.

    A run in a cluster gets its successor there. Any other runs on this machine.

    Exits as `run` does, and with 4 if that successor is already there or, with --newest, if nothing is new.
    """
    from hyperagents.api.base import BadInput
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.client.python_words import Words
    from hyperagents.client.successor.draft import data_source
    from hyperagents.client.successor.folder import unless_under_way
    from hyperagents.client.successor.request import NothingToDo, Request, Unfinished
    from hyperagents.embedded.isolation import SandboxFlags
    from hyperagents.inputs.manifest import load_manifest

    if force and not newest:
        raise BadInput("--force goes with --newest; without that, a successor is always made")
    if newest and (out or "://" in run):
        raise BadInput("--newest puts each run beside the last one; give a folder or a run in a cluster, and no --out")
    if usd is not None and not 0 < usd < float("inf"):
        raise BadInput(f"--usd: {usd:g} is no budget; give a number of dollars above 0")
    request = Request(
        data=None if data is None else data_source(data),
        domain=domain,
        claim=claim,
        model=model,
        generations=generations,
        budget={name: amount for name, amount in (("usd", usd), ("tokens", tokens)) if amount} or None,
        manifest=load_manifest(manifest) if manifest else None,
    )
    console, flags = open_console(), SandboxFlags(no_sandbox, rootfs)
    try:
        with unless_under_way():
            if newest:
                code = _continue_newest(console, run, namespace, request, flags, force=force)
            else:
                code = _continue(console, run, namespace, request, flags, out)
    except (NothingToDo, Unfinished) as why:
        console.print(plain(f"{why}.", "yellow"), soft_wrap=True)
        code = exits.STALLED if isinstance(why, Unfinished) else exits.NOTHING_TO_DO
    except BadInput as error:
        if data is None or domain:  # with several domains, the field says whose data is meant
            raise
        raise BadInput(Words({"spec.domains[0].data": "--data"}).say(str(error))) from None
    raise typer.Exit(code)


def _continue(
    console: "Console", run: str, namespace: str | None, request: "Request", flags: "SandboxFlags", out: Path | None
) -> int:
    from hyperagents.api.base import BadInput
    from hyperagents.cli.terminal.console import plain
    from hyperagents.cli.terminal.submitted import print_submitted
    from hyperagents.client.locate import InCluster, locate
    from hyperagents.client.run import load_from
    from hyperagents.client.successor.cluster import submit_successor
    from hyperagents.client.successor.folder import outlives, resumed, undone_if_refused, write_successor

    def say(line: str) -> None:
        console.print(plain(line, "yellow"))

    if out and not namespace and outlives(Path(run), out.resolve(), request):
        return _run(console, resumed(out.resolve(), request), out, flags)
    if isinstance(location := locate(run, namespace), InCluster):
        location.run()  # a mistyped folder is reported as that
        _refuse_local_flags(request, flags)
        print_submitted(console, submit_successor(location, request, out, say))
        return exits.SUCCEEDED
    if not out:
        raise BadInput("--out: name a new folder for the successor, or give --newest")
    with undone_if_refused(out):
        return _run(console, write_successor(load_from(location), out, request, say), out, flags)


def _continue_newest(
    console: "Console", run: str, namespace: str | None, request: "Request", flags: "SandboxFlags", *, force: bool
) -> int:
    from hyperagents.cli.terminal.console import plain
    from hyperagents.cli.terminal.submitted import print_submitted
    from hyperagents.client.successor.cluster import submit_next
    from hyperagents.client.successor.schedule import FolderLine

    def say(line: str) -> None:
        console.print(plain(line, "yellow"))

    line = FolderLine.named(run)
    if "/" not in run and (namespace or not line.numbers()):
        _refuse_local_flags(request, flags)
        print_submitted(console, submit_next(run, namespace, request, say, force=force))
        return exits.SUCCEEDED
    with line.lock():
        out, manifest = line.next_run(request, say, force=force)
        return _run(console, manifest, out, flags)


def _refuse_local_flags(request: "Request", flags: "SandboxFlags") -> None:
    from hyperagents.api.base import BadInput

    if request.manifest or flags.no_sandbox or flags.rootfs:
        raise BadInput("--manifest, --no-sandbox and --rootfs are for a run in a folder; leave them out")


def _run(console: "Console", manifest: "Manifest", out: Path, flags: "SandboxFlags") -> int:
    from hyperagents.cli.terminal.embedded import exit_code, run_with_progress, suggest, suggest_shipping
    from hyperagents.client.successor.folder import manifest_in

    ended = run_with_progress(console, manifest, out, flags)
    if ended.status.phase == "Succeeded":
        suggest(console, "See the line of runs:", f"hyperagents report {shlex.quote(str(out))}")
        suggest_shipping(console, ended, shlex.quote(str(out)), manifest_in(out))
    return exit_code(ended)
