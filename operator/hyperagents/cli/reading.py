"""`get` and `export`."""

import asyncio
import json
import shlex
from pathlib import Path

import yaml
from rich.console import Console

from hyperagents.cli.exits import SUCCEEDED
from hyperagents.report import terminal
from hyperagents.report.export import export_git
from hyperagents.report.locate import locate
from hyperagents.report.terminal import plain


def get(console: Console, run: str, namespace: str | None, output: str) -> int:
    objects = asyncio.run(locate(run, namespace).objects())
    if output == "json":
        print(json.dumps(objects.as_list(), indent=2))
    elif output == "yaml":
        print(yaml.safe_dump(objects.as_list(), sort_keys=False), end="")
    else:
        console.print(terminal.overview(objects))
    return SUCCEEDED


def export(console: Console, run: str, namespace: str | None, git: Path) -> int:
    found = locate(run, namespace)
    objects = asyncio.run(found.objects())
    with found.archive(objects.run) as bucket:
        agents = asyncio.run(export_git(objects, bucket, git))
    console.print(
        plain(f"Exported {agents} agents. Try: git -C {shlex.quote(str(git))} diff gen-0 best"), soft_wrap=True
    )
    return SUCCEEDED
