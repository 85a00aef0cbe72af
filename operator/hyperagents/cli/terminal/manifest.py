"""Reads a manifest for a command, and says which of its documents are ignored."""

from pathlib import Path

from rich.console import Console

from hyperagents.cli.terminal.console import plain
from hyperagents.local.manifest import Manifest, load_manifest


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
