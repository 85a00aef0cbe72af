"""Makes a release's four archives with the installed product: `python tests/archives/make.py 0.3.0`.

Each holds what the user wrote, the run's folder `out`, and `seen.json`: what that release read from the folder.
tests/embedded/test_released_archives.py holds later releases to it. An archive that exists is never made again.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.command import HYPERAGENTS, Workplace, until
from support.manifests import ASK_THE_MODEL, BUDGET, BY_SKILL, ROOT, TABLE, agent_files, documents, evaluation
from support.stored_runs import read_whole

CRASH = 'if inputs["text"] == "number 003" and Path("skill").read_text() == "1":\n    raise ValueError("too hard")'
RAISE_SKILL = f"""
inputs = dict(text="What should change?")
{ASK_THE_MODEL}
Path(repo_path, "skill").write_text(str(int(Path(repo_path, "skill").read_text()) + 1))
"""
PROGRAM = """\
import csv
import sys

import hyperagents


def right_team(row, answer):
    if answer.strip().lower() == row["team"]:
        return 1
    return 0, f"This one belongs to {row['team']}."


with open("tickets.csv", newline="") as file:
    rows = list(csv.DictReader(file))

run = hyperagents.evolve(
    agent="Which team should get this ticket: billing, shipping, accounts or hardware?\\n\\n{text}",
    data=rows,
    label="team",
    metric=right_team,
    model="offline",
    generations=int(sys.argv[1]),
    out="out",
    spec={"parallelism": 1},
)
"""


def write_manifest(workplace):
    """An agent is right on as many of every four tasks as its `skill` says. Returns the command that runs it."""
    agent = agent_files(CRASH + ASK_THE_MODEL + "time.sleep(0.05)" + BY_SKILL, RAISE_SKILL) | {"skill": "1"}
    manifest = documents(
        agent=agent,
        table=TABLE,
        domain={"concurrency": 1},
        generations=2,
        budget=BUDGET,
        search={"parentSelection": {"type": "Latest"}},
        steering={"hints": ["Raise the skill."]},
        verdict={"controls": [{"type": "FewShot"}]},
    )
    workplace.write([*manifest, evaluation("second-look", "trial", splits=["validation"])])
    return [HYPERAGENTS, "run", "run.yaml", "--out", "out"]


def write_program(workplace):
    tickets = (ROOT / "examples/tickets.csv").read_text().splitlines(keepends=True)
    (workplace.folder / "tickets.csv").write_text("".join(tickets[:41]))
    (workplace.folder / "program.py").write_text(PROGRAM)
    return [sys.executable, "program.py", "2"]


def is_scoring_a_child(out):
    agents = [folder for folder in out.glob("trials/*") if any(folder.glob("search/*/*/*.jsonl"))]  # not a draft's
    return len(agents) > 1


def without_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def make(file, write, is_halfway):
    with tempfile.TemporaryDirectory() as folder:
        workplace = Workplace(Path(folder))
        # A run stores its folder's path, so it gets one that says nothing of this machine.
        in_mnt = ["bwrap", "--dev-bind", "/", "/", "--bind", folder, "/mnt", "--chdir", "/mnt"]
        with subprocess.Popen([*in_mnt, *write(workplace)], env=workplace.environment, start_new_session=True) as run:
            if is_halfway:
                until(lambda: is_scoring_a_child(workplace.out), "a child's first trial", pause=0.005)
                os.killpg(run.pid, signal.SIGKILL)
        assert run.returncode == (-signal.SIGKILL if is_halfway else 0)
        workplace.command("verify", "out")
        (workplace.folder / "seen.json").write_text(json.dumps(read_whole(workplace)))
        with contextlib.chdir(folder), tarfile.open(file, "x:gz") as packed:
            for name in sorted(os.listdir()):
                packed.add(name, filter=without_owner)


if __name__ == "__main__":
    (release,) = sys.argv[1:]
    for origin, write in (("manifest", write_manifest), ("evolve", write_program)):
        for state in ("finished", "halfway"):
            if not (file := ROOT / f"tests/archives/{release}-{origin}-{state}.tar.gz").exists():
                make(file, write, state == "halfway")
