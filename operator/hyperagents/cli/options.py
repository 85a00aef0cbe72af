"""What several commands share: arguments, flags and the console."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import Console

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


def console(*, errors: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if errors else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # the terminal may know fewer characters than the data has
    return Console(
        stderr=errors, highlight=False, soft_wrap=not stream.isatty(), width=None if stream.isatty() else 160
    )
