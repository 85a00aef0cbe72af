"""`validate` and `domain check`."""

import asyncio
from pathlib import Path
from statistics import fmean

from rich.console import Console

from hyperagents.api.progress import shorten
from hyperagents.api.spec import OFFLINE
from hyperagents.cli.exits import FAILED, SUCCEEDED
from hyperagents.local import validate as validation
from hyperagents.local.domain_check import Checked, check_domains
from hyperagents.local.isolation import SandboxFlags, choose_sandbox
from hyperagents.local.manifest import load_manifest
from hyperagents.report import terminal
from hyperagents.report.terminal import plain
from hyperagents.runtime.settings import SandboxSettings

MOST_LISTED = 30


def validate(console: Console, file: Path, *, fetch: bool) -> int:
    manifest = load_manifest(file)
    spec, findings = manifest.run.spec, validation.validate(manifest, fetch=fetch)
    console.print(plain(f"{manifest.run.name} is valid.", "bold green"))
    for domain in findings.domains:
        console.print(terminal.domain_lines(domain))
    for field in findings.unread:
        console.print(plain(f"{field} is not on this machine, and was not read. --fetch reads url and git sources."))
    if spec.models["meta"].name == OFFLINE:
        console.print(plain(f"{terminal.OFFLINE_NOTICE} It costs nothing."))
    elif findings.child:
        basis = (
            f"the paper's {validation.EDIT_INPUT + validation.EDIT_OUTPUT:,} tokens an edit and one call a task or step"
        )
        console.print(plain(f"A child costs about {terminal.money(findings.child)}, at {basis}."))
        if findings.affordable is not None:
            style = "yellow" if findings.affordable < spec.generations else ""
            console.print(
                plain(f"The budget buys about {findings.affordable} children; {spec.generations} are asked for.", style)
            )
    return SUCCEEDED


def check_domain(console: Console, file: Path, flags: SandboxFlags) -> int:
    manifest = load_manifest(file)

    def sandbox() -> SandboxSettings:
        return choose_sandbox(manifest, flags, harmless=False).settings

    async def check() -> list[bool]:
        return [_report(console, name, tasks) async for name, tasks in check_domains(manifest, sandbox)]

    return SUCCEEDED if all(asyncio.run(check())) else FAILED


def _report(console: Console, name: str, tasks: list[Checked]) -> bool:
    faults = [f"{task.task}: {shorten(task.fault, 600)}" for task in tasks if task.fault]
    references = [task.reference.score for task in tasks if task.reference]
    full, none = references.count(1), sum(task.empty.score == 0 for task in tasks)
    summary = (
        f"{full} of {len(references)} reference answers get full marks; {none} of {len(tasks)} empty answers get none"
    )
    if not faults and full < len(references):  # the domain knows that full marks are out of reach
        empty = fmean(task.empty.score for task in tasks)
        summary = f"reference answers score {fmean(references):.3f} on average, and empty answers {empty:.3f}"
    console.print(plain(f"{name}: {summary}", "red" if faults else "green"), soft_wrap=True)
    lines = [f"{len(tasks) - len(references)} tasks have no reference answer"] * (len(references) < len(tasks)) + faults
    lines += [f"{t.task}: {grade.remark}" for t in tasks for grade in (t.reference, t.empty) if grade and grade.remark]
    for line in lines[:MOST_LISTED]:
        console.print(plain(f"  {line}"), soft_wrap=True)
    if len(lines) > MOST_LISTED:
        console.print(f"  and {len(lines) - MOST_LISTED} more")
    return not faults
