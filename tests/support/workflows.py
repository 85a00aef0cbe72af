"""Runs the `run:` steps of a sample workflow as GitHub would, each time on a fresh machine."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from support.command import git
from support.manifests import ROOT

# Releases are folders. Every call is logged with its token.
GH = r"""#!/usr/bin/env bash
set -eu
echo "$GH_TOKEN gh $*" >> "$GITHUB/calls"
case "$1 $2" in
  "repo view") cat "$GITHUB/visibility" ;;
  "release list") test ! -e "$GITHUB/down"; test -e "$GITHUB/latest" && echo 1 || echo 0 ;;
  "release download") cat "$GITHUB/latest/run.tar.gz" ;;
  "release create") mkdir "$GITHUB/$3"; cp "$4" "$GITHUB/$3/"; ln -sfn "$3" "$GITHUB/latest" ;;
  "pr create") cat > "$GITHUB/body"; echo https://github.invalid/pull/1 ;;
  "auth setup-git") ;;
  *) exit 64 ;;
esac
"""
# These would change the machine.
LOGGED = '#!/bin/sh\necho "- ${0##*/} $*" >> "$GITHUB/calls"\n'


def workflow(name):
    return yaml.safe_load((ROOT / "examples" / "github" / f"{name}.yaml").read_text())


class GitHub:
    def __init__(self, repository):
        self.folder = repository.top.with_name("github")
        self.remote, self.runs = self.folder / "remote.git", 0
        (self.folder / "bin").mkdir(parents=True)
        for name, script in {"gh": GH, "sudo": LOGGED, "pipx": LOGGED}.items():
            (program := self.folder / "bin" / name).write_text(script)
            program.chmod(0o755)
        (self.folder / "visibility").write_text("PRIVATE")
        git(self.folder, "init", "--bare", self.remote)
        repository.git("remote", "add", "origin", self.remote)

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    def run(self, name, branch="main", secrets=(), **settings):
        """Returns the job's exit code. `settings` are what the user fills in."""
        whole, machine = workflow(name), Path(tempfile.mkdtemp(dir=self.folder))
        (job,) = whole["jobs"].values()
        self.runs, self.log, self.summary = self.runs + 1, "", machine / "summary"
        context = {"github.token": "job-token"} | {f"secrets.{key}": value for key, value in dict(secrets).items()}
        usual = os.environ | whole["env"] | settings
        usual |= {"PATH": f"{self.folder / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"}
        usual |= {"GITHUB": self.folder, "GITHUB_STEP_SUMMARY": self.summary, "RUNNER_TEMP": machine}
        usual |= {"GITHUB_RUN_ID": str(self.runs), "GITHUB_RUN_ATTEMPT": "1"}
        assert whole["defaults"]["run"]["shell"] == "bash"
        checkout, *steps = job["steps"]
        depth = [f"--depth={depth}"] if (depth := checkout["with"]["fetch-depth"]) else []
        git(machine, "clone", *depth, "--branch", branch, self.remote.as_uri(), "workspace")
        for step in steps:
            own = {
                key: re.sub(r"\$\{\{ (.*?) }}", lambda found: context.get(found[1], ""), value)
                for key, value in step.get("env", {}).items()
            }
            command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(command, cwd=machine / "workspace", env=usual | own, capture_output=True, text=True)
            self.log += done.stdout + done.stderr
            if done.returncode:
                return done.returncode
        return 0
