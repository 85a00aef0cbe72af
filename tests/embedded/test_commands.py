"""Bad input, the commands that start no run, and machines without bubblewrap."""

import shutil

import pytest

from support.command import Workplace, git
from support.manifests import OFFLINE, TABLE, agent_files, documents

pytestmark = pytest.mark.in_process

BAD_INPUT = {
    "unknown field": ({"paralelism": 2}, "spec.paralelism: unknown field; did you mean 'parallelism'?"),
    "unknown option": ({"domain": {"options": {"lable": "x"}}}, "spec.domains[0].options.lable: unknown field"),
    "unknown domain": ({"domain": {"type": "label"}}, "spec.domains[0].type: no domain 'label'"),
    "missing column": ({"domain": {"options": {"label": "team"}}}, "spec.domains[0].options.label: table.csv has no"),
    "unreadable source": ({"domain": {"data": {"path": "absent.csv"}}}, "spec.domains[0].data: there is no file"),
    "empty train split": ({"table": TABLE.replace("train", "test")}, "spec.domains[0].data: the train split is empty"),
    "no task agent": ({"agent": {"agent.py": ""}}, "spec.agent.source: it has no task_agent.py"),
    "not Python": ({"agent": {"task_agent.py": "def"}}, "task_agent.py is not valid Python"),
}


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize(("changes", "said"), BAD_INPUT.values(), ids=BAD_INPUT)
def test_bad_input_is_refused_before_any_model_call(workplace, provider, changes, said):
    models = {"meta": OFFLINE, "task": provider.model("plain")}
    workplace.run(documents(budget={"tokens": 10**6}, models=models, **changes), code=2)
    assert said in workplace.output
    assert said in workplace.command("validate", "run.yaml", code=2)
    assert provider.requests == []


def test_mended_data_runs_in_the_same_folder(workplace):
    workplace.run(documents(table="text\na\n"), code=2)
    assert workplace.run(documents(generations=0)).status["phase"] == "Succeeded"


@pytest.mark.usefixtures("sandboxed")
def test_a_seed_that_does_not_import_is_bad_input(workplace):
    workplace.write(documents(agent={"task_agent.py": "import absent_module"}))
    with workplace.start("run", "run.yaml", "--out", "out") as process:
        assert "No module named 'absent_module'" in process.communicate()[0]
    assert (process.returncode, workplace.get().status["phase"]) == (2, "Failed")


def test_nothing_of_the_users_is_overwritten(workplace):
    workplace.run(documents(generations=0))
    assert "other files" in workplace.command("run", "run.yaml", "--out", ".", code=2)
    assert "not an empty folder" in workplace.command("export", "out", "--git", ".", code=2)
    assert "holds no run" in workplace.command("get", ".", code=2)
    workplace.run(documents("another"), code=2)
    assert "holds the run 'trial'" in workplace.output
    (workplace.out / "format.json").write_text('{"version": 99}')
    assert "upgrade hyperagents" in workplace.command("get", "out", code=2)


def test_validate_prints_split_sizes_and_what_the_budget_buys(workplace):
    model = {"name": "openai/own", "price": {"inputPerMillion": 1, "outputPerMillion": 1}}
    workplace.write(documents(generations=40, budget={"usd": 10}, models={"meta": model, "task": model}))
    output = workplace.command("validate", "run.yaml")
    assert "parity: 4 train, 4 validation, 8 test tasks" in output
    assert "buys about 26 children; 40 are asked for" in output  # $9 for the search, at $0.335 a child


def test_text_from_data_cannot_steer_the_terminal(workplace):
    workplace.write(documents(table="text,\x1b[2J[red]team[/oops]\na,b\n"))
    output = workplace.command("validate", "run.yaml", code=2)
    assert "\\x1b[2J[red]team[/oops]" in output
    assert "\x1b" not in output


def test_without_bubblewrap_only_the_built_in_offline_run_goes_ahead(tmp_path):
    workplace = Workplace(tmp_path)  # so that its workers too get its environment
    programs = workplace.folder / "bin"
    programs.mkdir()
    for program in ("git", "bash", "cat"):
        (programs / program).symlink_to(shutil.which(program))
    workplace.environment["PATH"] = str(programs)
    assert workplace.run(documents()).outcomes == ["Scored", "Scored"]
    assert "No sandbox: bubblewrap is not installed" in workplace.output
    shutil.rmtree(workplace.out)
    for refused in (
        documents(agent=agent_files()),
        documents(search={"ensemble": {"fromRun": {"archive": "other"}}}),
        documents(budget={"usd": 1}, models={"meta": {"name": "openai/x"}, "task": OFFLINE}),
    ):
        workplace.run(refused, code=2)
        assert "--no-sandbox" in workplace.output
    assert workplace.run(documents(agent=agent_files()), "--no-sandbox").outcomes == ["Scored", "Scored"]


@pytest.mark.usefixtures("sandboxed")
def test_labels_and_keys_beside_an_agent_stay_out_of_it(workplace):
    for name, text in (agent_files() | {"table.csv": TABLE, "copy.txt": TABLE, "notes.md": "kept"}).items():
        (workplace.folder / name).write_text(text)
    run = documents(generations=0, domain={"data": {"path": "table.csv"}})
    run[0]["spec"]["agent"] = {"source": {"path": "."}}
    workplace.run(run)
    files = git(workplace.export(), "ls-tree", "--name-only", "gen-0").split()
    assert files == ["meta_agent.py", "notes.md", "task_agent.py"]
