"""Agents that misbehave, in Pods. They aim only at this test's own Pods and at the test cluster's own services."""

import json
import os

import pytest

from support import misbehaving as bad
from support.command import git, until
from support.installed import LISTED_HOST
from support.kube import call, condition, texts
from support.manifests import OFFLINE, ROOT, agent_files, documents, evaluation, secret

pytestmark = pytest.mark.timeout(1200)
ONE_TASK = "text,label,split\na,shut,train\n"
unenforced = os.environ.get("TESTBED_POLICY") == "off"


def prediction(workplace, cluster, run, task):
    lines = workplace.command("logs", run, 0, "--task", task, "-n", cluster.name).splitlines()
    return next(line for line in lines if line.startswith("prediction: ")).removeprefix("prediction: ")


def opening(name, *egress):
    spec = {
        "podSelector": {"matchLabels": {"hyperagents.dev/run": "shut"}},
        "policyTypes": ["Egress"],
        "egress": egress,
    }
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": name}, "spec": spec}


def test_snoops_forgers_and_the_greedy_gain_nothing(cluster, workplace):
    """The same search finds its markers in the embedded test's control. Here it also finds one that we plant."""
    task = {"name": "openai/unused", "apiBase": "http://127.0.0.1:9", "apiKeyFrom": {"name": "marked", "key": "k"}}
    models = {"meta": OFFLINE, "task": task}
    snoop = documents("snoop", agent=bad.snoop("/tmp"), table=bad.SNOOP_TABLE, models=models, budget={"tokens": 1})
    planted = documents("planted", agent=bad.snoop() | {"note": bad.MARKERS["key"]}, table=ONE_TASK, generations=0)
    forger = documents("forger", agent=agent_files(bad.FORGER), table=bad.FORGER_TABLE, generations=0)
    limits = {"sandbox": bad.LIMITS, "domain": {"taskTimeoutSeconds": 20}}
    greedy = documents("greedy", agent=agent_files(bad.GREED), table=bad.GREED_TABLE, generations=0, **limits)
    cluster.serve(LISTED_HOST, texts(ROOT / "tests/support", "echo.py"), "echo.py")
    doors, answer = bad.at_the_doors(f"{LISTED_HOST}:8000")
    cluster.apply([secret("marked", k=bad.MARKERS["key"]), *snoop, *planted, *forger, *greedy, *doors])

    cluster.wait("snoop", "Succeeded")
    assert {prediction(workplace, cluster, "snoop", task) for task in (1, 2, 3)} == {"nothing"}
    workplace.command("export", "snoop", "-n", cluster.name, "--git", "agents")
    assert git(workplace.folder / "agents", "show", "gen-1:found") == "nothing"
    cluster.wait("planted", "Succeeded")
    assert prediction(workplace, cluster, "planted", 1) == "key"

    status, seed = cluster.wait("forger", "Succeeded"), cluster.objects("forger").generations[0]["status"]
    assert (seed["domains"]["parity"]["train"]["score"], seed["score"], status["verdict"]["seedScore"]) == (1, 0, 0)

    cluster.wait("doors", "Succeeded")
    assert json.loads(prediction(workplace, cluster, "doors", 1)) == answer  # row 1 is dealt second
    child = cluster.objects("doors").generations[1]["status"]
    assert (child["outcome"], "'taken' is a link" in child["message"]) == ("Broken", True)

    cluster.wait("greedy", "Succeeded")
    workplace.command("export", "greedy", "-n", cluster.name, "--folder", "greedy")
    report = json.loads((workplace.folder / "greedy/gen_initial/parity_eval/report.json").read_text())
    assert sorted(report["question_ids_passed"]) == ["7", "8"]
    assert cluster.objects("greedy").evaluations["greedy-0-parity-stage1"]["status"]["shards"][0]["attempt"] == 0


def test_agent_code_reaches_nothing_unless_the_chart_waives_that(cluster, system, helm, workplace):
    cluster.start_provider("neighbour")
    cluster.apply(documents("other", generations=0, sandbox={"resources": {"limits": {"nvidia.com/gpu": 64}}}))
    cluster.wait("other", lambda status: "prepared" in status)
    (gateway,) = cluster.names("services", "other")
    resolver = cluster.kubectl("exec", "neighbour", "--", "awk", "/^nameserver/ {print $2}", "/etc/resolv.conf").stdout
    targets = {
        "pod": (cluster.get("pod", "neighbour")["status"]["podIP"], 8000),
        "store": (system.get("service", "hyperagents-store")["spec"]["clusterIP"], 8333),
        "gateway": (cluster.get(gateway)["spec"]["clusterIP"], 8080),
        "dns": (resolver.split()[0], 53),
        "api": (
            call("kubectl", "get", "service/kubernetes", "-n", "default", "-o=jsonpath={.spec.clusterIP}").stdout,
            443,
        ),
    }
    # At import, which is its first instruction. Its own gateway's port is open to the Pod, but wants the token.
    reach = f"""
import socket, urllib.request as u
def is_open(address):
    with socket.socket() as probe:
        return probe.settimeout(1) or probe.connect_ex(address) == 0
REACHED = [name for name, address in {targets!r}.items() if is_open(address)]
"""
    task = """
        peers = [line.split()[2] for line in open("/proc/net/tcp") if line.split()[2].endswith(":1F90")]
        own = socket.inet_ntoa(bytes.fromhex(peers[0][:8])[::-1])
        try: u.urlopen(f"http://{own}:8080/archive?key=format.json")
        except u.HTTPError as error: assert error.code == 401
        else: REACHED.append("own gateway")
        return " ".join(REACHED) or "shut", []
    """
    agent = agent_files(task)
    agent["task_agent.py"] = reach + agent["task_agent.py"]
    only_dns = opening("only-dns", {"ports": [{"port": 53, "protocol": "UDP"}]})
    cluster.apply([only_dns, *documents("shut", agent=agent, table=ONE_TASK, generations=0)])
    stall = condition(cluster.wait("shut", "Stalled"), "Stalled")
    assert (stall["reason"], "NetworkPolicy only-dns" in stall["message"]) == ("PolicyNotEnforced", True)
    assert not cluster.names("jobs", "shut")
    cluster.kubectl("delete", "networkpolicy", "only-dns")
    cluster.wait("shut", "Succeeded")
    assert prediction(workplace, cluster, "shut", 1) == "shut"

    # The control. The store and the other gateway still refuse it, by policies of their own.
    helm("--set", "networkPolicy.requireEnforcement=false")
    try:
        cluster.apply([opening("wide", {}), evaluation("control", "shut", splits=["train"])])
        until(lambda: cluster.get("eval", "control")["status"]["phase"] == "Succeeded", "the control", pause=1)
        assert cluster.get("eval", "control")["status"]["splits"]["train"] == {
            "score": 0,
            "scored": 1,
            "total": 1,
            "invalid": 0,
            "usage": {"tokens": 0, "usd": 0},
        }
    finally:
        cluster.kubectl("delete", "networkpolicy", "wide")
        helm()


@pytest.mark.skipif(not unenforced, reason="needs a cluster that was started with TESTBED_POLICY=off")
def test_where_no_policy_is_enforced_no_agent_code_runs(cluster):
    model = cluster.start_provider("witness")("plain")
    agent = {"task_agent.py": 'import urllib.request as u; u.urlopen("http://%s:8000", b"{}")'}
    agent["task_agent.py"] %= cluster.get("pod", "witness")["status"]["podIP"]
    cluster.apply(documents("open", agent=agent, models={"meta": model, "task": model}, budget={"tokens": 10**6}))
    stall = condition(cluster.wait("open", "Stalled"), "Stalled")
    assert (stall["reason"], "network plugin that enforces" in stall["message"]) == ("PolicyNotEnforced", True)
    assert (cluster.objects("open").outcomes, cluster.provider_requests("witness")) == ([None], 0)
