"""The sample workflows' own steps, in a real repository with a local remote."""

import pytest

import hyperagents
from support.checked import Repository, number_in, scripted, table
from support.command import git
from support.provider import is_probe, replying
from support.workflows import GitHub, workflow

SETTINGS = {"HYPERAGENTS_PACKAGE": "/our/copy", "MANIFEST": "app/run.yaml"}
WEEKLY = SETTINGS | {
    "DATA": "app/rows.csv",
    "ARCHIVE_REPO": "us/archives",
    "secrets": {"ARCHIVE_TOKEN": "archive-token"},
}


@pytest.fixture
def repo(tmp_path, provider, monkeypatch):
    return Repository(tmp_path, provider, monkeypatch)


@pytest.fixture
def github(repo):
    return GitHub(repo)


@pytest.mark.parametrize("name", ["check", "weekly"])
def test_no_event_text_reaches_a_shell_and_no_fork_gets_a_secret(name):
    whole = workflow(name)
    (job,) = whole["jobs"].values()
    assert not any("${{" in step.get("run", "") for step in job["steps"])
    if name == "check":  # YAML reads the key `on` as true
        assert (whole[True], whole["permissions"]) == ("pull_request", {"contents": "read"})
    else:
        assert whole["concurrency"] == {"group": "hyperagents-weekly", "cancel-in-progress": False}


def test_a_pull_request_fails_if_it_harms_the_agent_or_cannot_be_checked(repo, github, provider):
    def merged(branch, files):
        repo.git("switch", "--create", f"{branch}-head", "main")
        repo.commit(files)
        repo.git("switch", "--create", branch, "main")
        repo.git("merge", "--no-ff", "-m", "As GitHub merges it", f"{branch}-head")
        repo.git("push", "origin", branch)
        return branch

    provider.key = "the-key"
    repo.commit()
    assert github.run("check", merged("docs", {"README.md": "Hello."}), **SETTINGS) == 0, github.log
    assert github.summary.read_text().startswith("## Passed: Unchanged")
    assert "- pipx install /our/copy" in github.calls
    assert github.run("check", merged("harm", {"agent/prompt.md": "FAILS 99"}), **SETTINGS) == 3, github.log
    assert github.summary.read_text().startswith("No result")
    assert github.run("check", "harm", {"OPENAI_API_KEY": "the-key"}, **SETTINGS) == 1, github.log
    assert "| what is number 004 | even | odd |" in github.summary.read_text()
    assert github.run("check", "harm") != 0
    assert "HYPERAGENTS_PACKAGE: set it" in github.log


def test_a_pull_request_is_not_checked_on_the_weekly_runs_test_rows_when_the_data_has_grown(repo, github, provider):
    def rows(count):
        return {"rows.csv": "".join(line.rpartition(",")[0] + "\n" for line in table(["-"] * count).splitlines())}

    def asked(**settings):
        provider.requests.clear()
        assert github.run("check", **SETTINGS, **settings) == 0, github.log
        return {number_in(each) for each in provider.requests if not is_probe(each)}

    repo.spec["generations"], repo.spec["models"]["meta"] = 0, provider.model("meta")
    repo.commit(rows(24))
    repo.git("push", "origin", "main")
    assert github.run("weekly", **WEEKLY) == 0, github.log
    trials = hyperagents.load(github.summary.with_name("run")).trials().to_pylist()
    test = {int(each["task"].rpartition("-")[2]) - 1 for each in trials if each["split"] == "test"}
    repo.commit(rows(33) | {"agent/prompt.md": "Odd or even?"})
    repo.git("push", "origin", "main")
    assert asked() & test
    kept = asked(ARCHIVE_REPO="us/archives", secrets={"ARCHIVE_READ_TOKEN": "read-token"})
    assert (len(kept), kept & test) == (11, set())
    assert github.run("check", ARCHIVE_REPO="us/archives", **SETTINGS) == 1
    assert "set the secret ARCHIVE_READ_TOKEN" in github.log
    assert "--continues: app is no run's folder" in repo.check("--continues", "app", code=2).err


def test_the_weekly_job_spends_nothing_without_its_private_archive(repo, github, provider):
    repo.commit()
    repo.git("push", "origin", "main")
    (github.folder / "down").touch()
    assert github.run("weekly", **WEEKLY) == 1
    (github.folder / "visibility").write_text("PUBLIC")
    assert github.run("weekly", **WEEKLY) == 1
    assert "must be a private repository" in github.log
    assert not provider.serial


def test_a_week_without_a_convincing_gain_is_kept_and_the_next_week_ships(repo, github, provider):
    def week(prompt, rows):
        edit = replying("stop", f'Better.\n<file name="prompt.md">\n{prompt}</file>')
        provider.fault_for = lambda request: edit if request["model"] == "meta" else scripted(request)
        repo.commit({"rows.csv": rows})
        repo.git("push", "origin", "main")
        assert github.run("weekly", **WEEKLY) == 0, github.log
        return git(github.remote, "branch", "--list", "hyperagents/*").split()

    repo.spec["models"]["meta"] = provider.model("meta")
    repo.write({"agent/prompt.md": "FAILS 999"})
    searched = ["train"] * 4 + ["validation"] * 4
    rows = table([*searched, "test", "test"], first=500)
    assert not week("FAILS 500", rows)
    assert "Not shipped" in github.log
    (branch,) = week("Even or odd?", rows + table(searched + ["test"] * 40).partition("\n")[2])
    assert git(github.remote, "show", f"{branch}:app/agent/prompt.md").strip() == "Even or odd?"
    assert "Improved" in github.summary.read_text()
    assert {call.split()[0] for call in github.calls if " gh release " in call} == {"archive-token"}
    assert [call.split()[0] for call in github.calls if " gh pr create " in call] == ["job-token"]
    assert hyperagents.load(github.summary.with_name("run")).spec.continues
    calls, requests = len(github.calls), provider.serial
    assert github.run("weekly", **WEEKLY) == 0, github.log
    assert ("Nothing has changed" in github.log, provider.serial) == (True, requests)
    assert not [call for call in github.calls[calls:] if " create " in call]
