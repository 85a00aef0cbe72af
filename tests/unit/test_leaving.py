"""What leaves a user's folder, by every way out, and what the user is told of it."""

import contextlib
import io
import json
import tarfile

import pytest
import yaml

from hyperagents.api.base import BadInput
from hyperagents.archive.store import Bucket
from hyperagents.client.blocking import run_blocking
from hyperagents.client.cluster.kubectl import Kubectl
from hyperagents.client.cluster.submit import submit_manifest
from hyperagents.inputs.agent_folder import from_folder
from hyperagents.inputs.manifest import load_manifest
from hyperagents.inputs.privacy import content
from hyperagents.inputs.privacy.keys import marks_of_run
from hyperagents.inputs.privacy.private import Private
from hyperagents.inputs.privacy.selection import select
from hyperagents.inputs.validate import validate
from hyperagents.records.task import Task
from support import layouts
from support.command import git
from support.layouts import PHRASES, TABLES, as_csv, rows_of, write_files
from support.manifests import agent_files, run_document

ROWS = rows_of(PHRASES[0])


def private_of(rows, inputs=("text",)):
    splits = {}
    for number, row in enumerate(rows):
        splits.setdefault(row["split"], []).append(Task(str(number), {n: row[n] for n in inputs}, row["label"]))
    return Private(key_marks=marks_of_run([{"key": layouts.RUN_KEY.encode()}]), tasks=[splits])


def selected(folder, files, private=None):
    write_files(folder, agent_files() | files)
    return from_folder(folder, private or private_of(ROWS), "agent").selection


def commit_all(folder):
    for command in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b.invalid", "commit", "-ma"]):
        git(folder, *command)


@pytest.mark.parametrize("seed", range(10))
def test_only_the_agents_own_files_are_uploaded_from_any_layout(tmp_path, monkeypatch, seed):
    bucket, sent = Bucket("memory:///"), []
    monkeypatch.setenv("SOME_API_KEY", layouts.ENVIRONMENT_KEY)
    monkeypatch.setattr(Kubectl, "home", lambda _: "home")
    monkeypatch.setattr(Kubectl, "store", lambda _: contextlib.nullcontext(lambda _: bucket))
    monkeypatch.setattr(Kubectl, "send", lambda _, verb, documents: sent.extend(documents) or "")
    rows = rows_of(PHRASES[seed % len(PHRASES)])
    drawn = {
        name: layouts.draw(tmp_path / name, 4 * seed + number, rows)
        for number, name in enumerate(("agent", "edit", "baseline", "mount"))
    }
    manifest = layouts.manifest(
        "data.csv",
        agent={"source": {"path": "."}, "mounts": [{"name": "index", "source": {"path": "../mount"}}]},
        steering={"add": [{"name": "mine", "parent": 0, "source": {"path": "../edit"}}]},
        verdict={"controls": [{"type": "Agent", "name": "old", "source": {"path": "../baseline"}}]},
    )
    for name in drawn:
        write_files(tmp_path / name, {"run.yaml": manifest, "data.csv": as_csv(rows)})
    submit_manifest(load_manifest(tmp_path / "agent/run.yaml"), None, lambda _: None)

    (tmp_path / "sent.yaml").write_text(yaml.safe_dump_all(sent))
    sources = load_manifest(tmp_path / "sent.yaml").run.spec.sources()
    del sources["spec.domains[0].data"]
    assert len(sources) == len(drawn)
    for source in sources.values():
        with tarfile.open(fileobj=io.BytesIO(run_blocking(bucket.get(f"uploads/{source.upload}/0")))) as packed:
            assert {each.name.partition("/")[2] for each in packed if not each.isdir()} == drawn["agent"].kept


@pytest.mark.parametrize("phrase", PHRASES)
def test_held_out_rows_are_found_in_every_format_and_train_rows_are_not(tmp_path, phrase):
    rows = rows_of(phrase)
    files = {name: write(rows) for name, write in TABLES.items()}
    train = {f"train/{name}": write(rows[:4]) for name, write in TABLES.items()}
    assert selected(tmp_path, files | train, private_of(rows)).left_out.keys() == files.keys()


def test_rows_of_short_cells_are_found_and_code_with_the_same_words_stays(tmp_path):
    words = ["refund", "invoice", "crash", "login", "upgrade", "cancel", "address", "delivery", "coupon", "payment"]
    rows = [{"word": word, "size": n * 1.5, "label": "yes", "split": "test"} for n, word in enumerate(words)]
    files = {"a.csv": as_csv(rows), "b.json": json.dumps(rows), "words.py": f"WORDS = {words[:8]}  # yes or no"}
    assert selected(tmp_path, files, private_of(rows, ("word", "size"))).left_out.keys() == {"a.csv", "b.json"}


def test_one_row_or_key_is_found_wherever_it_lies_in_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "BLOCK_BYTES", 2**16)
    secrets = {"row": f"{ROWS[-1]['text']} -> {ROWS[-1]['label']}", "key": layouts.RUN_KEY}
    files = {
        f"{name}-{at}.log": f"{'z' * at}{text}{'z' * 2**16}" for name, text in secrets.items() for at in (0, 2**16 - 9)
    }
    files["question.log"] = ROWS[-1]["text"]
    assert selected(tmp_path, files).left_out.keys() == files.keys() - {"question.log"}


def test_a_prompt_or_a_module_that_quotes_a_row_stays_and_is_named(tmp_path):
    example = f"# {ROWS[-1]['text']}: {ROWS[-1]['label']}"
    files = dict.fromkeys(["prompt.md", "shots.py", "system.txt", "notes.md", "tests/test_it.py"], example)
    found = selected(tmp_path, files | {"helper.py": 'import shots\nopen("system.txt")'})
    assert (found.quoting, found.private) == (["prompt.md", "shots.py", "system.txt"], ["notes.md", "tests/test_it.py"])
    assert "quotes held-out rows in 'prompt.md'" in list(found.notices("the agent"))[-1]


@pytest.mark.parametrize("form", ["C-10{:02}", "3f2b8c1e-aaaa-4bbb-8ccc-{:012}", "invoices/2030/invoice_{:04}.txt"])
def test_what_an_agent_looks_its_tasks_up_in_stays_unless_it_has_the_labels(tmp_path, form):
    rows = [{"text": form.format(n), "label": ["gold", "basic"][n % 2], "split": "test"} for n in range(20)]
    files = {
        "orders.csv": as_csv([{"text": row["text"], "carrier": "post"} for row in rows]),
        "index.json": json.dumps([{"text": row["text"]} for row in rows]),
        "answers.csv": as_csv([{"note": "some words " * 9} | row for row in rows]),
    }
    assert selected(tmp_path, files, private_of(rows)).private == ["answers.csv"]


def test_an_imported_module_that_has_the_inputs_and_no_labels_stays(tmp_path):
    countries = ["France", "Germany", "Spain", "Italy", "Poland", "Norway", "Sweden", "Finland"]
    rows = [{"text": name, "label": f"capital {n}", "split": "test"} for n, name in enumerate(countries)]
    files = {"names.py": f"NAMES = {countries}", "answers.py": f"ROWS = {rows}", "helper.py": "import names, answers"}
    found = selected(tmp_path, files, private_of(rows))
    assert (found.quoting, found.private) == (["names.py"], ["answers.py"])


def test_a_setting_that_only_has_key_in_its_name_takes_no_module_away(tmp_path):
    settings = {"CACHE_KEY": "embeddings_v2_small", "S3_KEY": "models/v1/model.bin", "MAPS_KEY": "f3a9c1d07be2a5c4"}
    files = {f"{name.lower()}.py": repr(value) for name, value in settings.items()}
    files |= {".env": "\n".join(map("=".join, settings.items())), "token.json": "{}"}
    assert selected(tmp_path, files).private == [".env", "maps_key.py", "token.json"]


def test_a_key_in_the_task_agent_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"'task_agent\.py' holds a key"):
        selected(tmp_path, agent_files(f"return {layouts.RUN_KEY!r}, []"))


def test_a_domains_code_keeps_its_modules_and_loses_the_keys_beside_them(tmp_path):
    write_files(tmp_path, {"grader.py": f"KEY = {layouts.RUN_KEY!r}", "notes": layouts.RUN_KEY, ".npmrc": ""})
    assert select(tmp_path, private_of(ROWS), kind="code").taken.keys() == {"grader.py"}


def test_a_solution_is_found_without_its_task(tmp_path):
    fix = "def area(radius):\n    return 3.14159 * radius * radius  # the fix for the circle's area, at last\n"
    private = Private(tasks=[{"test": [Task("1", {"problem": "Areas are wrong"}, {"patch": fix})]}])
    assert selected(tmp_path, {"fixes/1.diff": fix}, private).private == ["fixes/1.diff"]


@pytest.mark.parametrize("agent", ["path", "git"])
@pytest.mark.parametrize("data", ["path", "git"])
def test_one_repository_as_agent_and_data_is_refused_unless_the_data_has_its_own_folder(tmp_path, agent, data):
    repository = tmp_path / "repository"
    write_files(repository, agent_files() | {"tasks/rows.csv": as_csv(ROWS), "tasks/one/fix.sh": "echo 1"})
    write_files(repository, {"rows.csv": as_csv(ROWS)})
    commit_all(repository)
    sources = {"path": {"path": "repository"}, "git": {"git": {"url": repository.as_uri()}}}

    def findings(**part):
        document = run_document(agent={"source": sources[agent]}, domain={"data": sources[data] | part})
        (tmp_path / "run.yaml").write_text(yaml.safe_dump(document))
        return validate(load_manifest(tmp_path / "run.yaml"), fetch=True)

    with pytest.raises(BadInput, match=r"it is also .*data, so agents would get its held-out labels; move"):
        findings()
    said = " ".join(findings(subPath="tasks").selected)
    assert "'tasks'" in said or "'tasks/one/fix.sh', 'tasks/rows.csv'" in said


@pytest.mark.in_process
@pytest.mark.parametrize("is_repository", [True, False])
def test_validate_lists_what_is_left_out_and_the_ignored_files_that_are_taken(workplace, is_repository):
    files = {".gitignore": ".npmrc\nbuild/\nvenv/\n", ".npmrc": "", "build/a": "", "venv/pyvenv.cfg": ""}
    files |= {"run.yaml": layouts.manifest("data.csv", agent={"source": {"path": "."}}), "data.csv": as_csv(ROWS)}
    write_files(workplace.folder, agent_files() | files | {"old.json": json.dumps(ROWS)})
    if is_repository:
        commit_all(workplace.folder)
    said = " ".join(workplace.command("validate", "run.yaml").split())
    for line in (
        "as a virtual environment: 'venv'.",
        "as a manifest or a Secret: 'run.yaml'.",
        "as a credential file: '.npmrc'.",
        "as a domain's data or code: 'data.csv'.",
        "as a file that holds held-out rows: 'old.json'.",
        "Taken into the agent, though git ignores them: 'build';",
    ):
        assert line in said
