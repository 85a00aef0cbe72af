import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.api.base import BadInput
from hyperagents.inputs.documents import read_documents
from hyperagents.inputs.init.draft import Given, write_manifest
from hyperagents.inputs.init.lines import Line
from hyperagents.inputs.init.models import PROVIDERS, key_variable
from hyperagents.inputs.manifest import load_manifest
from hyperagents.inputs.validate import validate
from support.command import QuickWorkplace
from support.container_tasks import row, write_rows, write_task

TABLE = "id,text,team\n" + "".join(f"{n},ticket {n},{['billing', 'shipping'][n % 2]}\n" for n in range(12))
CLASS = "import anthropic\nclass TaskAgent: ...\n"


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for provider in PROVIDERS:
        monkeypatch.delenv(key_variable(provider), raising=False)


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def drafted(folder, files, **flags):
    """The spec as it is written, and the doubts."""
    lay_out(folder, files)
    draft = write_manifest(folder, Given(**flags))
    validate(load_manifest(draft.path), fetch=False)
    return read_documents(draft.path)[0]["spec"], "\n".join(draft.remarks.doubts)


def test_an_existing_project_gets_a_valid_manifest_once(tmp_path):
    code = CLASS + 'SMALL, BIG = "claude-haiku-4-5", "claude-opus-5-5"\n'
    files = {"task_agent.py": code, "tickets.csv": TABLE, "requirements.txt": "anthropic>=1\n", ".env": "A=hush"}
    lay_out(tmp_path / "My Bot", files)
    workplace = QuickWorkplace(tmp_path)
    said = workplace.command("init", "My Bot")
    for part in ("label: team", "my-bot is valid", "Export ANTHROPIC_API_KEY", "--out 'My Bot-run'"):
        assert part in said
    written = (tmp_path / "My Bot/run.yaml").read_text()
    spec = load_manifest(tmp_path / "My Bot/run.yaml").run.spec
    assert (spec.preflight, spec.budget.usd, spec.agent.requirements) == ("Strict", 20, ["anthropic>=1"])
    assert [spec.models[role].name for role in ("task", *spec.agent.models)] == [
        "anthropic/claude-haiku-4-5",
        "anthropic/claude-opus-5-5",
    ]
    assert spec.domains[0].options == {"label": "team", "inputs": ["text"]}
    assert len(written.splitlines()) <= 30
    assert "hush" not in written + said
    assert "never overwrites" in workplace.command("init", "My Bot", "--label", "id", code=2)
    assert (tmp_path / "My Bot/run.yaml").read_text() == written


@pytest.mark.parametrize(
    ("files", "agent", "provider"),
    [
        (
            {"package.json": '{"main": "./src/bot.js"}', "src/bot.js": "import 'openai'; process.stdin"},
            {"command": ["node", "src/bot.js"]},
            "openai",
        ),
        (
            {"main.py": "import sys, anthropic\nsys.argv", "AGENTS.md": "For contributors."},
            {"command": ["python3", "main.py", "{text}"], "requirements": ["anthropic"]},
            "anthropic",
        ),
        (
            {"CLAUDE.md": "Route it.", ".claude/skills/a/SKILL.md": "How.", "main.py": "print(1)"},
            {"editablePaths": ["CLAUDE.md", ".claude/skills/**"]},
            "anthropic",
        ),
        ({"AGENTS.md": "Route it.", "skills/a/SKILL.md": ""}, {"editablePaths": ["AGENTS.md", "skills/**"]}, "openai"),
        (
            {"server.py": "__main__", "bot/task_agent.py": "from agents import Agent"},
            {"source": {"path": "bot"}, "env": {"OPENAI_AGENTS_DISABLE_TRACING": "1"}},
            "openai",
        ),
        ({"task_agent.py": "pass", ".env.example": "GEMINI_API_KEY=\n"}, {"source": {"path": "."}}, "gemini"),
    ],
)
def test_each_kind_of_project_is_recognised(tmp_path, files, agent, provider):
    spec, _ = drafted(tmp_path, files | {"tickets.csv": TABLE})
    assert {field: spec["agent"].get(field) for field in agent} == agent
    assert spec["models"]["task"]["name"].startswith(f"{provider}/")


def test_a_coding_tool_is_mounted_once_it_is_installed(tmp_path):
    spec, _ = drafted(tmp_path, {"AGENTS.md": "Hi.", "t.csv": TABLE, "cli/node_modules/.bin/codex": ""})
    agent = spec["agent"]
    assert (agent["command"][:2], agent["command"][-2:]) == (["codex", "exec"], ["--", "{text}"])
    assert agent["mounts"] == [{"name": "cli", "source": {"path": "cli"}}]
    assert agent["env"]["PATH"].startswith("$(HYPERAGENTS_MOUNT_CLI)/node_modules/.bin:")


@pytest.mark.parametrize(
    ("files", "requirements", "doubt"),
    [
        ({"requirements.txt": "openai==1.2\r\nrich\r\n".encode("utf-16")}, ["openai==1.2", "rich"], ""),
        (
            {
                "requirements.txt": "# top\n-r more/b.txt\na==1 \\\n  --hash=sha256:00\n-e .\ngit+https://me:hush@h/x\n",
                "more/b.txt": "b[c]>=2 ; os_name == 'posix'  # why\n-r ../requirements.txt\n",
            },
            ["b[c]>=2 ; os_name == 'posix'", "a==1"],
            "Left out of requirements.txt: -e ., git+https://h/x.",
        ),
        ({"pyproject.toml": "[project]\ndependencies = ['dspy>=3']"}, ["dspy>=3"], ""),
        (
            {"pyproject.toml": "[tool.poetry.dependencies]\npython = '^3.11'\na = '^0.4.1'\nb = '*'\nc = '2.0'"},
            ["a>=0.4.1,==0.4.*", "b", "c==2.0"],
            "",
        ),
        ({"pyproject.toml": "[oops"}, ["anthropic"], "pyproject.toml cannot be read"),
    ],
)
def test_requirements_as_people_list_them(tmp_path, files, requirements, doubt):
    spec, doubts = drafted(tmp_path, files | {"task_agent.py": CLASS, "t.csv": TABLE})
    assert spec["agent"]["requirements"] == requirements
    assert doubt in doubts


@pytest.mark.parametrize(
    ("files", "flag", "settled"),
    [
        ({"t.csv": "a,b,c\nx,y,z\n"}, "--label", {"options": {"label": "b"}}),
        ({"t.csv": TABLE, "u.csv": TABLE}, "--data", {"data": "u.csv"}),
        ({"t.csv": TABLE, "CLAUDE.md": "a", "AGENTS.md": "b"}, "--kind codex", {"kind": "codex"}),
        ({"t.csv": TABLE, "task_agent.py": CLASS + "import openai"}, "--model", {"model": "openai/gpt-5.4"}),
        ({"t.csv": TABLE, "main.py": "import openai"}, "--command", {"command": "python3 main.py '{text}'"}),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(tmp_path, files, flag, settled):
    assert flag in drafted(tmp_path, files)[1]
    flags = settled | ({"data": tmp_path / settled["data"]} if "data" in settled else {})
    assert flag not in drafted(tmp_path, {}, out=tmp_path / "again.yaml", **flags)[1]


def rows(make):
    return "\n".join(json.dumps(make(n)) for n in range(30))


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"t.csv": TABLE}, {"label": "team", "inputs": ["text"], "showLabels": True}),
        (
            {"t.jsonl": rows(lambda n: {"question": f"q{n}", "answer": f"So.\n#### {n + 1},000"})},
            {"extract": r"####\s*(.+)", "scorer": "numeric"},
        ),
        ({"t.jsonl": rows(lambda n: {"q": f"q{n}", "answers": [f"a{n}", "b"]})}, {"alternatives": True}),
        ({"t.jsonl": rows(lambda n: {"q": f"q{n}", "output": {"a": n}})}, {"scorer": "fields"}),
        ({"t.jsonl": rows(lambda n: {"q": "q", "hint": f"it is a{n}", "answer": f"a{n}"})}, {"inputs": ["q"]}),
        ({"d/train/a.csv": TABLE, "d/test/a.csv": TABLE}, {"validationShare": 0.2}),
    ],
)
def test_options_are_guessed_from_the_table(tmp_path, files, options):
    spec, _ = drafted(tmp_path, files)
    assert {option: spec["domains"][0]["options"].get(option) for option in options} == options
    assert spec["models"]["task"] == {"name": "offline"}


@pytest.mark.parametrize(
    ("files", "flags", "said"),
    [
        ({}, {}, "has no table of tasks. Give one with --data"),
        ({"t.tsv": "ham\tHi\nham\tYo\n"}, {}, "--column text --column label"),
        ({"t.csv": TABLE}, {"options": {"label": "tema"}}, "--label: t.csv has no column 'tema'; did you mean 'team'"),
        ({"task_agent.py": CLASS, "train.csv": TABLE, "test.csv": TABLE}, {}, "could read the labels; move them"),
        ({"t.csv": TABLE + "12,one more,\n"}, {}, "line 14 has nothing under 'team'"),
        ({"t.csv": TABLE}, {"kind": "node"}, "has no Node program"),
        ({"t.csv": TABLE}, {"usd": -1}, "--usd"),
    ],
)
def test_what_cannot_be_drafted_is_said_and_nothing_is_written(tmp_path, files, flags, said):
    with pytest.raises(BadInput, match=said):
        drafted(tmp_path, files, **flags)
    assert not (tmp_path / "run.yaml").exists()


def test_odd_names_stay_text(tmp_path):
    table = 'no,1e3,"a: [b] #c\nkind: x",null\n' + "".join(f"p{n},q{n},r{n},{'xy'[n % 2]}\n" for n in range(9))
    spec, _ = drafted(tmp_path, {"~ #1: é.csv": table}, options={"label": "null"}, model="openai/my-own")
    assert spec["domains"][0]["options"]["inputs"] == ["no", "1e3", "a: [b] #c\nkind: x"]
    assert spec["budget"] == {"tokens": 10_000_000}
    assert "is valid" in QuickWorkplace(tmp_path).command("validate", "run.yaml")


@given(st.text(st.characters(codec="utf-8")) | st.sampled_from(["y", "1e3", "~", "-", "on", "0o7"]), st.text())
def test_any_value_and_any_comment_survive(tmp_path_factory, value, why):
    path = tmp_path_factory.getbasetemp() / "line.yaml"
    path.write_text(Line("key", [value], why).text(), encoding="utf-8")
    assert read_documents(path) == [{"key": [value]}]


@pytest.mark.parametrize("place", ["tasks", "."])
def test_harbor_tasks_get_their_domain_and_not_a_table_among_their_files(tmp_path, place):
    for name in "abc":
        lay_out(write_task(tmp_path / "work" / place / name, "example/image"), {"environment/data.csv": TABLE})
    said = QuickWorkplace(tmp_path).command("init", "work")
    spec = load_manifest(tmp_path / "work/run.yaml").run.spec
    assert (spec.domains[0].type, spec.domains[0].data.path, spec.verdict.controls) == ("harbor", place, [])
    for part in ("1 train, 1 validation, 1 test", "cannot use a shell", "hyperagents domain check work/run.yaml"):
        assert part in said
    assert said.split()[-1] == ("work-run" if place == "." else "work/out")


def test_swebench_rows_get_their_domain_unless_a_label_is_named(tmp_path):
    write_rows(tmp_path / "rows.jsonl", [row(f"a-{n}", repo=f"own/{n % 2}") for n in range(6)])
    spec, doubts = drafted(tmp_path, {"tickets.csv": TABLE, "main.py": "import openai, sys; sys.argv"})
    assert spec["domains"] == [{"name": "rows", "type": "swebench", "data": {"path": "rows.jsonl"}}]
    assert spec["agent"]["command"] == ["python3", "main.py", "{problem_statement}"]
    assert "could also be tickets.csv" in doubts
    flags = {"data": tmp_path / "rows.jsonl", "options": {"label": "repo"}, "out": tmp_path / "labels.yaml"}
    assert drafted(tmp_path, {}, **flags)[0]["domains"][0]["type"] == "labels"


def test_another_tools_task_file_is_no_benchmark(tmp_path):
    spec, _ = drafted(tmp_path, {"tickets.csv": TABLE, "jobs/nightly/task.toml": "", "ci/task.yaml": ""})
    assert spec["domains"][0]["type"] == "labels"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"rows.jsonl": json.dumps(dict(list(row("a-1").items())[:10]))}, "an export from before swebench 5"),
        ({"tasks/a/task.yaml": "", "tasks/a/run-tests.sh": ""}, "Terminal-Bench 1's format"),
        ({"rows.jsonl": json.dumps(row("a-1")), "AGENTS.md": "Be good."}, "Start from manifests/harbor-codex.yaml"),
        ({"a/task.toml": "", "a/instruction.md": "", "task_agent.py": CLASS}, "where it could read their tests"),
    ],
)
def test_a_benchmark_that_cannot_be_drafted_says_why(tmp_path, files, message):
    with pytest.raises(BadInput, match=message):
        drafted(tmp_path, files)
