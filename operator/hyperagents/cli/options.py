"""The arguments and flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

ManifestArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A manifest with one EvolutionRun.")]
RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="An output folder, a run's name in the cluster, or a bucket URL.")
]
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="The run's namespace in the cluster.")]
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Run agent code as you, without bubblewrap.")]
Rootfs = Annotated[Path | None, typer.Option(metavar="DIR", help="An unpacked sandbox image to run agent code in.")]


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


OutputOption = Annotated[Output, typer.Option("--output", "-o")]
