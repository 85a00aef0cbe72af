"""Whole runs on a real cluster."""

import base64
import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from support.command import Objects, git, until
from support.exercises import write_exercises
from support.kube import call, condition
from support.manifests import (
    ANSWERS,
    REWRITE_META_AGENT,
    ROOT,
    SOLVE,
    agent_files,
    config_map,
    documents,
    evaluation,
    real_benchmark,
    secret,
)

pytestmark = pytest.mark.timeout(1200)
BUDGET = {"tokens": 10**7}
EVERYTHING = "generations,evaluations,jobs,pods,statefulsets,services,networkpolicies,secrets"


def test_the_quick_start_succeeds_and_can_be_read_from_a_laptop(cluster, workplace):
    cluster.kubectl("apply", "-f", ROOT / "manifests/quickstart.yaml")
    verdict = cluster.wait("quickstart", "Succeeded", 900)["verdict"]
    assert (verdict["result"], verdict["testLooks"]) == ("Improved", 1)
    assert verdict["bestScore"] > 0.4
    header, *rows = (line.split() for line in cluster.kubectl("get", "generations").stdout.splitlines())
    assert header == ["NAME", "INDEX", "PARENT", "PHASE", "OUTCOME", "SCORE", "AGE"]
    assert (len(rows), rows[1][:3]) == (9, ["quickstart-1", "1", "0"])
    assert (
        "Improved: on 60 test tasks" in cluster.kubectl("describe", "evo", "quickstart").stdout.partition("Events:")[2]
    )
    until(lambda: not cluster.names("jobs,pods", "quickstart"), "the Jobs and the gateway to go")

    listed = Objects(json.loads(workplace.command("get", "quickstart", "-n", cluster.name, "-o", "json")))
    assert listed.parents == cluster.objects("quickstart").parents
    workplace.command("export", "quickstart", "-n", cluster.name, "--git", "agents")
    assert git(workplace.folder / "agents", "diff", "--name-only", "gen-0", "best") == "prompt.md\n"


def test_a_child_is_made_by_the_rewritten_meta_agent_once_a_missing_key_arrives(cluster, workplace):
    model, key = cluster.start_provider("rewriter", answers=ANSWERS, key="sk-right"), {"name": "keys", "key": "k"}
    models = {"meta": model("shell", apiKeyFrom=key), "task": model("lookup", apiKeyFrom=key)}
    run = documents("rewrite", generations=2, budget=BUDGET, models=models)
    run[0]["spec"]["agent"] = {"instructions": REWRITE_META_AGENT}
    cluster.apply(run)
    stall = condition(cluster.wait("rewrite", "Stalled"), "Stalled")
    assert (stall["reason"], "create Secret 'keys'" in stall["message"]) == ("KeyMissing", True)
    cluster.apply([secret("keys", k="sk-right")])
    status = cluster.wait("rewrite", "Succeeded")
    assert cluster.objects("rewrite").parents == [None, 0, 1]
    assert status["spend"]["tokens"] == sum(
        call["usage"]["total_tokens"] for call in cluster.provider_calls("rewriter")
    )
    workplace.command("export", "rewrite", "-n", cluster.name, "--git", "agents")
    assert git(workplace.folder / "agents", "diff", "--name-only", "gen-1", "gen-2") == "signature.txt\n"


def kill_operator(system):
    """With SIGKILL. PID 1 cannot be sent that from inside, so this needs the node's own processes."""
    (pod,) = system.get("pods", "-l", "app.kubernetes.io/name=hyperagents-operator")["items"]
    container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    groups = subprocess.getoutput(f"grep -ls {container} /proc/[0-9]*/cgroup").split()
    if not groups or call("kill", "-KILL", *(Path(group).parent.name for group in groups), check=False).returncode:
        system.kubectl("delete", "pod", pod["metadata"]["name"], "--force", "--grace-period=0")
        return

    def last_exit():
        return system.get("pod", pod["metadata"]["name"])["status"]["containerStatuses"][0]["lastState"].get(
            "terminated", {}
        )

    until(lambda: container in last_exit().get("containerID", ""), "the operator to die", pause=1)
    assert last_exit()["exitCode"] == 137


def test_a_run_outlives_its_operator_and_can_be_suspended_raised_deleted_and_adopted(cluster, system, workplace):
    def run(name, **spec):
        return documents(name, agent=agent_files("time.sleep(1)\n" + SOLVE), parallelism=2, **spec)

    def commits():
        return [generation["status"].get("commit") for generation in cluster.objects("life").generations]

    cluster.apply(run("life", generations=5))
    cluster.wait("life", lambda status: status["children"] >= 2)
    kill_operator(system)
    cluster.wait("life", lambda status: status["finished"] >= 2)
    cluster.patch("life", suspend=True)
    assert cluster.wait("life", "Suspended")["finished"] < 5
    until(lambda: not cluster.names("jobs,pods", "life"), "all work to stop")
    made = commits()
    cluster.kubectl("delete", "generation", "life-1")
    cluster.patch("life", suspend=False)
    cluster.wait("life", "Succeeded")
    assert cluster.objects("life").outcomes == ["Scored"] * 6
    assert all(before in (None, after) for before, after in zip(made, commits(), strict=False))

    cluster.apply([evaluation("again", "life", generation=2)])
    cluster.patch("life", generations=6)
    status = cluster.wait("life", lambda status: status["phase"] == "Succeeded" and status["finished"] == 6)
    until(lambda: cluster.get("eval", "again")["status"]["phase"] == "Succeeded", "the user's Evaluation")
    assert (status["verdict"]["testLooks"], cluster.get("eval", "again")["status"]["splits"]["test"]["score"]) == (3, 1)

    made = commits()
    cluster.kubectl("delete", "evolutionrun", "life")
    until(lambda: not cluster.names(EVERYTHING, "life"), "the run's objects to go")
    cluster.apply(run("life", generations=6, resumeFrom=status["archive"].replace(cluster.name, "elsewhere")))
    assert "may use only" in cluster.wait("life", "Stalled")["message"]
    cluster.patch("life", resumeFrom=status["archive"], generations=7)
    cluster.wait("life", "Succeeded")
    assert commits()[:-1] == made
    workplace.command("export", "life", "-n", cluster.name, "--git", "agents")
    assert git(workplace.folder / "agents", "rev-list", "--all", "--count") == "8\n"


def test_bad_input_is_a_condition_and_the_run_goes_on_once_it_is_mended(cluster):
    run, data = documents("mend", generations=0, domain={"options": {"label": "lable"}})
    cluster.apply([run])
    assert "ConfigMap 'mend-data' is missing" in condition(cluster.wait("mend", "Stalled"), "Stalled")["message"]
    cluster.apply([data])
    status = cluster.wait("mend", lambda status: condition(status, "Stalled").get("reason") == "InvalidData")
    assert status["message"] == "spec.domains[0].options.label: table.csv has no column 'lable'; did you mean 'label'?"
    cluster.apply(documents("mend", generations=0))
    assert cluster.wait("mend", "Succeeded")["verdict"]["tasks"] == 8


def test_agent_code_reaches_nothing_and_does_not_run_where_it_could(cluster):
    cluster.start_provider("neighbour")
    address = cluster.get("pod", "neighbour")["status"]["podIP"]
    task = f"""
        import socket
        reached = socket.socket(); reached.settimeout(2)
        secrets = "HYPERAGENTS" in subprocess.getoutput("cat /proc/*/environ") or os.path.exists("/run/secrets")
        return ("open" if reached.connect_ex(({address!r}, 8000)) == 0 or secrets else "shut"), []
    """

    def opening(name, *egress):
        spec = {
            "podSelector": {"matchLabels": {"hyperagents.dev/run": "shut"}},
            "policyTypes": ["Egress"],
            "egress": egress,
        }
        return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": name}, "spec": spec}

    run = documents("shut", agent=agent_files(task), table="text,label,split\na,shut,train\n", generations=0)
    cluster.apply([opening("wide", {}), *run])
    assert condition(cluster.wait("shut", "Stalled"), "Stalled")["reason"] == "PolicyNotEnforced"
    assert cluster.objects("shut").scores == [None]
    cluster.kubectl("delete", "networkpolicy", "wide")
    assert cluster.wait("shut", "Succeeded")["best"]["score"] == 1

    # The control: where a policy opens the way to that one Pod, the same agent gets through.
    neighbour = {"to": [{"podSelector": {"matchLabels": {"app": "neighbour"}}}]}
    cluster.apply([opening("narrow", neighbour), evaluation("control", "shut", splits=["train"])])
    until(lambda: cluster.get("eval", "control")["status"]["phase"] == "Succeeded", "the control", pause=1)
    assert cluster.get("eval", "control")["status"]["splits"]["train"]["score"] == 0


def test_a_gpu_that_is_not_there_is_a_wait_and_not_a_failure(cluster):
    def run(resources):
        return documents("gpu", generations=0, domain={"sandbox": {"resources": {"limits": resources}}})

    cluster.apply(run({"nvidia.com/gpu": 64}))
    waiting = condition(cluster.wait("gpu", lambda status: "nvidia" in status["message"]), "Waiting")
    assert (waiting["reason"], "Insufficient nvidia.com/gpu" in waiting["message"]) == ("Unschedulable", True)
    cluster.apply(run({"memory": "1Gi"}))
    assert cluster.wait("gpu", "Succeeded")["best"]["generation"] == 0


def test_a_task_that_fills_the_sandboxs_memory_costs_only_itself(cluster):
    task = 'if inputs["text"].endswith("1"): hoard = b"x" * 400 * 2**20\ntime.sleep(1)\n' + SOLVE
    table = "text,label,split\n" + "".join(f"number 00{n},{('even', 'odd')[n % 2]},train\n" for n in range(4))
    sandbox = {"resources": {"limits": {"memory": "200Mi"}}}
    cluster.apply(documents("memory", agent=agent_files(task), table=table, generations=0, sandbox=sandbox))
    assert cluster.wait("memory", "Succeeded")["best"]["score"] == 0.75


@pytest.mark.parametrize("data", ["own", "real"])
def test_polyglot_runs_with_a_scripted_model(cluster, tmp_path, data):
    root = write_exercises(tmp_path / "own") if data == "own" else real_benchmark()
    # The script knows the reference solutions, and gives them once the meta agent has put USE ANSWERS in the prompt.
    answers = {}
    for config in root.glob("python/exercises/practice/*/.meta/config.json"):
        (name,) = json.loads(config.read_text())["files"]["solution"]
        answers[f'["{name}"]'] = {name: config.with_name("example.py").read_text()}
    model = cluster.start_provider(f"coder-{data}", answers=answers)
    packed = Path(shutil.make_archive(str(tmp_path / "exercises"), "gztar", root, "python")).read_bytes()
    exercises = config_map(f"exercises-{data}", {}) | {"binaryData": {"all.tar.gz": base64.b64encode(packed).decode()}}
    cluster.apply([exercises], "--server-side")

    run = yaml.safe_load((ROOT / "manifests/polyglot.yaml").read_text())
    run["spec"] |= {"generations": 1, "budget": BUDGET, "models": {"meta": model("shell"), "task": model("lookup")}}
    run["spec"]["agent"] = {"instructions": "<<<echo USE ANSWERS >> prompt.md>>>"}
    run["spec"]["domains"][0]["data"] = {"configMap": {"name": f"exercises-{data}", "key": "all.tar.gz"}}
    run["spec"]["domains"][0]["options"] |= {"train": ["python__double"]} if data == "own" else {}
    cluster.apply([run])
    verdict = cluster.wait("polyglot", "Succeeded", 900)["verdict"]
    assert cluster.objects("polyglot").scores == [0, 1]
    assert (verdict["seedScore"], verdict["bestScore"], verdict["tasks"]) == (0, 1, 2 if data == "own" else 23)


def test_any_s3_endpoint_serves(cluster, helm, system):
    """The bundled store plays the outside service, under a prefix and with a Secret of the user's."""
    manifest = call(
        "helm", "template", ROOT / "charts/hyperagents", "-n", system.name, "-s", "templates/store.yaml"
    ).stdout
    outside = [
        d for d in yaml.safe_load_all(manifest.replace("hyperagents-store", "outside")) if d["kind"] != "NetworkPolicy"
    ]
    credentials = secret("outside", AWS_ACCESS_KEY_ID="someone", AWS_SECRET_ACCESS_KEY="their-secret")
    system.apply([credentials, *outside])
    cluster.apply([credentials])
    storage = {"bucket": "archive", "prefix": "team/a", "endpoint": f"http://outside.{system.name}.svc:8333"}
    helm("--set-json", f"storage={json.dumps(storage | {'existingSecret': 'outside'})}")
    try:
        assert "hyperagents-store" not in system.kubectl("get", "statefulsets").stdout
        cluster.apply(documents("outside", generations=0))
        assert cluster.wait("outside", "Succeeded")["archive"].startswith(
            f"s3://archive/team/a/{cluster.name}/outside-"
        )
    finally:
        helm()
