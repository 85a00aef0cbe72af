"""`watch`, `tree`, `diff`, `cost` and `report` on one real run, and its best agent on its own."""

import asyncio
import json
import os
import pty
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from hyperagents.archive.objects import load_objects
from hyperagents.archive.store import Bucket
from hyperagents.viewer.data.documents import select_documents
from support.command import HYPERAGENTS
from support.manifests import ROOT
from support.shown_run import MARKUP, SPELLED_OUT, shown_run


@pytest.fixture(scope="module")
def shown(tmp_path_factory, sandboxed):
    return shown_run(tmp_path_factory)


def on_a_terminal(shown, *arguments):
    ours, theirs = pty.openpty()
    environment = shown.environment | {"TERM": "xterm", "COLUMNS": "400", "LINES": "40"}
    with subprocess.Popen([HYPERAGENTS, *arguments], cwd=shown.folder, env=environment, stdout=theirs) as process:
        os.close(theirs)
        output = b""
        try:
            while block := os.read(ours, 2**16):
                output += block
        except OSError:  # how Linux says that the other end has closed
            pass
    os.close(ours)
    assert process.returncode == 0
    return output.decode()


def test_watch_follows_a_run_to_its_verdict_in_plain_lines(shown):
    watched = (shown.folder / "watched.txt").read_text()
    assert re.findall(r"^ +(\d)  \w+", watched, re.MULTILINE) == ["0", "1", "2", "3"]
    assert re.search(r"^Running: [12] of 3 children finished.*tokens, \$.* \| about \d+ \w+ left$", watched, re.M)
    assert "Improved: on 8 test tasks agent 1" in watched
    assert "\x1b" not in watched


def test_watch_ends_when_nothing_runs_a_folder(shown, tmp_path):
    shutil.copytree(shown.out, tmp_path / "killed")
    record = tmp_path / "killed/objects/run.json"
    record.write_text(record.read_text().replace('"phase":"Succeeded"', '"phase":"Running"'))
    assert "Nothing is running it" in shown.command("watch", tmp_path / "killed", code=3)


@pytest.mark.parametrize("arguments", ["watch out", "tree out", "diff out best", "cost out"])
def test_hostile_text_cannot_steer_a_terminal(shown, arguments):
    output = on_a_terminal(shown, *arguments.split())
    assert SPELLED_OUT in output
    assert "\x1b[2J" not in output
    assert "\u202e" not in output


def test_diff_is_against_the_parent_or_between_two(shown):
    def files(diff):
        return re.findall(r"^diff --git a/(\S+)", diff, re.MULTILINE)

    best = shown.command("diff", "out", "best")
    assert files(best) == ["meta_agent.py", "note.md", "prompt.md"]
    assert f"\n+{SPELLED_OUT}\n" in best
    backwards = shown.command("diff", "out", "2", "seed")
    assert files(backwards) == ["meta_agent.py", "note.md"]
    assert "\n-# changed\n" in backwards


def test_cost_adds_up_to_what_the_provider_counted(shown):
    cost, tokens = (
        json.loads(shown.command("cost", "out", "-o", "json")),
        int((shown.folder / "tokens.txt").read_text()),
    )
    purposes = {name: spend["tokens"] for name, spend in cost["byPurpose"].items()}
    assert cost["total"] == {"tokens": tokens, "usd": pytest.approx(tokens / 10_000)}
    assert purposes["edits"] + purposes["scoring"] + purposes["verdict"] + purposes["probes"] == tokens
    preflight = purposes["probes"] / 2  # one request to each of two models
    assert sum(agent["edit"]["tokens"] for agent in cost["agents"]) + preflight == cost["byRole"]["meta"]["tokens"]
    assert [bool(agent["scoring"]["tokens"]) for agent in cost["agents"]] == [True, True, True, False]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("diff out 0", "the seed has no parent; name a child"),
        ("diff out 1 9", "has no agent 9"),
        ("diff out worst", "give an index, `best` or `seed`"),
        ("report out --out run.yaml", "run.yaml exists and is not an earlier report"),
        ("report out --out r.md --test-tasks", "a Markdown summary quotes no task"),
        ("report out --out r", "a report is HTML or Markdown; name a file such as r.html or r.md"),
        ("report out --out run.yaml/page.html", "--out: run.yaml/page.html cannot be written"),
        ("view runs/typo", "there is no folder runs/typo"),
        ("view run.yaml", "run.yaml is a file; give a run's output folder"),
        ("watch .", "holds no run"),
    ],
)
def test_bad_input_names_its_cause(shown, arguments, said):
    assert said in shown.command(*arguments.split(), code=2)


def test_the_report_is_written_again_with_plots_in_either_format(shown, tmp_path):
    for format in ("svg", "png"):
        shown.command("report", "out", "--out", tmp_path / "page.html", "--plots", tmp_path, "--format", format)
    page = (tmp_path / "page.html").read_text()
    assert "<h1>Improved</h1>" in page
    assert MARKUP not in page
    assert "not a language model" not in page
    words = [each.text for each in ElementTree.parse(tmp_path / "trial-by-spend.svg").iterfind(".//{*}text")]
    assert {"Score by dollar", "Mean", "Best's lineage"} <= set(words)
    for name in ("by-child", "by-spend", "front", "tree", "splits", "spend"):
        with Image.open(tmp_path / f"trial-{name}.png") as picture:
            assert picture.width > 1000
            assert len(set(picture.convert("L").tobytes())) > 20


def test_the_grids_are_the_same_without_the_evaluations(shown):
    bucket = Bucket(shown.out)
    objects = asyncio.run(load_objects(bucket))
    documents = asyncio.run(select_documents(objects, bucket, with_test=True))
    for split, totals in {"train": [0, 4, 0], "validation": [0, 4, 0], "test": [8, 0]}.items():
        assert [sum(each["scores"]) for each in documents[f"scores/parity/{split}"]["columns"]] == totals
    assert asyncio.run(select_documents(replace(objects, evaluations=[]), bucket, with_test=True)) == documents


def test_the_manuals_example_runs_the_best_agent_on_its_own(shown, provider, tmp_path):
    example = re.search(r"## Using the best agent.*?```sh\n(.*?)```", (ROOT / "docs/results.md").read_text(), re.S)[1]
    example = re.sub(r"https://\S+", provider.url, example).replace("gpt-4o-mini", "lookup")
    assert len(example.splitlines()) == 3
    assert f"OPENAI_BASE_URL={provider.url} " in example
    provider.key, provider.answers = "your-key", {"invoice": "billing"}
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/quickstart").symlink_to(shown.out)
    (programs := tmp_path / "bin").mkdir()
    # Python from outside the virtual environment, which has no hyperagents.
    for name, program in {"hyperagents": HYPERAGENTS, "python3": Path(sys.executable).resolve()}.items():
        (programs / name).symlink_to(program)
    environment = {"PATH": f"{programs}:{os.environ['PATH']}"}
    output = subprocess.check_output(["bash", "-ec", example], cwd=tmp_path, env=environment, text=True)
    assert output.splitlines()[-1] == "billing"


def test_the_command_is_also_a_kubectl_plugin():
    plugin = Path(HYPERAGENTS).with_name("kubectl-hyperagents")
    assert "Follow a run to its end" in subprocess.check_output([plugin, "--help"], text=True)
