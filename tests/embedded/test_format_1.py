"""Archives that release 0.1.0 wrote, read and resumed through the command alone. Never make one of them anew.

An agent is right on as many of every four tasks as its file `skill` says. The seed's is 1, and each edit adds 1.

- `1` is finished, and made no model call.
- `1-halfway` was killed while agent 1 answered its validation tasks, with a lease open. Its domain grades in the
  sandbox, so two answers are stored and not yet graded.
- `1-ensemble` is finished. Its ensembles get one more of every four right, its seed crashes on task 3, and it has a
  user's Evaluation.
"""

import base64
import csv
import gzip
import json
import re
import shutil
from dataclasses import dataclass
from statistics import fmean

import pytest
import yaml

import hyperagents
from hyperagents.viewer.data.documents import select_documents
from support.command import Objects, git
from support.manifests import ROOT

pytestmark = pytest.mark.in_process
TOKENS_OF_A_TASK, TOKENS_OF_AN_EDIT = 20, 23
OPEN_LEASE = 9281
FIRST_EDIT = "@@ -1 +1 @@\n-1\n\\ No newline at end of file\n+2\n"


@dataclass(frozen=True)
class Stored:
    name: str
    phase: str
    scores: list[float | None]
    best: int
    test_scores: tuple[float, float] | None
    """The seed's and the best agent's."""
    figures_of_agent_1: dict[str, dict[str, float]]
    tokens_by_purpose: dict[str, int]
    scores_with_two_children: list[float]

    @property
    def tokens(self):
        return sum(self.tokens_by_purpose.values())


FINISHED = Stored(
    name="1",
    phase="Succeeded",
    scores=[0.25, 0.5],
    best=1,
    test_scores=(0.25, 0.5),
    figures_of_agent_1={"domains": {"train": 0.5, "validation": 0.5, "test": 0.5}, "ensemble": {}},
    tokens_by_purpose={},
    scores_with_two_children=[0.25, 0.5, 0.75],
)
HALFWAY = Stored(
    name="1-halfway",
    phase="Running",
    scores=[0.25, None],
    best=0,
    test_scores=None,
    figures_of_agent_1={"domains": {"train": 0.5}, "ensemble": {}},
    tokens_by_purpose={"edits": TOKENS_OF_AN_EDIT, "scoring": 8 * TOKENS_OF_A_TASK},
    scores_with_two_children=[0.25, 0.5, 0.75],
)
ENSEMBLE = Stored(
    name="1-ensemble",
    phase="Succeeded",
    scores=[0.5, 0.75],
    best=1,
    test_scores=(0.5, 0.75),
    figures_of_agent_1={
        "domains": {"train": 0.5, "validation": 0.5},
        "ensemble": {"train": 0.75, "validation": 0.75, "test": 0.75},
    },
    tokens_by_purpose={
        "edits": TOKENS_OF_AN_EDIT,
        "scoring": 32 * TOKENS_OF_A_TASK,
        "verdict": 32 * TOKENS_OF_A_TASK,
        "evaluations": 4 * TOKENS_OF_A_TASK,
    },
    scores_with_two_children=[0.5, 0.75, 1],
)
each_archive = pytest.mark.parametrize("stored", [FINISHED, HALFWAY, ENSEMBLE], ids=lambda stored: stored.name)


def unpack(workplace, stored):
    shutil.unpack_archive(ROOT / f"tests/archives/{stored.name}.tar.gz", workplace.folder)


def contents(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


@pytest.fixture
def read(workplace, stored):
    """Runs a command on the unpacked archive, and checks that it changed nothing there."""
    unpack(workplace, stored)
    before = contents(workplace.out)

    def read(command, *arguments, code=0):
        output = workplace.command(command, "out", *arguments, code=code)
        assert contents(workplace.out) == before, f"`{command}` changed the archive"
        return output

    return read


def assert_lists_the_agents(output, stored):
    for index, score in enumerate(stored.scores):
        standing = "Interrupted" if score is None else rf"Scored +{score:.3f}" + " +best" * (index == stored.best)
        assert re.search(rf"\b{index} +{'from 0' if index else 'seed'} +{standing}", output), output


def scores_of_verdict(objects):
    verdict = objects.status.get("verdict")
    return verdict and (verdict["seedScore"], verdict["bestScore"])


@each_archive
def test_get(read, stored):
    objects = Objects(json.loads(read("get", "-o", "json")))
    assert (objects.status["phase"], objects.scores, objects.parents) == (stored.phase, stored.scores, [None, 0])
    assert objects.status["best"] == {"generation": stored.best, "score": stored.scores[stored.best]}
    assert objects.status["spend"]["tokens"] == stored.tokens
    assert scores_of_verdict(objects) == stored.test_scores
    assert_lists_the_agents(read("get"), stored)


@each_archive
def test_watch_and_tree(read, stored):
    watched = read("watch", "--once", code=0 if stored.phase == "Succeeded" else 3)
    assert stored.phase in watched
    assert re.search(rf"Spend .* {stored.tokens:,} (of|tokens)", watched)
    assert_lists_the_agents(watched, stored)
    assert_lists_the_agents(read("tree"), stored)


@each_archive
def test_scores(read, stored):
    figures = json.loads(read("scores", 1, "-o", "json"))
    for answerer, expected in stored.figures_of_agent_1.items():
        assert {split: report["score"] for split, report in figures[answerer]["parity"].items()} == expected
    assert f"Agent {stored.best} on parity, train" in read("scores")


@each_archive
def test_logs(read, stored):
    edit, task = read("logs", 1), read("logs", 1, "--task", 2)
    assert all(line in task for line in ("score: 1.0", "prediction: odd", "expected: odd"))
    if stored.tokens:
        assert re.search(r'What should change\?.*\{"response": "unknown"\}', edit, re.DOTALL)
        assert re.search(r'number 001.*\{"response": "unknown"\}', task, re.DOTALL)
    else:
        assert "no model call" in edit


@each_archive
def test_diff_and_verify(read):
    assert FIRST_EDIT in read("diff", 1)
    assert "is whole" in read("verify")


@each_archive
def test_cost(read, stored):
    cost = json.loads(read("cost", "-o", "json"))
    assert cost["total"]["tokens"] == stored.tokens
    assert {
        name: spend["tokens"] for name, spend in cost["byPurpose"].items() if spend["tokens"]
    } == stored.tokens_by_purpose
    edit = stored.tokens_by_purpose.get("edits", 0)
    assert [cost["byRole"][role]["tokens"] for role in ("meta", "task")] == [edit, stored.tokens - edit]
    assert [agent["edit"]["tokens"] for agent in cost["agents"]] == [0, edit]
    assert f"Spent {stored.tokens:,} " in read("cost")


@each_archive
def test_report(workplace, read, stored):
    read("report", "--out", "report.html")
    page = (workplace.folder / "report.html").read_text()
    assert all(f"{score:.3f}" in page for score in stored.scores if score is not None)
    assert ("<title>trial: Inconclusive" in page) == bool(stored.test_scores)
    packed = re.search(r'<script id="details"[^>]*>([^<]*)', page)[1]
    details = gzip.decompress(base64.b64decode(packed)).decode()
    assert "diff --git a/skill b/skill" in details
    assert ("What should change?" in details) == bool(stored.tokens)
    with_test = hyperagents.load(workplace.out).read(select_documents, with_test=True)
    grids = [grid for path, grid in with_test.items() if re.fullmatch("scores/.*/test", path)]
    means = tuple(fmean(column["scores"]) for grid in grids for column in reversed(grid["columns"]))
    assert means == (stored.test_scores or ())


@each_archive
def test_export_as_git_and_as_a_patch(workplace, read, stored):
    read("export", "--git", "agents")
    skills = [git(workplace.folder / "agents", "show", f"{name}:skill") for name in ("gen-0", "gen-1", "best")]
    assert skills == ["1", "2", str(stored.best + 1)]
    if stored.best:
        assert FIRST_EDIT in read("export", "--patch", "-")
    else:
        assert "there is no patch" in read("export", "--patch", "-", code=2)


@each_archive
def test_export_as_a_folder(workplace, read, stored):
    def rows(path):
        with (records / path).open(newline="") as file:
            return list(csv.DictReader(file))

    read("export", "--folder", "records")
    records = workplace.folder / "records"
    seed_rows = sorted(rows("gen_initial/parity_eval_val/predictions.csv"), key=lambda row: row["question_id"])
    assert [(row["question_id"], row["label"], row["prediction"], float(row["score"])) for row in seed_rows] == [
        ("5", "even", "even", 1),
        ("6", "odd", "wrong", 0),
        ("7", "even", "wrong", 0),
        ("8", "odd", "wrong", 0),
    ]
    transcript = (records / "gen_initial/parity_eval/agent_evals/chat_history_1.md").read_text()
    assert ("number 000" in transcript) == bool(stored.tokens)
    assert (records / "gen_1").exists() == (stored.scores[1] is not None)
    if stored.test_scores:
        table = "predictions_ensemble_parity_test.csv" if stored is ENSEMBLE else "parity_eval_test/predictions.csv"
        means = [fmean(float(row["score"]) for row in rows(f"{agent}/{table}")) for agent in ("gen_initial", "gen_1")]
        assert tuple(means) == stored.test_scores
        assert FIRST_EDIT in (records / "gen_1/agent_output/model_patch.diff").read_text()


@pytest.mark.parametrize("stored", [ENSEMBLE], ids=[ENSEMBLE.name])
def test_a_crash_and_a_users_evaluation_are_kept(read):
    crash = read("logs", 0, "--task", 3)
    assert all(part in crash for part in ("ValueError: two is too hard", "valid: False", "by the ensemble"))
    status = Objects(json.loads(read("get", "-o", "json"))).evaluations["second-look"]["status"]
    assert (status["phase"], status["splits"]["validation"]["score"]) == ("Succeeded", 0.5)


def run_with_two_children(workplace, out):
    run, *others = yaml.safe_load_all((workplace.folder / "run.yaml").read_text())
    run["spec"]["generations"] = 2
    workplace.write([run, *others])
    workplace.command("run", "run.yaml", "--out", out)
    return Objects(json.loads(workplace.command("get", out, "-o", "json")))


def results_by_agent(objects):
    """Without usage, which format 1 did not record."""
    tables = [each["status"].get(table, {}) for each in objects.generations for table in ("domains", "ensemble")]
    return [{split: total | {"usage": None} for split, total in table.get("parity", {}).items()} for table in tables]


@pytest.mark.usefixtures("sandboxed")
@each_archive
def test_it_goes_on_to_the_scores_of_a_clean_run(workplace, stored):
    unpack(workplace, stored)
    resumed, clean = run_with_two_children(workplace, "out"), run_with_two_children(workplace, "clean")
    assert resumed.scores == clean.scores == stored.scores_with_two_children
    assert results_by_agent(resumed) == results_by_agent(clean)
    seeds = [each.generations[0]["status"]["domains"]["parity"]["train"] for each in (resumed, clean)]
    assert [seed.get("usage") is None for seed in seeds] == [True, False]
    assert scores_of_verdict(resumed) == scores_of_verdict(clean) == (resumed.scores[0], resumed.scores[2])
    assert "is whole" in workplace.command("verify", "out")


@pytest.mark.usefixtures("sandboxed")
def test_stored_answers_are_not_asked_for_again_and_an_open_lease_counts_as_spent(workplace):
    unpack(workplace, HALFWAY)
    answers = workplace.out.glob("scores/*/search/parity/validation/0.answer.json")
    (ungraded,) = (answer for answer in answers if not answer.with_name("0.json").exists())
    # The agent would answer rightly again, so a lower score shows that the stored answer was graded.
    ungraded.write_text(ungraded.read_text().replace("even", "spoilt"))
    assert run_with_two_children(workplace, "out").scores[1] == 0.25
    cost = json.loads(workplace.command("cost", "out", "-o", "json"))
    assert cost["lost"]["tokens"] == OPEN_LEASE
    assert cost["total"]["tokens"] > OPEN_LEASE + HALFWAY.tokens
