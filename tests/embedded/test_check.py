"""`hyperagents check` in a real repository, with real Jobs and a scripted model."""

import json
import os
import subprocess

import pytest

import hyperagents
from hyperagents.embedded import scoring
from hyperagents.gateway.providers import provider as gateway_provider
from hyperagents.records import call_faults
from support.chat_logs import chat, write
from support.checked import SPLITS, VALIDATION, Repository, label, number_in, scripted, table
from support.command import HYPERAGENTS
from support.manifests import OFFLINE, SOLVE, agent_files, wheel
from support.provider import is_probe, replying

DOWN = {"status": 503}


@pytest.fixture
def repo(tmp_path, provider, monkeypatch):
    return Repository(tmp_path, provider, monkeypatch)


@pytest.fixture
def impatient(monkeypatch):
    """The gateway runs in the test's process."""
    monkeypatch.setattr(call_faults, "PATIENCE_WITH_NOTHING_TO_LOSE", 0)
    monkeypatch.setattr(call_faults, "pause_after", lambda _: 0.01)
    monkeypatch.setattr(scoring, "ATTEMPTS_BEFORE_STALL", 1)


def with_code(repo, body=SOLVE):
    del repo.spec["search"]
    repo.spec["models"]["task"] = OFFLINE
    repo.write({"agent/prompt.md": None})
    return code(body)


def code(body):
    return {"agent/task_agent.py": agent_files(body)["task_agent.py"]}


def with_judge(repo, name="judge", **options):
    rows = [
        {"text": f"what is number {n:03}", "split": split, "old": label(n + n // 2), "thumb": 1 - n // 2 % 2}
        for n, split in enumerate(SPLITS)
    ]
    repo.write({"rows.csv": None, "rows.jsonl": "\n".join(map(json.dumps, rows))})
    options |= {"label": "", "inputs": ["text"], "scorer": "judge", "rubric": "Says the parity."}
    repo.spec["domains"][0] |= {"data": {"path": "rows.jsonl"}, "options": options}
    repo.spec["models"] |= {"judge": repo.provider.model(name), "secondJudge": {"name": "anthropic/claude-haiku-4-5"}}


def test_an_uncommitted_regression_fails_and_only_validation_is_paid_for(repo, provider):
    repo.spec |= {"verdict": {"controls": [{"type": "FewShot"}]}, "continues": {"run": "last-week"}}
    repo.spec["domains"][0]["stages"] = [{"tasks": 2}]
    repo.commit({"agent/prompt.md": "Even or odd? FAILS 5"})
    repo.write({"agent/prompt.md": "Even or odd?"})
    provider.fault_for = lambda r: replying("stop", "even") if "FAILS" not in str(r) else scripted(r)
    before = repo.files()
    found = repo.check("--margin", "0.1", code=1).json
    assert (found["broke"], found["fixed"], found["changed"]) == (6, 1, ["prompt.md"])
    assert (found["overall"]["baselineScore"], found["overall"]["score"]) == (pytest.approx(11 / 12), 0.5)
    listed = sorted((each["input"], each["baselineAnswer"], each["answer"]) for each in found["brokenTasks"])
    assert listed == [(f"what is number {n:03}", "odd", "even") for n in VALIDATION[1::2]]
    assert sorted(map(number_in, provider.requests)) == sorted(VALIDATION * 2)
    assert found["spend"]["tokens"] == provider.tokens
    assert any("spec.continues" in each for each in found["cautions"])
    after = repo.files()
    assert {path.name for path in before | after if before.get(path) != after.get(path)} <= {"run.yaml"}


def test_a_change_of_the_model_alone_is_measured_in_each_domain_and_repeat(repo, provider):
    repo.spec["domains"].append(repo.spec["domains"][0] | {"name": "again", "weight": 3})
    repo.spec["verdict"] = {"repeats": 2}
    repo.commit()
    repo.spec["models"]["task"] = provider.model("weak")
    found = repo.check(code=1).json
    assert (found["result"], found["changed"], found["repeats"]) == ("Regressed", ["spec.models.task"], 2)
    assert (found["broke"], len(found["brokenTasks"]), list(found["domains"])) == (24, 20, ["parity", "again"])
    assert [each["model"] for each in provider.requests] == ["task"] * 48 + ["weak"] * 48


def test_the_baseline_runs_with_its_own_settings_packages_and_mounts(repo, sandboxed):
    body = f"""
    import helper
    if helper.WORKS and os.environ["MODE"] == Path(os.environ["HYPERAGENTS_MOUNT_NOTES"], "mode").read_text():
        if Path("built/here").exists():
            {SOLVE}
    return "no", []
    """
    wheel(repo.top / "app" / "wheels", "helper", "WORKS = True")
    repo.spec["agent"] |= {"env": {"MODE": "a"}, "requirements": ["helper==1.0"], "wheels": {"path": "wheels"}}
    repo.spec["agent"]["mounts"] = [{"name": "notes", "source": {"path": "notes"}}]
    repo.commit(with_code(repo, body) | {"notes/mode": "a", ".gitignore": "built/", "agent/built/here": ""})
    repo.write({"notes/mode": "b", "wheels/helper-1.0-py3-none-any.whl": None})
    wheel(repo.top / "app" / "wheels", "helper", "WORKS = False", version="2.0")
    repo.spec["agent"] |= {"env": {"MODE": "b"}, "requirements": ["helper==2.0"]}
    found = repo.check(code=1).json
    assert (found["overall"]["baselineScore"], found["overall"]["score"]) == (1, 0)
    assert found["changed"] == [f"spec.agent.{name}" for name in ("env", "mounts", "requirements", "wheels")]


@pytest.mark.parametrize(
    ("files", "cause"),
    [(code("raise KeyError('gone')"), "gone"), ({"agent/task_agent.py": "import lost"}, "lost")],
    ids=["crashes", "does not import"],
)
def test_an_agent_that_does_not_work_is_a_regression_even_if_the_baseline_scores_nothing(repo, sandboxed, files, cause):
    repo.commit(with_code(repo, 'return "no", []'))
    repo.write(files)
    found = repo.check("--margin", "0.9", code=1).json
    assert (found["result"], cause in found["message"]) == ("Regressed", True)
    repo.commit()
    repo.write(code(SOLVE))
    assert "the baseline is broken" in repo.check(code=3).err


def test_a_judge_grades_both_alike_even_if_the_task_model_changes(repo, provider):
    with_judge(repo, ratedAnswer="old", rating="thumb")
    repo.spec["models"]["task"] = provider.model("weak")
    repo.commit()
    repo.spec["models"]["task"] = provider.model("task")
    assert repo.check(code=0).json["result"] == "Improved"
    judged = [number_in(each) for each in provider.requests if each["model"] == "judge"]
    assert sorted(judged) == sorted([*range(VALIDATION[-1] + 1), *VALIDATION * 2])  # it is checked once


def test_a_judge_no_better_than_chance_gives_no_result(repo, provider):
    with_judge(repo, "lax", ratedAnswer="old", rating="thumb")
    repo.commit()
    repo.write({"agent/prompt.md": "FAILS 99"})
    said = repo.check(code=3).err
    assert "no better than chance" in said
    assert "archive" not in said


def test_traces_pay_the_judge_for_the_two_agents_and_no_control(repo, provider):
    lines = [chat(n) for n in range(30)]
    write(repo.top / "app" / "traces.jsonl", lines)
    repo.spec["domains"] = [{"name": "prod", "type": "traces", "data": {"path": "traces.jsonl"}}]
    repo.spec["models"]["judge"] = provider.model("lax")
    repo.commit()
    repo.write({"agent/prompt.md": "Is it even or odd?"})
    provider.fault_for = lambda request: replying(
        "stop", "Reasons.\nCORRECT" if request["model"] == "lax" else "Hello."
    )
    tasks = repo.check(code=0).json["overall"]["tasks"]
    assert [each["model"] for each in provider.requests].count("lax") == 2 * tasks


@pytest.mark.parametrize("answered", [0, 18], ids=["from the start", "half-way"])
def test_an_outage_gives_no_result(repo, provider, impatient, answered):
    repo.commit()
    repo.write({"agent/prompt.md": "Odd or even?"})
    provider.fault_for = lambda request: DOWN if len(provider.requests) > answered else scripted(request)
    said = repo.check(code=3).err
    assert f"{'the agent on disk' if answered else 'the baseline'} was not scored" in said
    assert "spec.models.task gave no answer" in said


def test_an_outage_of_the_judge_alone_gives_no_result(repo, provider, impatient):
    with_judge(repo)
    repo.commit()
    repo.write({"agent/prompt.md": "LATER"})

    def reply(request):
        is_down = request["model"] == "judge" and any("LATER" in str(each) for each in provider.requests)
        return DOWN if is_down else scripted(request)

    provider.fault_for = reply
    assert "spec.models.judge gave no answer" in repo.check(code=3).err


def test_endless_throttling_is_not_waited_out(repo, provider, monkeypatch):
    monkeypatch.setattr(scoring, "LONGEST_OUTAGE_SECONDS", 0)
    monkeypatch.setattr(gateway_provider, "NOTICEABLE_SECONDS", 0)
    repo.commit()
    repo.write({"agent/prompt.md": "Odd or even?"})
    provider.lasting_fault = {"status": 429}
    assert "does not answer" in repo.check(code=3).err


def test_a_bad_key_gives_no_result(repo, provider):
    repo.commit()
    repo.write({"agent/prompt.md": "Odd or even?"})
    provider.key = "another"
    assert "spec.models.task is refused" in repo.check(code=3).err


def test_both_agents_share_the_whole_budget_and_no_more(repo, provider):
    provider.usage = (990, 10)
    repo.spec["models"]["task"] |= {"maxOutputTokens": 1000, "maxConcurrent": 1}
    repo.spec["budget"] = {"tokens": 20_000, "verdictShare": 0.5}
    repo.commit()
    repo.write({"agent/prompt.md": "Odd or even?"})
    said = repo.check(code=3).err
    assert "the agent on disk was not scored" in said
    assert "raise spec.budget.tokens" in said
    assert 18_000 <= provider.tokens <= 20_000


def test_a_manifest_that_continues_a_run_keeps_that_runs_test_rows_from_the_model(repo, provider, tmp_path):
    first = repo.spec | {"generations": 0, "models": {"meta": OFFLINE, "task": OFFLINE}}
    first |= {"agent": {"source": {"path": repo.top / "app" / "agent"}}}
    unsplit = "".join(line.rpartition(",")[0] + "\n" for line in table(["-"] * 40).splitlines())
    repo.write({"rows.csv": unsplit})
    first["domains"] = [repo.spec["domains"][0] | {"data": {"path": repo.top / "app" / "rows.csv"}, "splitSeed": 1}]
    trials = hyperagents.run(first, tmp_path / "earlier", progress=False).trials().to_pylist()
    repo.spec["continues"] = {"archive": str(tmp_path / "earlier")}
    repo.commit()
    data = repo.spec["domains"][0].pop("data")
    assert repo.check(code=0).json["result"] == "Unchanged"  # it finds the tasks in that run's archive
    repo.spec["domains"][0]["data"] = data
    repo.write({"agent/prompt.md": "Odd or even?"})
    repo.check(code=0)
    asked = [each for each in provider.requests if not is_probe(each)]
    assert len(asked) == 2 * sum(each["split"] == "validation" for each in trials)
    assert {str(number_in(each)) for each in asked} == {
        str(int(each["task"].rpartition("-")[2]) - 1) for each in trials if each["split"] == "validation"
    }


DOMAIN = """
import helper
from hyperagents.domain import Dataset, Domain, Grade, Task

class Parity(Domain):
    def load(self, data, seed):
        print("a domain's noise")
        return Dataset({s: [Task(s, {"text": "number 4"})] for s in ("train", "validation")})

    async def grade(self, task, answer, handle):
        return Grade(answer == helper.RIGHT)
"""


def test_a_domain_has_its_own_packages_and_prints_nothing_into_the_result(repo, tmp_path):
    wheel(repo.top / "app" / "wheels", "helper", "RIGHT = 'even'")
    own = {"code": {"path": "parity.py"}, "requirements": ["helper"], "wheels": {"path": "wheels"}}
    repo.spec["domains"] = [{"name": "parity", **own}]
    repo.spec["models"]["task"] = OFFLINE
    repo.commit({"parity.py": DOMAIN})
    repo.write({"agent/prompt.md": "Odd or even?"})
    command = [HYPERAGENTS, "check", "run.yaml", "--baseline", "main", "--format", "json"]
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    done = subprocess.run(command, cwd=repo.top / "app", env=variables, capture_output=True, text=True)
    assert (done.returncode, "a domain's noise" in done.stderr) == (0, True), done.stderr
    assert json.loads(done.stdout)["overall"]["tasks"] == 1
