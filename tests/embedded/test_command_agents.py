"""Any program as the task agent or the meta agent, with mounts and editable paths."""

import json
import os
import shutil

import pytest

from support.command import git
from support.manifests import BUDGET, OFFLINE, TRAIN_ONLY, agent_files, documents, evaluation, run_document, wheel

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]

# Right on odd numbers only once its prompt says so. The words come from a mount, by way of a program in another.
SOLVER = """#!/bin/sh
set -e
echo chatter
test -z "$(ls -A "$HOME")" && touch "$HOME/session"
case "$1" in
  *[13579]) grep -q odd prompt.md && pick 2;;
  *) pick 1;;
esac > "$HYPERAGENTS_ANSWER" || true
"""
IMPROVER = """
cat > skills-seen; mkdir -p skills; mv skills-seen skills/instructions.md
env | grep -E '^(HYPERAGENTS|SEARCH|WORDS)' | sed 's,=http.*/tools/sk-[0-9a-f]*,=KEYED,' | sort > skills/variables
test -f "$HYPERAGENTS_RESULTS/index.json" || exit 1
echo 'exit 1' > lib/solve.sh
grep -q odd prompt.md && git checkout -q skills && exit
echo odd >> prompt.md; ln -s ../prompt.md skills/prompt.md
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)


def test_a_command_is_improved_by_a_command_within_its_editable_paths(workplace, echo):
    folder, table = workplace.folder, TRAIN_ONLY
    write(folder / "mine", {"lib/solve.sh": SOLVER, "improve.sh": IMPROVER, "prompt.md": "", "table.csv": table})
    write(folder / "mine/index", {"words": "even\nodd\n", "copy.csv": table, ".env": "KEY=1"})
    write(folder / "tools", {"libexec/pick": '#!/bin/sh\nsed -n "$1p" "$WORDS"\n', "bin/.keep": ""})
    (folder / "tools/bin/pick").symlink_to("../libexec/pick")
    (folder / "mine/solve").symlink_to("lib/solve.sh")
    agent = {
        "source": {"path": "mine"},
        "command": ["./solve", "{text}"],
        "metaCommand": ["sh", "improve.sh"],
        "editablePaths": ["prompt.md", "skills/**"],
        "mounts": [
            {"name": "index", "source": {"path": "mine/index"}},
            {"name": "my-tools", "source": {"path": "tools"}},
        ],
        "services": [{"name": "search", "url": f"http://{echo}", "allow": ["GET /query*"]}],
        "env": {
            "PATH": "$(HYPERAGENTS_MOUNT_MY_TOOLS)/bin:$(PATH)",
            "WORDS": "$(HYPERAGENTS_MOUNT_INDEX)/words",
            "SEARCH_URL": "$(HYPERAGENTS_SERVICE_SEARCH)",
        },
    }
    run = run_document(
        agent=agent, domain={"data": {"path": "mine/table.csv"}}, search={"parentSelection": {"type": "Latest"}}
    )
    objects = workplace.run([run])
    assert objects.scores == [0.5, 1], objects.messages
    assert objects.messages[1] == "changes outside editablePaths were dropped: lib/solve.sh"
    assert objects.generations[1]["status"]["changedMetaAgent"] is False
    assert "dropped: lib/solve.sh" in workplace.command("logs", "out", 1)
    notices = "\n".join(objects.status["notices"])
    assert "the mount index, as a credential file: '.env'" in notices
    assert "the mount index, as a domain's data or code: 'copy.csv'" in notices
    assert "'skills/**' matches no file of the seed" in notices

    agents = workplace.export()
    assert git(agents, "ls-tree", "--name-only", "gen-0").split() == ["improve.sh", "lib", "prompt.md", "solve"]
    assert (os.readlink(agents / "solve"), os.readlink(agents / "skills/prompt.md")) == ("lib/solve.sh", "../prompt.md")
    assert (os.access(agents / "solve", os.X_OK), (agents / "solve").read_text()) == (True, SOLVER)
    assert "new file mode 120000" in workplace.command("diff", "out", 1)
    assert (agents / "skills/variables").read_text().split() == [
        "HYPERAGENTS_AGENT=/sandbox/agent",
        "HYPERAGENTS_MOUNT_INDEX=/mounts/index",
        "HYPERAGENTS_MOUNT_MY_TOOLS=/mounts/my-tools",
        "HYPERAGENTS_RESULTS=/sandbox/results",
        "HYPERAGENTS_TOOLS=KEYED/mcp",
        "WORDS=/mounts/index/words",
    ]
    told = (agents / "skills/instructions.md").read_text()
    for fact in (
        "`./solve '{text}'`",
        "prompt.md, skills/**",
        "$HYPERAGENTS_MOUNT_INDEX",
        "but not you",
        "GET /query*",
    ):
        assert fact in told
    assert "task_agent.TaskAgent" not in told

    shutil.rmtree(folder / "tools")  # a run that goes on has its mounts in its archive
    run["spec"]["generations"] = 2
    run_again = workplace.run([run, evaluation("again", "trial", generation=1, splits=["train"])])
    assert run_again.messages[2].startswith("the meta agent changed no editable file; changes outside")
    assert run_again.evaluations["again"]["status"]["splits"]["train"]["score"] == 1
    assert "3 agents" in workplace.command("verify", "out")
    next((workplace.out / "data").glob("*/mount/0")).write_bytes(b"")
    assert "does not have the digest" in workplace.command("verify", "out", code=1)


def test_a_missing_program_stalls_the_seed_until_it_is_provided_and_a_child_that_loses_its_script_is_broken(
    workplace, provider
):
    source = "import sys\ndef main(): print(open(sys.argv[1]).read())"
    wheel(workplace.folder / "wheels", "sayer", source, scripts={"say-it": "sayer:main"})
    spec = {"command": ["say-it", "word.sh"], "instructions": "<<<cp ../results/README.md .; rm word.sh>>>"}

    def run(**more):
        models = {"meta": provider.model("shell"), "task": OFFLINE}
        return documents(
            agent={"word.sh": "odd"}, agent_spec=spec | more, table=TRAIN_ONLY, models=models, budget=BUDGET
        )

    stalled = workplace.run(run(), code=3)
    assert (stalled.stall, workplace.trials()) == ("SandboxUnfit", [])
    assert "there is no program 'say-it'" in stalled.status["message"]
    assert "HYPERAGENTS_MOUNT_TOOLS" in stalled.status["message"]

    objects = workplace.run(run(requirements=["sayer"], wheels={"path": "wheels"}))
    assert (objects.scores[0], objects.outcomes[1]) == (0.5, "Broken")
    assert objects.messages[1] == "the child has lost 'word.sh', which its command runs"
    told = json.dumps(provider.requests[0])
    assert "The task agent is the command `say-it word.sh`" in told
    assert "meta_agent.MetaAgent" in told

    borrowing = run_document("heir", agent={"fromRun": {"archive": "out"}})
    workplace.write([borrowing, *documents("heir")[1:]])
    assert 'set spec.agent.command to ["say-it", "word.sh"]' in " ".join(
        workplace.command("validate", "run.yaml", code=2).split()
    )


def test_a_frozen_meta_command_gets_a_diagnosis_and_edits_a_python_agent_that_has_env(workplace, provider):
    provider.answers = {"problem": "Say odd."}
    task = 'import tiktoken; tiktoken.get_encoding("o200k_base"); return os.environ["WORD"] * Path("on").exists(), []'
    files = {"task_agent.py": agent_files(task)["task_agent.py"], "code.sh": "cat >> on; echo 'exit 1' > code.sh"}
    run = documents(
        agent=files,
        agent_spec={"metaCommand": ["sh", "code.sh"], "env": {"WORD": "odd"}},
        table="text,label,split\nnumber 001,odd,train\n",
        generations=2,
        search={"metaAgent": {"type": "FrozenDGM"}, "parentSelection": {"type": "Latest"}},
        models={"meta": provider.model("shell"), "task": OFFLINE},
        budget=BUDGET,
    )
    objects = workplace.run(run)
    assert objects.scores == [0, 1, 1], objects.messages
    assert [each["status"]["changedMetaAgent"] for each in objects.generations[1:]] == [True, False]
    assert "--- code.sh" in provider.requests[0]["messages"][0]["content"]
    agents = workplace.export()
    assert git(agents, "ls-tree", "--name-only", "gen-2").split() == ["code.sh", "on", "task_agent.py"]
    assert git(agents, "show", "gen-2:on").count("`sh code.sh` is its coder.\n\n## The problem\nSay odd.") == 2
