"""The real command, in a folder of its own."""

import asyncio
import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest
import yaml

import hyperagents
from hyperagents.archive.objects import load_objects
from hyperagents.archive.store import Bucket
from hyperagents.cli.main import main

HYPERAGENTS = str(Path(sys.executable).with_name("hyperagents"))


def until(condition, what, seconds=300, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(pause)
    return value


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True, check=True).stdout


class Objects:
    """What `hyperagents get -o json` prints."""

    def __init__(self, listed):
        (self.run,) = (item for item in listed["items"] if item["kind"] == "EvolutionRun")
        self.status = self.run["status"]
        self.generations = [item for item in listed["items"] if item["kind"] == "Generation"]
        self.evaluations = {item["metadata"]["name"]: item for item in listed["items"] if item["kind"] == "Evaluation"}
        self.outcomes = [generation["status"].get("outcome") for generation in self.generations]
        self.parents = [generation["spec"].get("parent") for generation in self.generations]
        self.scores = [generation["status"].get("score") for generation in self.generations]
        self.messages = [generation["status"].get("message") for generation in self.generations]

    @property
    def stall(self):
        return next(each for each in self.status["conditions"] if each["type"] == "Stalled")["reason"]


class Workplace:
    def __init__(self, folder):
        self.folder, self.out, self.program = folder, folder / "out", [HYPERAGENTS]
        # No test may spend a real key.
        self.environment = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}

    def write(self, documents):
        (self.folder / "run.yaml").write_text(yaml.safe_dump_all(documents))

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([*self.program, *map(str, arguments)], cwd=self.folder, env=self.environment, **pipes)

    def command(self, *arguments, code=0):
        with self.start(*arguments) as process:
            try:
                output, _ = process.communicate()
            finally:
                process.kill()
        assert process.returncode == code, output
        assert code != 2 or "Traceback" not in output
        return output

    @contextlib.contextmanager
    def viewing(self, *arguments):
        """Yields the address that `hyperagents view` prints, and its process."""
        with self.start("view", *arguments) as server:
            try:
                said = server.stdout.readline()
                assert said.startswith("Open http://127.0.0.1:"), said + server.stdout.read()
                yield said.split()[1], server
            finally:
                server.kill()

    def run(self, documents, *flags, code=0, out="out"):
        self.write(documents)
        self.out = self.folder / out
        self.output = self.command("run", "run.yaml", "--out", out, *flags, code=code)
        return self.get() if code != 2 else None

    def get(self):
        return Objects(asyncio.run(load_objects(Bucket(self.out))).as_list())

    def export(self):
        folder = self.folder / ("agents" if self.out.name == "out" else f"{self.out.name}-agents")
        self.command("export", self.out, "--git", folder)
        return folder

    def results(self, commit, split):
        """An agent's own trials on a split."""
        files = (self.out / "trials" / commit / "search").glob(f"*/{split}/*.0.jsonl")
        return [json.loads(file.read_text().partition("\n")[0]) for file in sorted(files)]

    def trials(self):
        return hyperagents.load(self.out).trials().to_pylist()


class QuickWorkplace(Workplace):
    """Its commands run in this process, which saves each the seconds that importing takes. Workers are still real."""

    def command(self, *arguments, code=0):
        output, handler = io.TextIOWrapper(io.BytesIO(), write_through=True), signal.getsignal(signal.SIGINT)
        with (
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(output),
            contextlib.redirect_stderr(output),
            mock.patch.dict(os.environ, self.environment, clear=True),
            mock.patch.object(sys, "argv", ["hyperagents", *map(str, arguments)]),
            pytest.raises(SystemExit) as ending,
        ):
            main()
        signal.signal(signal.SIGINT, handler)
        said = output.buffer.getvalue().decode()
        assert (ending.value.code or 0) == code, said
        return said
