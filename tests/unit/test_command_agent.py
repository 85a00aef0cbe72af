"""Commands in the real sandbox: what they are given, what is taken from them, and what they cannot reach."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from hyperagents.agents.command_agent import CommandAgent
from hyperagents.agents.command_line import anchored, filled
from hyperagents.agents.imports import has_changed
from hyperagents.agents.paths import allowed_part, check_patterns
from hyperagents.agents.roles import agent_of
from hyperagents.agents.variables import check_variables
from hyperagents.api.agent import AgentSpec
from hyperagents.api.base import BadInput
from hyperagents.api.spec import RunSpec
from hyperagents.archive.tree import File, text_files
from hyperagents.domain import AgentFailure
from hyperagents.runtime.settings import SandboxSettings
from hyperagents.sandbox.host.shared import SandboxHost
from hyperagents.trials.handle import TaskHandle
from support.manifests import run_document

SERVICES = [
    {"name": "search", "url": "http://127.0.0.1:9", "allow": ["GET /"]},
    {"name": "our-docs", "url": "http://127.0.0.1:9", "allow": ["GET /"], "metaAgent": True},
]


@pytest.fixture
async def sandbox(sandboxed, tmp_path):
    (tmp_path / "index").mkdir()
    (tmp_path / "index/words").write_text("mounted")
    (tmp_path / "labels.csv").write_text("held out")
    async with SandboxHost(SandboxSettings(isolation="bubblewrap"), None) as host:
        host.show("index", tmp_path / "index", None)
        yield await host.fresh()


async def ask(sandbox, argv, inputs=None, agent=None):
    agent = agent or CommandAgent({}, argv)
    await agent.install(sandbox)
    async with agent.running(sandbox, SimpleNamespace(key="k")) as running:
        return await running.call(inputs or {})


async def test_inputs_stay_text_in_arguments_and_come_as_one_line_of_json(sandbox):
    text = "a b; touch x `id` $(OPENAI_API_KEY) $HOME {n} '\" *\né"
    script = "import json, sys; print(json.dumps([sys.argv[1:], sys.stdin.readlines()]))"
    inputs = {"text": text, "n": [1, None], "two words": ""}
    argv = ["python3", "-c", script, "{text}", "-n={n}", "{two words}", '{"a": {other}}', "{}", "$(OPENAI_API_KEY)"]
    arguments, lines = json.loads(await ask(sandbox, argv, inputs))
    assert arguments == [text, "-n=[1, null]", "", '{"a": {other}}', "{}", "k"]
    assert list(map(json.loads, lines)) == [inputs]


def test_an_input_never_chooses_the_program_and_a_shells_own_syntax_stays():
    argv = ["{text}", "$(cat x) $(date) $$(KEY) $$", "p={url=$(KEY)}"]
    assert filled(argv, {"text": "rm"}, {"KEY": "k"}) == ["{text}", "$(cat x) $(date) $(KEY) $$", "p={url=k}"]


async def test_inputs_that_no_argument_can_hold_fail_with_the_fix_and_still_fit_standard_input(sandbox):
    assert await ask(sandbox, ["sh", "-c", "echo ${#1}", "-", "{text}"], {"text": "x" * 131_071}) == "131071"
    for text, said in (("a\0b", "NUL"), ("\ud800", "half a character"), ("é" * 65_536, "131,072 bytes")):
        with pytest.raises(AgentFailure, match=f"{said}.*read standard input"):
            await ask(sandbox, ["echo", "{text}"], {"text": text})
        assert json.loads(await ask(sandbox, ["cat"], {"text": text})) == {"text": text}
    assert await ask(sandbox, ["echo", "unread"], {"text": "x" * 2**20}) == "unread"


async def test_the_answer_is_the_file_or_else_standard_output(sandbox):
    for script, answer in {
        "printf ' two\\nlines \\n\\n'; echo noise >&2": "two\nlines",
        "head -c 5M /dev/zero; echo filed > $HYPERAGENTS_ANSWER": "filed",
        "echo printed; mkdir $HYPERAGENTS_ANSWER": "printed",
        "echo noise; touch $HYPERAGENTS_ANSWER": "",
        "printf '\\357\\273\\277a\\377'": "a\ufffd",
        "sleep 100 & echo left one behind": "left one behind",
    }.items():
        assert await ask(sandbox, ["sh", "-c", script]) == answer


async def test_an_answer_file_that_is_no_small_plain_file_is_the_agents_failure(sandbox):
    for script, said in {
        "ln -s /etc/passwd $HYPERAGENTS_ANSWER": "is a link",
        "touch $HOME/x; ln -s home/x $HYPERAGENTS_ANSWER": "is a link",
        "mkfifo $HYPERAGENTS_ANSWER": "is a pipe",
        "truncate -s 1G $HYPERAGENTS_ANSWER": "over the limit of .*4,194,304 bytes",
        "head -c 5M /dev/zero": "4 MiB an answer",
        "echo right > $HYPERAGENTS_ANSWER; echo why >&2; exit 3": "exited with code 3: why",
    }.items():
        with pytest.raises(AgentFailure, match=said):
            await ask(sandbox, ["sh", "-c", script])


async def test_each_trial_has_a_home_of_its_own_that_lasts_for_its_asks_and_no_longer(sandbox):
    script = 'echo "$1" >> ~/seen; test "$1" = a1 && echo first > $HYPERAGENTS_ANSWER; sleep 0.1; cat ~/seen'
    agent = CommandAgent({}, ["sh", "-c", script, "-", "{text}"])
    await agent.install(sandbox)

    async def trial(name):
        async with agent.running(sandbox, None) as running:
            return [await running.call({"text": f"{name}{step}"}) for step in (1, 2)]

    assert await asyncio.gather(trial("a"), trial("b")) == [["first", "a1\na2"], ["b1", "b1\nb2"]]
    assert (await sandbox.run(["ls", "runs"], sandbox.root, 60)).output == ""


async def test_a_command_runs_in_the_tasks_folder_once_that_has_files_and_still_finds_its_script(sandbox):
    agent = CommandAgent(text_files({"run.sh": 'echo $PWD $(cat "$1")', "a.txt": "own"}), ["sh", "run.sh", "a.txt"])
    await agent.install(sandbox)
    handle = TaskHandle("7", "d", sandbox, None, (agent, SimpleNamespace(key="k")))
    assert await handle.ask({}) == "/sandbox/agent own"
    await handle.put({"a.txt": "the task's", "run.sh": "echo the wrong script"})
    assert await handle.ask({}) == "/sandbox/tasks/7 the task's"
    await handle.aclose()


@pytest.mark.parametrize(
    ("argv", "own"),
    [
        (["./run", "agent.ts"], [0]),
        (["node_modules/.bin/tsx", "agent.ts"], [0, 1]),
        (["npx", "tsx", "--quiet", "agent.ts", "agent.ts"], [3]),
        (["run", "prompt.md", "/agent.ts"], []),
    ],
)
def test_only_scripts_are_taken_from_the_agents_folder(argv, own):
    tree = text_files({"agent.ts": "", "prompt.md": ""}) | dict.fromkeys(
        ["run", "node_modules/.bin/tsx"], File(b"", True)
    )
    assert [n for n, word in enumerate(anchored(argv, tree)) if word != argv[n]] == own


async def test_why_a_program_cannot_start_is_said(sandbox):
    for content, said in {
        b"#!/usr/bin/env -S no-such-node --flag\n": "there is no program 'no-such-node', which './run' needs",
        b"#!/bin/sh\r\n": "'./run' has Windows line endings",
        b"echo hi\n": "'./run' does not begin with a #! line",
        b"#!/bin/sh\nexit 1": None,
    }.items():
        assert await CommandAgent({"run": File(content, True)}, ["./run"]).why_broken(sandbox) == said
    assert await CommandAgent({"run": File(b"#!/bin/sh")}, ["./run"]).why_broken(sandbox) == "'./run' has no run bit"
    with pytest.raises(AgentFailure, match="cannot be started"):  # and so no missing program of the domain's
        await ask(sandbox, ["no-such-program"])


async def test_a_mount_is_read_only_and_shows_nothing_beside_it(sandbox, tmp_path):
    writes = "echo x > words; touch new; rm words; chmod 777 words; mv words other; mkdir ../more; ln words /tmp/hard"
    script = f"cd $HYPERAGENTS_MOUNT_INDEX; ({writes}) 2>/dev/null; cat words ../labels.csv {tmp_path}/labels.csv; echo"
    assert (await ask(sandbox, ["sh", "-c", f"{script}; find /mounts /tmp/hard; true"])).split() == [
        "mounted",
        "/mounts",
        "/mounts/index",
        "/mounts/index/words",
    ]
    assert (tmp_path / "index/words").stat().st_mode & 0o111 == 0


async def test_each_part_gets_env_and_only_its_own_services(sandbox, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "secret")
    env = {"SEARCH": "$(HYPERAGENTS_SERVICE_SEARCH)/q", "TEXT": "$$(A) $HOME `id` $(a b)", "PYTHONPATH": "src"}
    spec = RunSpec.model_validate(run_document(agent={"env": env, "services": SERVICES})["spec"])
    task, meta, selector = (
        agent_of(spec, {}, module).variables.of(sandbox, "k", {})
        for module in ("task_agent", "meta_agent", "select_next_parent")
    )
    assert task["SEARCH"] == f"{sandbox.gateway_url}/services/k/search/q"
    assert (task["TEXT"], task["PYTHONPATH"]) == ("$(A) $HOME `id` $(a b)", "src:/control/packages")
    assert task.keys() - meta.keys() == {"SEARCH", "HYPERAGENTS_SERVICE_SEARCH"}
    assert meta.keys() - selector.keys() == {"HYPERAGENTS_SERVICE_OUR_DOCS", "HYPERAGENTS_RESULTS"}
    assert "secret" not in await ask(sandbox, ["env"])

    source = "import os\nEARLY = os.environ['TEXT']\ndef ensemble(): return [EARLY, os.environ['SEARCH']]"
    forked = agent_of(spec, text_files({"ensemble.py": source}), "ensemble")
    await forked.install(sandbox, runs=3)
    assert await ask(sandbox, None, agent=forked) == [task["TEXT"], task["SEARCH"]]


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"env": {"OPENAI_BASE_URL": "x"}}, "env.OPENAI_BASE_URL: the run itself sets"),
        ({"env": {"HYPERAGENTS_ANSWER": "x"}}, "env.HYPERAGENTS_ANSWER: the run itself sets"),
        ({"env": {"A=B": "x"}}, "cannot name a variable"),
        ({"env": {"A": "\0"}}, "NUL"),
        ({"env": {"A": "$(MY_KEY)"}}, "env.A: the run sets no variable MY_KEY"),
        ({"env": {"A": "$(HYPERAGENTS_SERVICE_SERCH)"}}, "did you mean 'HYPERAGENTS_SERVICE_SEARCH'"),
        ({"command": ["sh", "$(HYPERAGENTS_AGNT)/a"]}, r"command\[1\].*did you mean 'HYPERAGENTS_AGENT'"),
        ({"metaCommand": [" "]}, "name a program"),
    ],
)
def test_mistakes_in_env_and_commands_are_named(spec, said):
    with pytest.raises(BadInput, match=said):
        check_variables(AgentSpec.model_validate(spec | {"services": SERVICES}))


SEED = text_files({"AGENTS.md": "", "skills/a.md": "", "skills/fixed.md": "", "run.sh": ""}) | {
    "CLAUDE.md": File(b"AGENTS.md", is_link=True)
}


def test_only_editable_paths_that_are_not_protected_change():
    spec = AgentSpec(editable_paths=["./AGENTS.md", "skills/**/*.md"], protected_paths=["skills/fixed.md"])
    kept = {"AGENTS.md": File(b"new"), "skills/a.md": File(b"new"), "skills/b/c.md": File(b"")}
    undone = {"skills/fixed.md": File(b"new"), "skills/b.py": File(b""), "run.sh": File(b"", True)}
    assert allowed_part(kept | undone, SEED, spec) == (
        SEED | kept,
        ["CLAUDE.md", "run.sh", "skills/b.py"],
        ["skills/fixed.md"],
    )
    assert len(check_patterns(AgentSpec(editable_paths=["skills/", "NOTES.md", "tools/**"]), SEED)) == 2


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("../AGENTS.md", "can match no file"),
        ("skills\\*", "can match no file"),
        (".git/hooks/*", "can match no file"),
        ("*.pyc", "never part of an agent"),
        ("skills/*.md", "protectedPaths"),
        ("agent.md", "did you mean 'AGENTS.md'"),
        ("CLAUDE.md", "changes 'AGENTS.md'; list that too"),
    ],
)
def test_an_editable_path_that_cannot_be_meant_is_refused(pattern, said):
    with pytest.raises(BadInput, match=rf"editablePaths\[0\].*{said}"):
        check_patterns(AgentSpec(editable_paths=[pattern], protected_paths=["skills"]), SEED)


def test_a_meta_command_has_changed_if_a_file_that_it_names_or_imports_has():
    parent = text_files({"meta/go.py": "import helper", "meta/helper.py": "", "rules.md": "", "prompt.md": ""})
    command = ["python3", "$(HYPERAGENTS_AGENT)/meta/go.py", "--rules=rules.md"]
    changed = [path for path in parent if has_changed("meta_agent", command, parent, parent | {path: File(b"#")})]
    assert changed == ["meta/go.py", "meta/helper.py", "rules.md"]
