"""The console, and safe text for it. Whatever came from agents or data must pass through `plain`."""

import io
import json
import sys

import yaml
from rich.console import Console, RenderableType
from rich.text import Text

from hyperagents.api.base import Json
from hyperagents.cli.options import Output
from hyperagents.client.wording import visible


def open_console(*, errors: bool = False) -> Console:
    stream = sys.stderr if errors else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # the terminal may know fewer characters than the data has
    return Console(
        stderr=errors, highlight=False, soft_wrap=not stream.isatty(), width=None if stream.isatty() else 160
    )


def plain(text: str, style: str = "") -> Text:
    """Text that is safe to print: markup is not interpreted, and control characters are escaped."""
    return Text(visible(text), style)


def show(output: Output, data: Json, for_people: RenderableType) -> None:
    if output == Output.TABLE:
        open_console().print(for_people)
    elif output == Output.JSON:
        print(json.dumps(data, indent=2))
    else:
        print(yaml.safe_dump(data, sort_keys=False).rstrip())
