"""A user's repository, and the archive of a finished run that is written directly, so that a test runs no Job."""

import asyncio
import json
import os
import subprocess
import tempfile
from pathlib import Path

import hyperagents
from hyperagents.api.base import SPLITS
from hyperagents.api.evaluation import SplitScore
from hyperagents.api.generation import GenerationSpec, GenerationStatus
from hyperagents.api.run import Best, EvolutionRun, Prepared, PreparedDomain, RunStatus
from hyperagents.api.spec import Stage
from hyperagents.api.spend import Spend
from hyperagents.api.verdict import Verdict
from hyperagents.archive import layout
from hyperagents.archive.history import History
from hyperagents.archive.store import Bucket, mark_format
from hyperagents.archive.tree import File
from hyperagents.reconcile import names
from hyperagents.records.line import EarlierRun, Line
from support.manifests import run_document
from support.world import IN_FORCE

TASKS = {
    "train": "Maria Lopez cannot log in with order 88231",
    "validation": "reset password",
    "test": "the parcel from Leeds came twice on Monday",
}
COST = {"tokens": 120, "usd": 0.002, "seconds": 0.4}
CONVINCING = {
    "result": "Improved",
    "convincing": True,
    "tasks": 80,
    "children": 1,
    "test_looks": 1,
    "seed_score": 0.5,
    "best_score": 0.8,
    "difference": 0.3,
    "low": 0.18,
    "high": 0.42,
    "seed_cost": COST,
    "best_cost": COST | {"tokens": 150},
}
GH = """#!/bin/sh
printf '%s\\n' "$@" > "$HOME/gh-arguments"; cat > "$HOME/gh-body"
[ -e "$HOME/gh-error" ] && cat "$HOME/gh-error" >&2 && exit 1
echo https://example.invalid/pull/7
"""


def own_git_settings(home, monkeypatch):
    home.mkdir(exist_ok=True)
    settings = "[user]\nname = Ada\nemail = ada@example.invalid\nuseConfigOnly = true\n[init]\ndefaultBranch = main\n"
    (home / "gitconfig").write_text(settings)
    for name in [each for each in os.environ if each.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (home / "bin").mkdir()
    (home / "bin" / "gh").write_text(GH)
    (home / "bin" / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")


def as_tree(files):
    return {
        path: each if isinstance(each, File) else File(each.encode() if isinstance(each, str) else each)
        for path, each in files.items()
        if each is not None
    }


class Repo:
    def __init__(self, folder, files=None):
        self.folder = folder
        if not folder.exists():
            folder.mkdir()
            self.git("init")
        if files:
            self.commit(files)

    def __fspath__(self):
        return str(self.folder)

    def bytes(self, *arguments):
        return subprocess.run(["git", "-C", self.folder, *arguments], capture_output=True, check=True).stdout

    def git(self, *arguments):
        return self.bytes(*arguments).decode().strip()

    def write(self, files):
        """None deletes a file."""
        for path in files:
            (self.folder / path).unlink(missing_ok=True)
        for path, file in as_tree(files).items():
            (place := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            if file.is_link:
                place.symlink_to(file.content.decode())
            else:
                place.write_bytes(file.content)
                place.chmod(0o755 if file.executable else 0o644)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-m", "A change")

    def clone(self, name, *flags):
        self.git("clone", *flags, f"file://{self.folder}", self.folder.with_name(name))
        return Repo(self.folder.with_name(name))

    def file(self, branch, path):
        return self.bytes("cat-file", "blob", f"{branch}:{path}")

    def changes(self, branch):
        """By path, the lines that the branch's commit adds and removes."""
        rows = self.git("show", "--numstat", "--no-renames", "-z", "--format=", branch).split("\0")
        return {path: f"+{more} -{fewer}" for more, fewer, path in (row.split("\t") for row in rows if row)}

    def message(self, branch):
        return self.git("show", "--no-patch", "--format=%B", branch)

    def state(self):
        """Every file, with git's own."""
        files = (each for each in self.folder.rglob("*") if each.is_file())
        return {str(each.relative_to(self.folder)): each.read_bytes() for each in files}


def finished_run(out, seed, *edits, verdict=None, earlier=(), summary=None, prepared=None, agent=None, **spec):
    """Each edit makes a better child of the agent before it. `earlier` are the seeds of a line, the oldest first."""
    out.mkdir()
    source = {"source": {"path": "agent"}}
    run = EvolutionRun.model_validate(run_document("tickets", agent=source if agent is None else agent, **spec))
    run = run.but(metadata=run.metadata.but(uid="run"))
    store, agents = Bucket(out), []

    async def write(history):
        await mark_format(store)
        files, parent = {}, None
        for index, edit in enumerate([seed, *edits]):
            await history.save(store, commit := history.commit(as_tree(files := files | edit), parent, ""), parent)
            scores = {"parity": dict.fromkeys(("train", "validation"), SplitScore(score=0.5 + index / 10, scored=1))}
            status = GenerationStatus(
                phase="Done", outcome="Scored", commit=(parent := commit), domains=scores, stages=1
            )
            agent = names.new_generation(
                run, GenerationSpec(run=run.name, index=index, parent=index - 1 if index else None)
            )
            agents.append(agent.but(status=status.but(summary=summary, score=0.5 + index / 10)))
        runs = []
        for number, files in enumerate(earlier):
            with History(Path(scratch, f"earlier-{number}")) as other:
                await other.save(store, commit := other.commit(as_tree(files), None, "earlier"), None)
            runs.append(EarlierRun(name=f"week-{number}", uid=str(number), seed=commit))
        await store.put(layout.LINE, Line(runs=runs).encode())
        for split, text in TASKS.items():
            await store.put(layout.tasks("d", split, 0), json.dumps({"id": split, "inputs": {"text": text}}).encode())
        domain = PreparedDomain(name="parity", digest="d", sizes=dict.fromkeys(SPLITS, 1), stages=[Stage()], **IN_FORCE)
        facts = {"seed_commit": agents[0].status.commit, "domains": [domain], "agent_folder": "bot"}
        status = RunStatus(
            phase="Running" if verdict is False else "Succeeded",
            best=Best(generation=len(edits), score=0.5),
            spend=Spend(usd=1.25, tokens=90_000),
            prepared=Prepared(**facts | (prepared or {})),
            verdict=None if verdict is False else Verdict(**CONVINCING | {"generation": len(edits)} | (verdict or {})),
        )
        for each in (run.but(status=status), *agents):
            await store.put(layout.record(each), each.encode())

    with tempfile.TemporaryDirectory() as scratch, History(Path(scratch, "own")) as history:
        asyncio.run(write(history))
    return hyperagents.load(out)
