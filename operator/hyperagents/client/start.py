"""`hyperagents.run`: a manifest on this machine, from Python."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hyperagents.api.base import API_VERSION, BadInput, Json
from hyperagents.api.progress import Blocked
from hyperagents.client.embedded import run_manifest
from hyperagents.client.events import Event, Events
from hyperagents.client.python_words import RUN_WORDS, Words
from hyperagents.client.run import Run, load
from hyperagents.client.wording import money, visible
from hyperagents.embedded.isolation import SandboxFlags
from hyperagents.inputs.manifest import Manifest, load_manifest, manifest_of

STATUS_WIDTH = 79


class RunStopped(Exception):
    """The run has stalled or failed. The message says why, and `run` is the run. Fix the cause, and call again."""

    def __init__(self, run: Run, words: Words = RUN_WORDS) -> None:
        super().__init__(f"{run.status.phase}: {visible(words.say(run.status.message))}")
        self.run = run


def run(
    manifest: str | os.PathLike[str] | Json | Sequence[Json],
    out: str | os.PathLike[str],
    *,
    on_event: Callable[[Event], None] | None = None,
    progress: bool = True,
    no_sandbox: bool = False,
    rootfs: str | os.PathLike[str] | None = None,
) -> Run:
    """Runs a manifest to its end in the folder `out`, or resumes the run that is there, for example after Ctrl-C.

    `manifest` is a file, a dict with an EvolutionRun or just its spec, or a list of documents. Raises BadInput or
    RunStopped. `on_event` is called in the caller's thread. If it raises, the run stops and the error is raised here.
    """
    flags = SandboxFlags(no_sandbox, Path(rootfs) if rootfs else None)
    with RUN_WORDS.in_errors():
        return run_to_end(_read(manifest), Path(out).expanduser(), flags, RUN_WORDS, on_event, progress=progress)


def run_to_end(
    manifest: Manifest,
    folder: Path,
    flags: SandboxFlags,
    words: Words,
    on_event: Callable[[Event], None] | None,
    *,
    progress: bool,
) -> Run:
    """Runs the manifest and reports its events. The caller must reword any BadInput with `words`."""
    events, display = Events(), _Display(progress)

    def tell(event: Event) -> None:
        if event.kind in ("notice", "ended"):
            event = replace(event, message=words.say(event.message))
        if event.kind != "best":
            display.line(event.message)
        if on_event:
            on_event(event)

    def see(now: Run) -> None:
        for event in events.new_in(now):
            tell(event)
        display.status(f"{now.status.phase}: {now.status.message} | {money(now.status.spend)}")

    for kind, count in (manifest.earlier_results + manifest.other_kinds).items():
        display.line(f"A run on this machine ignores the manifest's {count:,} of kind {kind}")
    try:
        ended = run_manifest(manifest, folder, flags, display.line, see)
    except Blocked as blocked:
        if blocked.problem.reason.is_bad_input:
            raise BadInput(str(blocked)) from None
        raise RunStopped(load(folder), words) from blocked
    finally:
        display.status("")
    tell(Event("ended", str(ended), ended))
    if ended.status.phase in ("Stalled", "Failed"):
        raise RunStopped(ended, words)
    if ended.verdict and ended.objects.has_better_task_agent:
        flag = "" if ended.verdict.convincing else ", unconvincing=True"
        display.line(f'To commit it to a new branch of your repository: run.ship("."{flag})')
    return ended


def as_documents(given: Json | Sequence[Json]) -> list[Json]:
    """The manifest's documents, in the form in which a file would have them."""

    def as_text(value: Any) -> str:
        if not isinstance(value, os.PathLike):
            raise BadInput(f"a manifest holds only text, numbers, lists and dicts, and not {value!r:.80}")
        return os.fsdecode(value)

    if isinstance(given, Mapping) and "kind" not in given:
        whole = {"apiVersion": API_VERSION, "kind": "EvolutionRun", "metadata": {"name": "run"}}
        given = whole | (dict(given) if "spec" in given else {"spec": dict(given)})
    return list(json.loads(json.dumps([given] if isinstance(given, Mapping) else given, default=as_text)))


def _read(manifest: str | os.PathLike[str] | Json | Sequence[Json]) -> Manifest:
    if isinstance(manifest, str | os.PathLike):
        return load_manifest(Path(manifest).expanduser())
    return manifest_of(as_documents(manifest), Path.cwd() / "<manifest>")


class _Display:
    """Prints permanent lines, and below them a status line that is rewritten in a terminal or a notebook."""

    def __init__(self, is_on: bool) -> None:
        self._is_on, self._shown = is_on, ""
        self._rewrites = is_on and ("ipykernel" in sys.modules or sys.stdout.isatty())

    def line(self, text: str) -> None:
        if self._is_on:
            self.status("")
            print(visible(text), flush=True)

    def status(self, text: str) -> None:
        if self._rewrites and (text := " ".join(visible(text).split())[:STATUS_WIDTH]) != self._shown:
            print(f"\r{' ' * len(self._shown)}\r{text}", end="", flush=True)
            self._shown = text
