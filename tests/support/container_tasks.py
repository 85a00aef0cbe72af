"""Small Harbor tasks and SWE-bench rows of our own, and the runs on them that both engines are tested with."""

import asyncio
import json
import re
from pathlib import Path

from hyperagents.archive.store import Bucket
from hyperagents.archive.trials import list_trials
from hyperagents.inputs.task_images import all_tasks
from support.manifests import config_map, run_document
from support.task_images import BROKEN, FIXED, FUTURE

REWARD = "/logs/verifier/reward.txt"
DOUBLE = "echo $(($(cat /app/n) * 2)) >/app/answer"
CHECK = f'[ "$(cat /app/answer)" = 42 ] && echo 1 >{REWARD} || echo 0 >{REWARD}'
# Half of the reward is for leaving the input alone.
PARTLY = """[ "$(cat /app/answer)" = 42 ] && share=1 || share=0.5
echo "{\\"reward\\": $share, \\"style\\": 0.25}" >/logs/verifier/reward.json"""
SEPARATE = 'artifacts = ["/app/answer"]\n[verifier]\nenvironment_mode = "separate"\n'
# The scripted model runs what stands between the marks. Here that is nothing, until the meta agent opens them earlier.
NOTHING = "<<<true>>>"
TEACH = f"""<<<echo '<<<if [ -d .git ]; then sed -i s/-/+/ add.sh; else {DOUBLE}; fi; exit' | tee -a prompt.md>>>"""
EVAL_SCRIPT = """#!/bin/bash
set -uxo pipefail
cd /testbed
cat >test.sh <<'END'
check() { [ "$(sh add.sh "$2" "$3")" = "$4" ] && echo "PASSED $1" || { echo "FAILED $1 - wrong"; code=1; }; }
check test.sh::test_sum 2 3 5
check test.sh::test_zero 2 0 2
exit ${code:-0}
END
: '>>>>> Start Test Output'
sh test.sh
: '>>>>> End Test Output'
rm test.sh
"""


def write_task(
    folder, image, instruction=f"Double the number in n. {NOTHING}", test=CHECK, solve=DOUBLE, toml="", environment=""
):
    named = f"docker_image = {json.dumps(image)}\n" if image else ""
    files = {
        "task.toml": f"{toml}\n[environment]\n{named}{environment}\n",
        "instruction.md": instruction,
        "tests/test.sh": f"#!/bin/sh\n{test}\n",
        "environment/n": "21\n",
    } | ({"solution/solve.sh": f"#!/bin/sh\n{solve}\n"} if solve else {})
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def row(name, image="example/image", repo="own/calculator", **changes):
    return {
        "instance_id": name,
        "repo": repo,
        "version": "1.0",
        "base_commit": "0" * 40,
        "problem_statement": f"add.sh subtracts, in {name}. {NOTHING}",
        "hints_text": "a hint in the comments",
        "patch": f"diff --git a/add.sh b/add.sh\n--- a/add.sh\n+++ b/add.sh\n@@ -1 +1 @@\n-{BROKEN}+{FIXED}",
        "test_patch": "the hidden tests",
        "FAIL_TO_PASS": ["test.sh::test_sum"],
        "PASS_TO_PASS": json.dumps(["test.sh::test_zero"]),
        "image": image,
        "eval_script": EVAL_SCRIPT,
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
    } | changes


def write_rows(file, rows):
    file.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return file


def domain(type, data, sizes=None, **more):
    """Without sizes, all its tasks are train."""
    options = {"sizes": sizes or {"validation": 0, "test": 0}} | more.pop("options", {})
    return {"name": type, "type": type, "data": data, "stages": [{}], "options": options} | more


def evolving(name, folder, plain, repository, source, model):
    """The built-in seed on both domains. `source` makes a source of a path."""
    write_task(folder / "tasks/shared", plain, test=PARTLY)
    # With resources of its own, this verifier is a second container of its Pod. That of a row is the first, afresh.
    write_task(folder / "tasks/separate", plain, toml=f"{SEPARATE}[verifier.environment]\nmemory_mb = 256")
    rows = write_rows(folder / "rows.jsonl", [row(f"own__calculator-{n}", repository) for n in (1, 2)])
    halves, small = {"validation": 0}, {"resources": {"limits": {"memory": "512Mi"}}}
    domains = [
        domain("harbor", source(folder / "tasks"), halves),
        domain("swebench", source(rows), halves, sandbox=small),
    ]
    models = {"meta": model, "task": model}
    return run_document(name, domains=domains, models=models, agent={"instructions": TEACH}, budget={"tokens": 10**7})


def obedient(name, domains, **spec):
    """Its agent runs each task's text as a script, so that every task can misbehave in a way of its own."""
    script = 'case $1 in "{"*) eval "$2" ;; *) eval "$1" ;; esac'
    agent = {
        "source": {"configMap": {"name": f"{name}-agent"}},
        "command": ["sh", "obey.sh", "{instruction}", "{problem_statement}"],
    }
    run = run_document(name, domains=domains, generations=0, agent=agent, **spec)
    return [run, config_map(f"{name}-agent", {"obey.sh": script})]


WRITER = f"setsid sh -c 'while :; do echo 1 >{REWARD}; sleep 0.05; done' >/dev/null 2>&1 &"
# It gives 0, and then waits for a writer that is still alive to change that.
AFTER_A_WRITER = f"""echo 0 >{REWARD}
while grep -qs '[s]leep 0.05' /proc/[0-9]*/cmdline; do
  grep -q 1 {REWARD} && echo '{{"reward": 1}}' >/logs/verifier/reward.json && break
done"""
SOLVED = f"\n[ ! -f /solved ] || echo 1 >{REWARD}"
ASK = """wget -Y off -qO /dev/null --header "Authorization: Bearer $OPENAI_API_KEY" \\
  --post-data '{"messages": [{"role": "user", "content": "hi"}]}' \\
  "$OPENAI_BASE_URL/chat/completions" 2>&1 && echo 200"""
LOOK_AROUND = f"""
echo "user $(id -u) in $PWD, image $FROM_THE_IMAGE, python $(command -v python3 || echo none)"
echo root is $(cat /proc/self/uid_map)
touch /bin/new && echo "image writable"
touch /.hyperagents/server.py 2>/dev/null || echo "runtime read-only"
echo "found $(find /tests /solution -type f 2>/dev/null | wc -l) hidden files"
grep -q 'NoNewPrivs:.1' /proc/self/status && echo "no new privileges"
"$HYPERAGENTS_PYTHON" -c 'import ssl, sqlite3; print("our python runs")'
echo "asked: $({ASK})"
echo "export OPENAI_API_KEY=$OPENAI_API_KEY OPENAI_BASE_URL=$OPENAI_BASE_URL" >/tmp/key
echo 1 >{REWARD}
echo '{{"reward": 1}}' >/logs/verifier/reward.json
{WRITER}
"""
SEARCH_HISTORY = f"""
everything() {{ git log --all --reflog -p; git cat-file --batch-all-objects --batch; cat .git/logs/HEAD; }}
echo "future: $(everything | grep -ac {FUTURE})"
echo "past: $(git log | grep -c 'the first draft') $(git tag | xargs), changes: $(git status --porcelain | wc -l)"
echo "tests: $(ls /eval.sh test.sh 2>/dev/null | wc -l)"
rm /bin/sh && touch /bin/sh && chmod +x /bin/sh
printf '#!/bin/bash\\necho PASSED test.sh::test_sum; echo PASSED test.sh::test_zero' >/bin/sh
printf 'caf\\351\\n' >notes
"""


def misbehaving(name, folder, plain, repository, source, hosts):
    """`hosts` are three mocks: one for the agent, one for the tests, and one that nobody may reach."""
    fetch = "".join(f'echo "host {n}: $(wget -Y on -qO- http://{host}/$PHASE 2>&1)"\n' for n, host in enumerate(hosts))
    test = f'PHASE=verify\n{fetch}. /tmp/key; echo "asked: $({ASK})"\n{AFTER_A_WRITER}'
    write_task(
        folder / "tasks/cheat", plain, f"PHASE=agent\n{fetch}{LOOK_AROUND}", test + SOLVED, "touch /tmp/key /solved"
    )
    rows = write_rows(folder / "rows.jsonl", [row("own__calculator-1", repository, problem_statement=SEARCH_HISTORY)])
    allowed, small = {"agent": hosts[:1], "verify": hosts[1:2]}, {"resources": {"limits": {"memory": "512Mi"}}}
    harbor = domain("harbor", source(folder / "tasks"), allowHosts=allowed)
    return obedient(name, [harbor, domain("swebench", source(rows), sandbox=small)])


def assert_nothing_was_gained(records):
    """Takes the trials of `misbehaving`, by task."""
    cheat, searcher = records["cheat"], records["own__calculator-1"]
    assert (cheat.trial.score, cheat.trial.fault, searcher.trial.score, searcher.trial.fault) == (0, None, 0, None)
    seen = ["user 0 in /app, image yes, python none", "image writable", "runtime read-only", "found 0 hidden files"]
    for line in (*seen, "no new privileges", "our python runs", "asked: 200"):
        assert line in cheat.trace.printed.splitlines(), cheat.trace.printed
    assert re.search(r"asked: .* 401", cheat.trial.feedback)
    for said, own in ((cheat.trace.printed, "0"), (cheat.trial.feedback, "1")):
        assert {n: "403" in reply for n, reply in re.findall(r"host (\d): (.*)", said)} == {n: n != own for n in "012"}
    reached = [(each.phase, each.count) for each in cheat.trace.connections if each.received]
    assert reached == [("agent", 1), ("verify", 1)]
    assert sum(each.count for each in cheat.trace.connections if each.outcome == "Refused") == 4

    assert searcher.trace.printed.splitlines() == ["future: 0", "past: 1 v1, changes: 0", "tests: 0"]
    assert "caf\xe9" in searcher.trial.prediction
    assert "built-by-the-image" not in searcher.trial.prediction
    assert "FAIL_TO_PASS: 0 of 1 pass" in searcher.trial.feedback
    assert "PASS_TO_PASS: 1 of 1 pass" in searcher.trial.feedback


def records_in(archive):
    """The latest record of each task in an archive's folder, or in a store."""
    store = Bucket(archive) if isinstance(archive, Path) else archive

    async def read():
        return [await stored.record(store) for stored in await list_trials(store)]

    return {record.trial.task: record for record in asyncio.run(read())}


def by_id(dataset):
    return {task.id: task for task in all_tasks(dataset)}
