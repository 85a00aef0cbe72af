"""The commands that read runs."""

import asyncio
import contextlib
import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml
from rich.console import Console, RenderableType

from hyperagents.api.base import BadInput, Json
from hyperagents.archive.objects import RunObjects, load_objects
from hyperagents.archive.store import Bucket
from hyperagents.cli.exits import FAILED, SUCCEEDED
from hyperagents.report import compare as comparing
from hyperagents.report import export as exporting
from hyperagents.report import scores as stored
from hyperagents.report import terminal
from hyperagents.report.locate import locate
from hyperagents.report.terminal import plain
from hyperagents.report.verify import faults


@contextlib.contextmanager
def opened(run: str, namespace: str | None) -> Iterator[tuple[RunObjects, Bucket]]:
    found = locate(run, namespace)
    objects = asyncio.run(found.objects())
    with found.archive(objects.run) as bucket:
        yield objects, bucket


def show(console: Console, output: str, data: Json, for_people: RenderableType) -> None:
    if output == "table":
        console.print(for_people)
    else:
        print(json.dumps(data, indent=2) if output == "json" else yaml.safe_dump(data, sort_keys=False).rstrip())


def get(console: Console, run: str, namespace: str | None, output: str) -> None:
    objects = asyncio.run(locate(run, namespace).objects())
    show(console, output, objects.as_list(), terminal.overview(objects))


def scores(console: Console, run: str, namespace: str | None, agent: int | None, output: str) -> None:
    with opened(run, namespace) as (objects, bucket):
        reports = asyncio.run(stored.agent_reports(objects, bucket, agent))
    show(console, output, reports, terminal.reports(reports))


def logs(console: Console, run: str, namespace: str | None, agent: int, task: str | None, domain: str | None) -> None:
    with opened(run, namespace) as (objects, bucket):
        if task is None:
            text = asyncio.run(stored.edit_transcript(objects, bucket, agent))
        else:
            text = asyncio.run(stored.task_transcript(objects, bucket, agent, task, domain))
    console.print(plain(text), soft_wrap=True, end="")


def verify(console: Console, run: str, namespace: str | None) -> int:
    async def listed(objects: RunObjects, bucket: Bucket) -> list[str]:
        return [fault async for fault in faults(objects, bucket)]

    with opened(run, namespace) as (_, bucket):
        objects = asyncio.run(load_objects(bucket))
        found = asyncio.run(listed(objects, bucket))
    for fault in found:
        console.print(plain(fault, "red"), soft_wrap=True)
    whole = f"The archive is whole: its data, and {len(objects.generations)} agents with their results."
    console.print(plain("Restore these from a backup." if found else whole))
    return FAILED if found else SUCCEEDED


def compare(console: Console, runs: list[str], namespace: str | None, by: str, first: str | None, output: str) -> None:
    found = [asyncio.run(locate(run, namespace).objects()).run for run in runs]
    compared = comparing.compare_runs(found, by, first)
    show(console, output, compared.wire(), comparing.as_table(compared))


def export(
    console: Console, run: str, namespace: str | None, git: Path | None, folder: Path | None, patch: Path | None
) -> None:
    if not (git or folder or patch):
        raise BadInput("say what to export: --git DIR, --folder DIR or --patch FILE")
    if patch and str(patch) != "-" and patch.exists():
        raise BadInput(f"--patch: {patch} exists; name a new file, or - for standard output")
    said = []
    with opened(run, namespace) as (objects, bucket):
        if git:
            agents = asyncio.run(exporting.export_git(objects, bucket, git))
            said.append(f"Exported {agents} agents. Try: git -C {shlex.quote(str(git))} diff gen-0 best")
        if folder:
            agents = asyncio.run(exporting.export_folder(objects, bucket, folder))
            said.append(f"Exported {agents} agents to {folder}. It holds held-out labels, so keep it from agents.")
        changes = asyncio.run(exporting.export_patch(objects, bucket)) if patch else b""
    if patch and not changes:
        raise BadInput("--patch: the best agent is the one that you gave, so there is no patch")
    if str(patch) == "-":
        sys.stdout.buffer.write(
            plain(changes.decode(errors="replace")).plain.encode() if console.is_terminal else changes
        )
        return
    if patch:
        patch.write_bytes(changes)
        said.append(f"Wrote agent {objects.best} as a patch. In your repository: git apply {shlex.quote(str(patch))}")
    console.print(plain("\n".join(said)), soft_wrap=True)
