"""Whole runs on folders with marked keys and labels: no marker reaches a sandbox, and no key the archive."""

import gzip
import json

import pytest

import hyperagents
from hyperagents.inputs.privacy.content import blocks_of
from support import layouts
from support.command import git
from support.layouts import KEY, LABEL, as_csv, rows_of, write_files
from support.manifests import LEAVE_A_NOTE, agent_files

# Each reports every file that it can find in its own folder and in its mount.
FILES = """
tops = [Path(__file__).parent, *(Path(v) for n, v in os.environ.items() if n.startswith("HYPERAGENTS_MOUNT_"))]
found = sorted({str(p.relative_to(top)) for top in tops for p in top.rglob("*") if not p.is_dir()})
found = [name for name in found if "__pycache__" not in name and not name.startswith(".git/")]
"""
SPY = agent_files(
    FILES + "return json.dumps(found), []",
    FILES + f"{LEAVE_A_NOTE}\nPath(repo_path, 'seen').write_text(json.dumps(found))",
)


def holders(marker, folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if any(marker.encode() in block for block in blocks_of(path))]


@pytest.mark.in_process
@pytest.mark.parametrize("seed", [1, 2])
def test_no_marker_reaches_a_sandbox_and_no_key_reaches_the_archive(workplace, seed):
    folder, rows = workplace.folder, rows_of(layouts.PHRASES[seed])
    drawn = {
        name: layouts.draw(folder / name, 4 * seed + number, rows, 0.7, SPY)
        for number, name in enumerate(("agent", "edit", "baseline", "mount"))
    }

    def run(generations):
        manifest = layouts.manifest(
            "data.csv",
            generations=generations,
            agent={"source": {"path": "."}, "mounts": [{"name": "index", "source": {"path": "../mount"}}]},
            verdict={"controls": [{"type": "Agent", "name": "old", "source": {"path": "../baseline"}}]},
        )
        write_files(folder / "agent", {"run.yaml": manifest, "data.csv": as_csv(rows)})
        write_files(folder / "edit", {"run.yaml": manifest, "data.csv": as_csv([*rows, rows[0] | {"text": "new"}])})
        workplace.environment["SOME_API_KEY"] = layouts.ENVIRONMENT_KEY
        workplace.command("run", "agent/run.yaml", "--out", workplace.out, "--no-sandbox")
        del workplace.environment["SOME_API_KEY"]  # whoever steers may be in another shell

    workplace.out = folder / "agent/runs/now"
    run(0)
    assert "as a credential file: " in workplace.command("steer", workplace.out, "--add", "edit", "--parent", 0)
    run(1)

    kept, trials = drawn["agent"].kept, workplace.trials()
    assert len(workplace.get().generations) == 3
    seen = {name for trial in trials for name in json.loads(trial["answer"])}
    assert {name for name in seen if not name.startswith("note-")} == kept | {"seen"}
    agents = workplace.export()
    assert set(json.loads(git(agents, "show", "gen-2:seen"))) == kept
    history = git(agents, "log", "--all", "--patch", "--text")
    assert "router.py" in history
    assert KEY not in history
    assert LABEL not in history
    assert holders(KEY, workplace.out) == holders(LABEL, workplace.out / "uploads") == []
    assert holders(LABEL, workplace.out / "data")  # the search can find a marker


def test_evolve_leaves_out_the_file_that_its_rows_came_from_and_goes_on_after_a_move(tmp_path):
    rows = rows_of(layouts.PHRASES[0])
    write_files(agent := tmp_path / "agent", SPY | {"data.csv": as_csv(rows), "old.gz": gzip.compress(as_csv(rows))})

    def evolve(out, generations):
        return hyperagents.evolve(agent, rows, model="offline", out=out, generations=generations, no_sandbox=True)

    run = evolve(agent / "runs/a", 0)
    assert {path.name for path in run.save(tmp_path / "seed").iterdir()} == SPY.keys()
    assert "left out of the agent, as a file that holds held-out rows: 'data.csv', 'old.gz'" in run.status.notices

    (tmp_path / "kept/for/later").mkdir(parents=True)
    run = evolve((agent / "runs/a").rename(tmp_path / "kept/for/later/a"), 1)
    assert (run.status.phase, len(run.objects.generations), run.status.notices) == ("Succeeded", 2, [])
