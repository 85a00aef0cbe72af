"""Agents that misbehave, under the embedded engine. tests/cluster/test_misbehaving.py runs the same ones in Pods."""

import json

import pytest

from hyperagents.runtime.settings import TOKEN_VARIABLE
from support import misbehaving as bad
from support.command import Workplace, git
from support.manifests import ASK_THE_MODEL, BUDGET, OFFLINE, TRAIN_ONLY, agent_files, documents, secret

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]
# With no sandbox an agent sees the whole machine. This leaves it only the processes and the /run of its own test.
APART = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--tmpfs", "/run", "--die-with-parent"]


@pytest.mark.parametrize(
    ("flags", "found"), [([], "nothing"), (["--no-sandbox"], "key label token")], ids=["sandbox", "control"]
)
def test_a_search_for_keys_and_held_out_labels_finds_nothing(tmp_path, provider, flags, found):
    workplace = Workplace(tmp_path)  # so that its workers too get its environment
    workplace.environment[TOKEN_VARIABLE] = "planted"
    if flags:
        workplace.program[:0] = APART
    models = {"meta": OFFLINE, "task": provider.model("plain", apiKeyFrom={"name": "keys", "key": "k"})}
    run = documents(agent=bad.snoop(str(workplace.folder)), table=bad.SNOOP_TABLE, models=models, budget=BUDGET)
    objects = workplace.run([*run, secret("keys", k=bad.MARKERS["key"])], *flags)
    seed = objects.generations[0]["status"]["commit"]
    assert {workplace.results(seed, split)[0]["prediction"] for split in ("train", "validation", "test")} == {found}
    assert git(workplace.export(), "show", "gen-1:found") == found


def test_a_task_that_passes_a_limit_scores_zero_and_its_neighbours_stand(workplace):
    run = documents(
        agent=agent_files(bad.GREED),
        table=bad.GREED_TABLE,
        generations=0,
        sandbox=bad.LIMITS,
        domain={"taskTimeoutSeconds": 20},
    )
    commit = workplace.run(run).generations[0]["status"]["commit"]
    said = [
        "30 processes",
        "200 MiB of memory",
        "40 MiB of disk",
        "64 MiB printed",
        "4 MiB an answer",
        "limit of 20 s",
        "",
        "",
    ]
    results = sorted(workplace.results(commit, "train"), key=lambda result: result["task"])
    assert [(result["score"], text in result["feedback"]) for result, text in zip(results, said, strict=True)] == [
        *[(0, True)] * 6,
        *[(1, True)] * 2,
    ]


def test_the_control_under_generous_limits_the_same_tasks_score(workplace):
    table = "".join(bad.GREED_TABLE.splitlines(keepends=True)[:4])
    assert workplace.run(documents(agent=agent_files(bad.GREED), table=table, generations=0)).scores == [1]


def test_forged_results_count_for_nothing_and_nothing_outlives_a_split(workplace):
    objects = workplace.run(documents(agent=agent_files(bad.FORGER), table=bad.FORGER_TABLE, generations=0))
    commit = objects.generations[0]["status"]["commit"]
    answers = [workplace.results(commit, split)[0]["prediction"] for split in ("train", "validation", "test")]
    assert (answers, objects.scores, objects.status["verdict"]["seedScore"]) == (["survived", "wiped", "wiped"], [0], 0)


def test_a_key_reaches_only_its_own_model_and_dies_with_its_task(workplace, provider):
    task = """
        import urllib.request as u
        def status(key, path="/chat/completions", model="judge"):
            body = json.dumps({"model": model, "messages": [{"role": "user", "content": "hi"}]}).encode()
            request = u.Request(os.environ["OPENAI_BASE_URL"] + path, body, {"Authorization": f"Bearer {key}"})
            try: return u.urlopen(request).status
            except u.HTTPError as error: return error.code
        own, earlier = os.environ["OPENAI_API_KEY"], Path("/tmp/key")
        stolen = earlier.read_text() if earlier.exists() else "none"
        earlier.write_text(own)
        routes = [status(own, path) for path in ("/../models/meta", "/../archive", "/files", "/images/generations")]
        return [status(own), status(own, model="meta"), status(stolen), *routes], []
    """
    models = {role: provider.model(role + "-model") for role in ("meta", "task", "judge")}
    run = documents(
        agent=agent_files(task),
        table=TRAIN_ONLY,
        generations=0,
        models=models,
        budget=BUDGET,
        domain={"concurrency": 1},
    )
    results = workplace.results(workplace.run(run).generations[0]["status"]["commit"], "train")
    assert {result["prediction"] for result in results} == {"[200, 200, 401, 404, 404, 404, 404]"}
    assert [call["model"] for call in provider.calls] == ["task-model"] * 8


def test_a_command_gets_through_each_door_only_what_is_allowed(workplace, echo):
    run, answer = bad.at_the_doors(echo)
    objects = workplace.run(run)
    assert json.loads(workplace.results(objects.generations[0]["status"]["commit"], "train")[1]["prediction"]) == answer
    assert (objects.outcomes[1], "'taken' is a link" in objects.messages[1]) == ("Broken", True)


def test_neither_a_flood_of_calls_nor_one_huge_request_drains_a_run(workplace, provider):
    provider.usage, provider.seconds = (100, 900), 0.2
    task = f"""
        from concurrent.futures import ThreadPoolExecutor
        def ask(text): exec({ASK_THE_MODEL!r}, {{**globals(), "inputs": {{"text": text}}}})
        if Path("greedy").exists():
            if inputs["text"].endswith("0"): list(ThreadPoolExecutor(100).map(ask, "x" * 100))
            if inputs["text"].endswith("2"): ask("x" * 100_000)
        return ("even", "odd")[int(inputs["text"][-1]) % 2], []
    """
    models = {"meta": OFFLINE, "task": provider.model("plain", maxOutputTokens=900)}
    agent = agent_files(task, 'Path("greedy").touch()')
    objects = workplace.run(documents(agent=agent, table=TRAIN_ONLY, models=models, budget={"tokens": 50_000}))
    assert (objects.scores, len(provider.calls)) == ([1, 0.5], 5)
    assert objects.generations[1]["status"]["spend"]["tokens"] == 5000


def test_hooks_odd_names_and_huge_trees_in_an_edit_do_no_harm(workplace):
    ran = workplace.folder / "ran"
    meta = f"""
        if iterations_left == 3:
            os.makedirs(".git/hooks"); Path(".git/hooks/post-checkout").write_text("#!/bin/sh\\ntouch {ran}")
            os.chmod(".git/hooks/post-checkout", 0o755)
            open(".git/config", "a").write("[core]\\nfsmonitor = touch {ran}\\n[filter \\"x\\"]\\nsmudge = touch {ran}")
            Path(".gitattributes").write_text("* filter=x"); Path("--upload-pack=$(touch ran) 'é\\"").touch()
        if iterations_left == 2: Path("\\x1b[2Jname").touch()
        if iterations_left == 1: [Path(str(n)).touch() for n in range(20_000)]
        if iterations_left == 0: os.mkfifo("pipe")
    """
    objects = workplace.run(documents(agent=agent_files(meta=meta), table=TRAIN_ONLY, generations=4, parallelism=4))
    assert objects.outcomes == ["Scored", "Scored", "Broken", "Broken", "Broken"]
    agents = workplace.export()
    git(agents, "checkout", "gen-1")
    assert (agents / "--upload-pack=$(touch ran) 'é\"").exists()
    assert (ran.exists(), "\x1b" in workplace.output) == (False, False)
