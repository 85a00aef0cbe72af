"""Reading SWE-bench rows, and the fields of a domain that choose among them."""

import csv
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from support.container_tasks import by_id, domain, row, write_rows
from support.manifests import BUDGET, run_document

OWN_MODEL = {"name": "openai/own", "apiBase": "http://127.0.0.1:1/v1"}


def many_rows(tmp_path):
    sizes = {"big": 60, "middle": 30, "small": 9}
    rows = [row(f"own__{name}-{n}", repo=f"own/{name}") for name, size in sizes.items() for n in range(size)]
    return write_rows(tmp_path / "rows.jsonl", rows)


def repositories(dataset):
    return {split: Counter(task.inputs["repo"] for task in tasks) for split, tasks in dataset.splits.items()}


def test_rows_are_split_by_repository(load_dataset, tmp_path):
    for counts in repositories(load_dataset("swebench", many_rows(tmp_path))).values():
        assert all(abs(counts[f"own/{name}"] - n) <= 1 for name, n in {"big": 20, "middle": 10, "small": 3}.items())
    held = repositories(
        load_dataset("swebench", many_rows(tmp_path), options={"holdOut": ["own/small"], "sizes": {"train": 70}})
    )
    assert held["test"] == {"own/small": 9}
    assert (held["train"].total(), held["validation"].total()) == (70, 20)


def test_a_row_keeps_its_patch_whole_in_each_format_and_hides_all_but_the_problem(load_dataset, tmp_path):
    given = row("a-1", patch="@@ -1,2 +1,2 @@\n-a\n+b\n  \n", FAIL_TO_PASS='["t"]')
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([given.keys(), given.values()])
    files = [tmp_path / "rows.csv", write_rows(tmp_path / "rows.jsonl", [given])]
    first, second = (
        by_id(load_dataset("swebench", file, options={"image": "mirror.test/{image}"}))["a-1"] for file in files
    )
    assert first == second
    assert first.inputs == {"problem_statement": given["problem_statement"], "repo": given["repo"]}
    assert (first.hidden["patch"], first.containers.verifier.image) == (given["patch"], "mirror.test/example/image")
    assert given["hints_text"] not in json.dumps(first.wire())


@pytest.mark.parametrize(
    ("changes", "fields", "message"),
    [
        ({"eval_script": None}, {}, "from before swebench 5"),
        ({"image_assets": "http://a.test/b"}, {}, "none of its tasks can be run. 1 skipped for files that the tests"),
        ({"image": " "}, {}, "line 1 has no image"),
        ({"FAIL_TO_PASS": "['a' 'b']"}, {}, "FAIL_TO_PASS of line 1 is not a JSON list"),
        ({}, {"options": {"holdOut": ["own/calculater"]}}, "options.holdOut: there is no repository .*own/calculator"),
        ({}, {"options": {"sizes": {"train": 2}}}, "options.sizes: they add up to 2, and there are 1"),
        ({}, {"sandbox": {"image": "mine"}}, r"\[0\].sandbox.image: each of these tasks has its own image"),
        ({}, {"tasksPerJob": 5}, r"\[0\].tasksPerJob"),
        ({}, {"allowHosts": {"verify": ["LocalHost:3141"]}}, "localhost is the container itself; .*127.0.0.2"),
        ({}, {"allowHosts": {"agent": ["127.0.0.1"]}}, "127.0.0.1 is the container itself"),
        ({}, {"allowHosts": {"agent": ["pypi.localhost"]}}, "pypi.localhost is the container itself"),
    ],
)
def test_bad_rows_and_idle_fields_are_refused(load_dataset, tmp_path, changes, fields, message):
    rows = [{name: value for name, value in row("a-1", **changes).items() if value is not None}]
    with pytest.raises(BadInput, match=message):
        load_dataset("swebench", write_rows(tmp_path / "rows.jsonl", rows), **fields)


def test_a_domain_without_containers_refuses_a_network(load_dataset, tmp_path):
    (tmp_path / "table.csv").write_text("text,label\n" + "".join(f"{n},{n % 2}\n" for n in range(12)))
    with pytest.raises(BadInput, match="allowHosts: only tasks in containers"):
        load_dataset("labels", "table.csv", allowHosts={"agent": ["a.test"]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_task_list_moves_no_task_to_another_split(load_dataset, tmp_path, encoding):
    whole = load_dataset("swebench", many_rows(tmp_path)).splits
    wanted = {split: tasks[3:5] for split, tasks in whole.items()}
    text = "# sound\r\n\r\n" + "".join(f" {task.id}\r\n" for tasks in wanted.values() for task in tasks)
    (tmp_path / "list").write_bytes(text.encode(encoding))
    assert load_dataset("swebench", "rows.jsonl", taskList={"path": "list"}).splits == wanted
    (tmp_path / "list").write_bytes("own__bog-1".encode(encoding))
    with pytest.raises(BadInput, match=r"\[0\].taskList: there is no task 'own__bog-1'.*own__big-1"):
        load_dataset("swebench", "rows.jsonl", taskList={"path": "list"})


def test_a_task_list_that_is_not_written_yet_says_how_to_make_it(load_dataset, tmp_path):
    with pytest.raises(Blocked, match=r"taskList: there is no file .*domain check --write` makes a list"):
        load_dataset("swebench", many_rows(tmp_path), taskList={"path": "sound.txt"})


def test_a_task_list_that_empties_train_is_named_as_the_cause(load_dataset, tmp_path):
    whole = load_dataset("swebench", many_rows(tmp_path)).splits
    (tmp_path / "list").write_text(whole["test"][0].id)
    with pytest.raises(BadInput, match=f"taskList: it names no train task.*such as '{whole['train'][0].id}'"):
        load_dataset("swebench", "rows.jsonl", taskList={"path": "list"})


@pytest.mark.in_process
def test_validate_says_what_it_assumed_and_what_it_did_not_try(workplace):
    write_rows(workplace.folder / "rows.jsonl", [row("a-1"), row("a-2", FAIL_TO_PASS=[])])
    models = dict.fromkeys(("meta", "task"), OWN_MODEL)
    rows = domain("swebench", {"path": "rows.jsonl"})
    workplace.write([run_document(domains=[rows], models=models, budget=BUDGET)])
    said = " ".join(workplace.command("validate", "run.yaml").split())
    assert "1 with no test in FAIL_TO_PASS, so any harmless patch scores 1: a-2" in said
    assert "Its images were not tried" in said
    assert "swebench has no test task, so no verdict will cover it" in said
    assert "up to 40 calls a task" in said


def test_loading_rows_needs_no_swebench_package():
    script = "import sys; sys.modules['swebench'] = None; import hyperagents_domains.swebench.domain"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("name", "size"), [("Verified", 500), ("Lite", 300), ("Multilingual", 300)])
def test_the_published_rows_load_with_nothing_hidden_among_the_inputs(load_dataset, name, size):
    import pyarrow.parquet

    if not (folder := os.environ.get("SWEBENCH_DATA")):
        pytest.skip("set SWEBENCH_DATA to the folder data/ of SWE-bench/SWE-bench, at commit 9fa5614")
    file = Path(folder, f"SWE-bench_{name}/test.parquet")
    tasks, rows = by_id(load_dataset("swebench", file)), pyarrow.parquet.read_table(file).to_pylist()
    assert len(tasks) == len(rows) == size
    for given in rows:
        task = tasks[given["instance_id"]]
        assert task.inputs == {"problem_statement": given["problem_statement"].strip(), "repo": given["repo"]}
        assert (task.hidden["patch"], task.hidden["eval_script"]) == (given["patch"], given["eval_script"].strip())
