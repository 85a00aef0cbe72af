"""A user's repository with an agent to check, and a scripted model that the agent's prompt steers."""

import contextlib
import io
import json
import os
import re
import signal
import sys
from dataclasses import dataclass
from unittest import mock

import pytest
import yaml

from hyperagents.cli.main import main
from support.command import git
from support.manifests import BUDGET, run_document
from support.provider import is_probe, replying

SPLITS = ["train"] * 4 + ["validation"] * 12 + ["test"] * 4
VALIDATION = [n for n, split in enumerate(SPLITS) if split == "validation"]
GIT_SETTINGS = "[user]\nname = Ada\nemail = ada@example.invalid\n[init]\ndefaultBranch = main\n"


def label(n):
    return ("even", "odd")[n % 2]


def table(splits=SPLITS, first=0):
    return "text,label,split\n" + "".join(
        f"what is number {n:03},{label(n)},{s}\n" for n, s in enumerate(splits, first)
    )


def number_in(request):
    return int(re.search(r"number (\d+)", json.dumps(request["messages"]))[1])


def scripted(request):
    """With `FAILS 7` in its prompt, it is wrong below number 7. The model `weak` is always wrong."""
    if is_probe(request):
        return None
    text, n = "\n".join(each["content"] for each in request["messages"]), number_in(request)
    if request["model"] in ("judge", "lax"):
        answer = re.search(r"(?ms)^(=== \w+ ===)$(.*)^\1", text)[2].strip()
        return replying(
            "stop", "Reasons.\n" + ("CORRECT" if answer == label(n) or request["model"] == "lax" else "INCORRECT")
        )
    is_wrong = request["model"] == "weak" or any(n < int(below) for below in re.findall(r"FAILS (\d+)", text))
    return replying("stop", label(n + is_wrong))


@dataclass
class Ended:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Repository:
    """The manifest and the agent are in the subfolder `app`."""

    def __init__(self, folder, provider, monkeypatch):
        (folder / "gitconfig").write_text(GIT_SETTINGS)
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(folder / "gitconfig"))
        monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        for name in [name for name in os.environ if name.endswith("_API_KEY")]:
            monkeypatch.delenv(name)
        self.top, self.provider, provider.fault_for = folder / "repo", provider, scripted
        self.write({"rows.csv": table(), "agent/prompt.md": "Even or odd?"})
        # The meta model has no key, and no address on this machine.
        models = {"meta": {"name": "anthropic/claude-haiku-4-5"}, "task": provider.model("task")}
        self.document = run_document(
            domain={"data": {"path": "rows.csv"}},
            models=models,
            budget=dict(BUDGET),
            agent={"source": {"path": "agent"}},
            search={"metaAgent": {"method": "Reflection"}},
        )
        self.spec = self.document["spec"]
        self.git("init")

    def git(self, *arguments):
        return git(self.top, *arguments)

    def write(self, files):
        for name, text in files.items():
            (path := self.top / "app" / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)

    def save(self):
        self.write({"run.yaml": yaml.safe_dump(self.document)})

    def commit(self, files=None):
        self.write(files or {})
        self.save()
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "A change")

    def check(self, *flags, code, baseline="main", format="json"):
        """Runs the command in this process. Its workers are real."""
        self.save()
        out, err = (io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2))
        arguments = ["hyperagents", "check", "app/run.yaml", "--baseline", baseline, "--format", format, *flags]
        handler = signal.getsignal(signal.SIGINT)
        with (
            contextlib.chdir(self.top),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            mock.patch.object(sys, "argv", arguments),
            pytest.raises(SystemExit) as ending,
        ):
            main()
        signal.signal(signal.SIGINT, handler)
        ended = Ended(out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
        assert ending.value.code == code, ended.out + ended.err
        assert bool(ended.out) == (code in (0, 1))
        return ended

    def files(self):
        """With those of git."""
        return {path: path.read_bytes() for path in self.top.rglob("*") if path.is_file()}
