"""`get`, `scores` and `export`."""

import asyncio
import json
import shlex
from pathlib import Path

import yaml
from rich.console import Console, RenderableType

from hyperagents.api.base import Json
from hyperagents.cli.exits import SUCCEEDED
from hyperagents.report import terminal
from hyperagents.report.export import export_git
from hyperagents.report.locate import locate
from hyperagents.report.scores import agent_reports
from hyperagents.report.terminal import plain


def get(console: Console, run: str, namespace: str | None, output: str) -> int:
    objects = asyncio.run(locate(run, namespace).objects())
    return _show(console, output, objects.as_list(), terminal.overview(objects))


def scores(console: Console, run: str, namespace: str | None, agent: int | None, output: str) -> int:
    found = locate(run, namespace)
    objects = asyncio.run(found.objects())
    with found.archive(objects.run) as bucket:
        reports = asyncio.run(agent_reports(objects, bucket, agent))
    return _show(console, output, reports, terminal.reports(reports))


def _show(console: Console, output: str, data: Json, for_people: RenderableType) -> int:
    if output == "table":
        console.print(for_people)
    else:
        print(json.dumps(data, indent=2) if output == "json" else yaml.safe_dump(data, sort_keys=False).rstrip())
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
