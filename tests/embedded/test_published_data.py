"""Published data sets run as they are, from the manifest that `init` writes. Each skips without its data."""

import pytest

from hyperagents.inputs.documents import read_documents
from support.benchmarks import real

pytestmark = pytest.mark.in_process


@pytest.mark.parametrize(
    ("variable", "repository", "path", "read", "options"),
    [
        (
            "BANKING77",
            "PolyAI-LDN/task-specific-datasets",
            "banking_data",
            "train.csv: 10,003 train rows",
            {"label": "category", "showLabels": True},
        ),
        (
            "GSM8K",
            "openai/grade-school-math",
            "grade_school_math/data",
            "test.jsonl: 1,319 test rows",
            {"label": "answer", "scorer": "numeric"},
        ),
        (
            "BIG_BENCH_HARD",
            "suzgunmirac/BIG-Bench-Hard",
            "bbh/sports_understanding.json",
            "sports_understanding.json: 250 rows",
            {"label": "target"},
        ),
    ],
    ids=["Banking77", "GSM8K", "BIG-Bench Hard"],
)
def test_it_runs_with_no_script_in_between(workplace, variable, repository, path, read, options):
    data = real(variable, f"a checkout of {repository}").resolve() / path
    assert read in workplace.command("init", "--data", data, "--model", "offline")
    (run,) = read_documents(workplace.folder / "run.yaml")
    guessed = run["spec"]["domains"][0]["options"]
    assert options.items() <= guessed.items()
    workplace.command("domain", "check", "run.yaml")

    run["spec"]["generations"], guessed["perSplit"] = 1, 30
    objects = workplace.run([run])
    assert objects.status["phase"] == "Succeeded"
    assert objects.status["prepared"]["domains"][0]["sizes"] == {"train": 30, "validation": 30, "test": 30}
    trials = workplace.trials()
    assert {trial["agent"] for trial in trials if trial["purpose"] != "control"} == {0, 1}
    assert not any(trial["fault"] for trial in trials)
    assert any(trial["valid"] for trial in trials if trial["agent"] == 1)
