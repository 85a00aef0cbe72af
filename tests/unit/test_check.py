"""What `hyperagents check` decides without a Job: which agents it compares, what passes, and how it says so."""

import json
import re
import shutil

import pytest

from hyperagents.client.check import check as checking
from hyperagents.client.check import formats
from hyperagents.client.check.result import Checked
from hyperagents.records.task import Task
from hyperagents.records.trial import Context, Trial
from hyperagents.verdict.comparison import Match
from support.checked import Repository, table
from support.manifests import ROOT, agent_files, secret

NOTHING_YET = Checked(passed=True, result="Unchanged", message="", baseline="a" * 40)


@pytest.fixture
def repo(tmp_path, provider, monkeypatch):
    """No test here may call a model."""
    yield Repository(tmp_path, provider, monkeypatch)
    assert not provider.serial


@pytest.fixture
def compared(repo, monkeypatch):
    """Runs the command up to the scoring, and gives what would be scored."""
    seen = []
    monkeypatch.setattr(checking, "_scorer", lambda *_: None)
    monkeypatch.setattr(
        checking, "_compared", lambda found, _, before, after, __: seen.append((before, after)) or found
    )

    def run():
        found = repo.check(code=0).json
        return found, *seen.pop()

    return run


def test_the_same_agent_passes_under_a_margin_and_nothing_is_written(repo):
    repo.git("config", "core.splitIndex", "true")
    repo.commit({"../.gitattributes": "*.md text eol=crlf", "agent/prompt.md": "Even\r\nor odd?"})
    repo.write({"agent/README.md": "No trial reads this.", "rows.csv": table() + "what is number 021,odd,train\n"})
    repo.spec["models"]["task"]["maxConcurrent"] = 2
    repo.spec["models"]["meta"] = {"name": "openai/another"}
    before = repo.files()
    assert repo.check("--margin", "0.01", code=0).json["result"] == "Unchanged"
    after = repo.files()
    assert {path.name for path in before | after if before.get(path) != after.get(path)} == {"run.yaml"}


@pytest.mark.parametrize(
    ("ref", "fix"),
    [
        ("mian", "check its spelling"),
        ("--output=x", "such as origin/main"),
        ("main:app", "no commit"),
        ("^main", "leave out the ^"),
    ],
)
def test_a_bad_ref_is_bad_input(repo, ref, fix):
    repo.commit()
    assert fix in repo.check(baseline=ref, code=2).err


def test_a_shallow_clone_works_for_what_it_has(repo):
    repo.commit()
    repo.commit()
    repo.git("clone", "--depth=1", repo.top.as_uri(), repo.top.with_name("shallow"))
    repo.top = repo.top.with_name("shallow")
    assert "fetch-depth: 0" in repo.check(baseline="HEAD~1", code=2).err
    repo.check(baseline="origin/main", code=0)


def test_what_cannot_be_checked_gets_its_cause_and_fix(repo):
    repo.git("commit", "--allow-empty", "-m", "Before the agent")
    assert "has no folder app/agent; commit the agent first" in repo.check(code=2).err
    repo.commit({"rows.csv": table(["train"] * 4 + ["test"] * 4)})
    assert "no validation split" in repo.check(code=2).err
    assert "for five points, give 0.05" in repo.check("--margin", "5", code=2).err
    shutil.rmtree(repo.top / ".git")
    assert "no repository" in repo.check(code=2).err
    repo.spec["agent"] = {"source": {"configMap": {"name": "agent"}}}
    assert "spec.agent.source: {path: FOLDER}" in repo.check(code=2).err


def test_invalid_python_is_a_regression_on_disk_and_no_result_in_the_baseline(repo):
    repo.commit()
    repo.spec["agent"]["editablePaths"] = ["nothing.md"]
    repo.check(code=2)
    del repo.spec["agent"]["editablePaths"]
    repo.write({"agent/task_agent.py": "def ("})
    assert "not valid Python" in repo.check(code=1).json["message"]
    repo.commit()
    assert "the baseline is broken" in repo.check(code=3).err


@pytest.mark.parametrize("error", [RuntimeError("\n::error::boom"), SystemExit(1), OSError("boom")])
def test_an_unexpected_error_is_no_regression(repo, monkeypatch, error):
    def fail(*_):
        print("a domain's noise")
        raise error

    monkeypatch.setattr(checking, "read_data", fail)
    repo.commit()
    assert "\n::" not in repo.check(code=3).err


def test_the_baseline_loses_old_data_and_keys(repo, compared):
    key, moved = "tok-" + "q7Zx9" * 6, "tok-" + "w3Kp8" * 6
    repo.spec["domains"][0]["data"] = {"path": "agent/old.csv"}
    old = {
        "old.csv": "text,label\nearlier,odd\n",
        "dump.csv": table(),
        "notes.txt": key,
        "setup.txt": moved,
        "kept.txt": "",
    }
    repo.write({"agent/task_agent.py": agent_files()["task_agent.py"]} | {f"agent/{n}": t for n, t in old.items()})
    repo.save()
    with (repo.top / "app" / "run.yaml").open("a") as manifest:
        manifest.write(f"---\n{json.dumps(secret('keys', key=key))}")
    repo.git("add", "--all")
    repo.git("commit", "-m", "Careless")
    repo.write({f"agent/{name}": None for name in old} | {"agent/.env": f"API_KEY={moved}"})
    repo.spec["domains"][0]["data"] = {"path": "rows.csv"}
    found, before, _ = compared()
    assert sorted(before.files) == ["kept.txt", "prompt.md", "task_agent.py"]
    assert any("spec.domains changed too" in each for each in found["cautions"])


def test_a_moved_agent_with_a_submodule_and_an_untracked_file_is_compared_with_its_old_self(repo, compared):
    repo.commit({"agent/task_agent.py": agent_files()["task_agent.py"]})
    repo.git("clone", ".", library := repo.top.with_name("library"))
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library, "app/agent/library")
    repo.commit()
    repo.write({"agent/new.py": ""})
    assert compared()[0]["changed"] == ["new.py"]
    repo.git("rm", "--force", "app/agent/library")
    repo.commit()
    repo.git("mv", "app/agent", "app/router")
    repo.spec["agent"]["source"] = {"path": "router"}
    assert repo.check(code=0).json["result"] == "Unchanged"


def test_an_agent_may_be_the_whole_repository_with_its_manifest_and_data(repo, compared):
    shutil.move(repo.top / ".git", repo.top / "app")
    repo.write({"agent/prompt.md": None, ".gitignore": "built", "built": "", "task_agent.py": "# first"})
    repo.spec |= {"agent": {"source": {"path": "."}}, "search": {}}
    repo.save()
    repo.git("-C", "app", "add", "--all")
    repo.git("-C", "app", "commit", "-m", "All of it")
    repo.write({"task_agent.py": "# changed"})
    found, before, _ = compared()
    assert (found["changed"], sorted(before.files)) == (["task_agent.py"], [".gitignore", "built", "task_agent.py"])


def test_a_user_that_the_task_model_plays_is_the_same_for_both(repo, compared, provider):
    shop = ROOT / "examples" / "conversation"
    repo.spec["domains"] = [
        {"name": "shop", "code": {"path": f"{shop}/refunds.py"}, "data": {"path": f"{shop}/tasks.csv"}}
    ]
    repo.commit()
    repo.spec["models"]["task"] = provider.model("weak")
    found, before, after = compared()
    assert found["changed"] == ["spec.models.task"]
    assert [side.models[side.answering["shop"]].name for side in (before, after)] == ["openai/task", "openai/weak"]
    assert before.models["task"] == after.models["task"]


def judged(before, after, margin=None, group_size=1, text="text"):
    def trials(scores):
        contexts = (Context(links=[str(n // group_size)]) for n in range(len(scores)))
        usual = {"task": text, "purpose": "evaluation", "valid": True, "prediction": text, "feedback": text}
        return [[Trial(score=score, context=each, **usual) for score, each in zip(scores, contexts, strict=True)]]

    tasks = [Task(text, {"text": text}) for _ in before]
    return NOTHING_YET.but(margin=margin).with_scores([Match("d", 1, trials(before), trials(after))], {"d": tasks})


def test_a_margin_asks_for_evidence_and_says_how_much():
    assert judged([1] * 20, [1] * 20).passed
    few = judged([1] * 20, [1] * 20, margin=0.05)
    enough, too_few = few.tasks_needed + 1, few.tasks_needed - 2
    assert (few.passed, f"about {few.tasks_needed} validation tasks" in few.message) == (False, True)
    assert [judged([1] * n, [1] * n, margin=0.05).passed for n in (too_few, enough)] == [False, True]
    assert judged([1] * 20, [0] * 4 + [1] * 16, margin=0.05).tasks_needed is None
    small_loss = judged([1] * 400, [0] * 12 + [1] * 388, margin=0.1)
    assert (small_loss.result, small_loss.passed) == ("Regressed", True)


def test_a_check_that_could_not_fail_says_so():
    assert judged([0] * 9, [0] * 9).cautions == ["the baseline scores 0, so no regression could show"]


def test_a_group_counts_once():
    assert [judged([1] * 40, [0] * 10 + [1] * 30, group_size=size).passed for size in (1, 10)] == [False, True]


@pytest.mark.parametrize("write", [formats.as_text, formats.as_markdown, formats.as_json])
def test_what_an_agent_wrote_stays_text(write):
    text = "::error::a\n  ::stop-commands::b\r##[error]c \x1b[2J | <img src=x> @ada [link](//host) \u202e"
    found = judged([1] * 30, [0] * 30, text=text).failing(text).but(cautions=[text], changed=[text])
    written = write(found)
    assert not re.search(r"(?m)^\s*::|##\[|[\x1b\r\u202e]", written)
    if write is formats.as_json:
        assert json.loads(written)["brokenTasks"][0]["answer"] == text
        return
    assert "Tasks that broke: 30. Tasks that were fixed: 0. The 20 that lost most are listed." in written
    assert write is formats.as_text or not re.search(r"(?<!\\)<img|@ada|(?<!\\)\[link", written)
