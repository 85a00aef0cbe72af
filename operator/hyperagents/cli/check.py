"""`hyperagents check`."""

import contextlib
import os
import shutil
import sys
import traceback
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hyperagents.cli import exits
from hyperagents.cli.options import ManifestArgument, NoSandbox, Rootfs

app = typer.Typer()


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


@app.command()
def check(
    file: ManifestArgument,
    baseline: Annotated[str, typer.Option(metavar="GITREF", help="The git revision to compare with.")],
    margin: Annotated[
        float | None, typer.Option(metavar="M", help="Fail unless the interval rules out a loss of M, such as 0.05.")
    ] = None,
    continues: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The latest run's folder. Rows keep its splits, so its test rows stay unseen."
        ),
    ] = None,
    format: Annotated[Format, typer.Option(help="How to print the result.")] = Format.TEXT,
    no_sandbox: NoSandbox = False,
    rootfs: Rootfs = None,
) -> None:
    """Score the manifest's agent as it is on disk against a git revision of it, on validation.

    Exits with 0 when it passes, 1 on a regression, 2 on bad input, and 3 when there is no result, as in an outage.
    """
    try:
        code = _check(file, baseline, margin, continues, format, no_sandbox, rootfs)
    except (Exception, SystemExit):  # Python would exit with 1, and a domain's code with any code
        _say(f"{traceback.format_exc()}error: the check itself failed, so there is no result")
        code = exits.STALLED
    raise typer.Exit(code)


def _check(
    file: Path,
    baseline: str,
    margin: float | None,
    continues: Path | None,
    format: Format,
    no_sandbox: bool,
    rootfs: Path | None,
) -> int:
    if not shutil.which("git"):
        return _error("git is not installed; install it", exits.STALLED)
    from hyperagents.api.base import BadInput
    from hyperagents.api.progress import Blocked
    from hyperagents.client.check import formats
    from hyperagents.client.check.check import NoResult, check, continuing
    from hyperagents.embedded.isolation import SandboxFlags
    from hyperagents.inputs.manifest import load_manifest

    try:
        with _stdout_to_stderr():
            manifest = continuing(load_manifest(file), continues) if continues else load_manifest(file)
            found = check(manifest, baseline, margin, SandboxFlags(no_sandbox, rootfs), _say)
    except BadInput as error:
        return _error(error, exits.BAD_INPUT)
    except Blocked as error:
        return _error(error, exits.BAD_INPUT if error.problem.reason.is_bad_input else exits.STALLED)
    except (NoResult, OSError) as error:
        return _error(error, exits.STALLED)
    write = {Format.TEXT: formats.as_text, Format.MARKDOWN: formats.as_markdown, Format.JSON: formats.as_json}[format]
    encoding = sys.stdout.encoding
    print(write(found).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return exits.SUCCEEDED if found.passed else exits.REGRESSED


def _error(cause: object, code: int) -> int:
    _say(f"error: {cause}")
    return code


def _say(text: str) -> None:
    from hyperagents.client.wording import for_logs

    print(for_logs(text), file=sys.stderr, flush=True)


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """A domain's code may print while it loads its data, in this process or in another."""
    usual = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(usual, 1)
        os.close(usual)
