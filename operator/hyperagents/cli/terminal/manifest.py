"""Reads a manifest for a command, and says what is ignored in it and what `validate` found."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from hyperagents.api.spec import OFFLINE
from hyperagents.cli.terminal.console import plain
from hyperagents.cli.terminal.status import domain_lines
from hyperagents.client.wording import OFFLINE_NOTICE, money
from hyperagents.inputs.manifest import Manifest, load_manifest

if TYPE_CHECKING:
    from hyperagents.inputs.validate import Findings, ReadDomain, VerdictPlan

SHOWN_CHARACTERS, SHOWN_LINES = 500, 30


def open_manifest(console: Console, file: Path, *, for_cluster: bool = False) -> Manifest:
    manifest = load_manifest(file)
    for kind, count in manifest.earlier_results.items():
        why = "a run makes its own agents and scores them. To start from an earlier agent, set spec.agent.fromRun"
        _say_ignored(console, kind, count, why)
    if not for_cluster:
        for kind, count in manifest.other_kinds.items():
            why = "a run on this machine has no use for that kind. `hyperagents submit` applies it to a cluster"
            _say_ignored(console, kind, count, why)
    return manifest


def _say_ignored(console: Console, kind: str, count: int, why: str) -> None:
    documents = f"1 {kind} document is" if count == 1 else f"{count:,} {kind} documents are"
    console.print(plain(f"{documents} ignored: {why}.", "yellow"), soft_wrap=True)


def show_findings(console: Console, manifest: Manifest, findings: "Findings") -> None:
    from hyperagents.inputs.validate import edit_tokens

    spec = manifest.run.spec
    console.print(plain(f"{manifest.run.name} is valid.", "bold green"))
    for domain in findings.domains:
        _show_domain(console, domain)
    for line in findings.selected:
        console.print(plain(f"{line[0].upper()}{line[1:]}."))
    if findings.recipients:
        named = (f"{who} ({', '.join(roles)})" for who, roles in findings.recipients.items())
        console.print(plain(f"The data's text will be sent to {'; '.join(named)}."))
    for warning in findings.warnings:
        console.print(plain(f"warning: {warning}.", "yellow"))
    for field in findings.unread:
        console.print(plain(f"{field} is not on this machine, and was not read. --fetch reads url and git sources."))
    if spec.models["meta"].name == OFFLINE:
        console.print(plain(f"{OFFLINE_NOTICE} It costs nothing."))
    elif findings.child:
        whose = "the paper's " if spec.search.meta_agent.uses_tools else ""
        calls = "one call a task or step" if findings.calls == 1 else f"up to {findings.calls:,} calls a task"
        basis = f"{whose}{sum(edit_tokens(spec)):,} tokens an edit and {calls}"
        console.print(plain(f"A child costs about {money(findings.child)}, at {basis}."))
        if findings.turns and findings.users:
            turns = f"{findings.turns} {'turn' if findings.turns == 1 else 'turns'} a task"
            console.print(plain(f"The simulated user takes {money(findings.users)} of that, at {turns}."))
        if findings.checking and findings.checking.tokens:
            console.print(plain(f"Checking the judge against people's ratings costs about {money(findings.checking)}."))
        if spec.search.screening:
            console.print(plain("That is for a child that is scored on every task. Screening stops most far sooner."))
        if findings.inherited is not None:
            agents = f"{findings.inherited} inherited {'agent' if findings.inherited == 1 else 'agents'}"
            scored = f"The seed and {agents} are" if findings.inherited else "The seed is"
            console.print(plain(f"{scored} scored first. Reused trials are free, so the run may cost less than this."))
        if findings.affordable is not None:
            style = "yellow" if findings.affordable < spec.generations else ""
            console.print(
                plain(f"The budget buys about {findings.affordable} children; {spec.generations} are asked for.", style)
            )
    if findings.verdict:
        _show_verdict(console, findings.verdict, is_free=spec.is_offline)


def _show_verdict(console: Console, plan: "VerdictPlan", *, is_free: bool) -> None:
    units = f"{plan.units:,} independent test tasks"
    if plan.detectable:
        console.print(plain(f"With {units}, a gain of {plan.detectable:.2f} is detected four times in five."))
    else:
        console.print(plain(f"With {units}, no gain is likely to be detected; add more.", "yellow"))
    if not is_free:
        costs = [f"testing the seed and the best agent {money(plan.tests)}"]
        for name, spend in plan.controls.items():
            costs.append(f"{name} {money(spend)}" + (" for each sample" if name in plan.votes else ""))
        console.print(plain(f"The verdict costs about: {'; '.join(costs)}."))
    for warning in plan.warnings:
        console.print(plain(f"warning: {warning}.", "yellow"))


def _show_domain(console: Console, domain: "ReadDomain") -> None:
    console.print(domain_lines(domain.prepared))
    if domain.prepared.containers:
        console.print(plain("  Its images were not tried. `hyperagents domain check` does that."))
    if domain.origins:
        _show_list(console, "Read from:", domain.origins)
    if domain.example:
        inputs = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in domain.example.items()]
        _show_list(console, "The first train task, as the agent gets it:", inputs)


def _show_list(console: Console, title: str, lines: list[str]) -> None:
    console.print(plain(f"  {title}"))
    if len(lines) > SHOWN_LINES:
        lines = [*lines[: SHOWN_LINES - 2], f"... {len(lines) - SHOWN_LINES + 1:,} more", lines[-1]]
    for line in lines:
        cut = f"... ({len(line):,} characters)" if len(line) > SHOWN_CHARACTERS else ""
        console.print(plain(f"    {' '.join(line[:SHOWN_CHARACTERS].splitlines())}{cut}"))
