"""A GPU Job under the real Kueue. The GPU is only a number on the node."""

import json
import os

import pytest
import yaml

from support.command import until
from support.kube import SANDBOX_IMAGE, call, condition
from support.manifests import ROOT, SOLVE, agent_files, documents

MANIFESTS = os.environ.get("KUEUE_MANIFESTS")
pytestmark = [pytest.mark.timeout(1800), pytest.mark.skipif(not MANIFESTS, reason="set KUEUE_MANIFESTS to Kueue's")]
SAMPLE = ROOT / "charts/hyperagents/integrations/kueue.yaml"
GPU = "example.org/gpu"


@pytest.fixture
def kueue():
    node = call("kubectl", "get", "nodes", "-o=jsonpath={.items[0].metadata.name}").stdout

    def offer(count):
        patch = json.dumps({"status": {"capacity": {GPU: count}, "allocatable": {GPU: count}}})
        call("kubectl", "patch", "node", node, "--subresource=status", "--type=merge", "-p", patch)

    try:
        call("kubectl", "apply", "--server-side", "-f", MANIFESTS)
        offer("1")
        call(
            "kubectl", "rollout", "status", "-n", "kueue-system", "deployment/kueue-controller-manager", "--timeout=5m"
        )
        yield
    finally:
        offer(None)
        for kind in ("workloads", "clusterqueues", "resourceflavors"):  # while Kueue can still let go of them
            call("kubectl", "delete", f"{kind}.kueue.x-k8s.io", "--all", "-A", "--timeout=30s", check=False)
        call("kubectl", "delete", "-f", MANIFESTS, "--ignore-not-found", "--timeout=90s", check=False)


def rival(name):
    """Another team's Job, which takes the GPU until it is deleted."""
    container = {
        "name": "rival",
        "image": SANDBOX_IMAGE,
        "command": ["sleep", "3600"],
        "resources": {"limits": {GPU: 1}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    pod = {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0}
    pod["securityContext"] = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    labels = {"kueue.x-k8s.io/queue-name": "research", "kueue.x-k8s.io/priority-class": "urgent"}
    metadata = {"name": name, "labels": labels}
    return [{"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}}]


def test_a_gpu_job_is_queued_admitted_preempted_and_resumed_at_no_cost_under_kueue(kueue, release):
    team = release.team("team")
    release.install(namespaces=[team.name], gpu={"resourceName": GPU, "sandbox": {"queueName": "research"}})
    sample = list(yaml.safe_load_all(SAMPLE.read_text().replace("nvidia.com/gpu", GPU)))
    (queue,) = (each for each in sample if each["kind"] == "ClusterQueue")
    queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][-1]["nominalQuota"] = 1
    until(lambda: team.apply(sample, check=False).returncode == 0, "Kueue's webhooks to answer", pause=2)
    team.apply(rival("first"))
    gpu = {"sandbox": {"resources": {"limits": {"nvidia.com/gpu": 1}}}, "concurrency": 1}
    team.apply(documents("patient", agent=agent_files("time.sleep(2)\n" + SOLVE), generations=0, domain=gpu))

    def is_queued():
        return team.wait("patient", lambda status: condition(status, "Waiting").get("reason") == "Queued")

    def workers():
        pods = team.get("pods", "-l", "hyperagents.dev/role=sandboxed", "--field-selector=status.phase=Running")
        return pods["items"]

    is_queued()
    team.kubectl("delete", "job", "first")
    until(workers, "the Job to be admitted", pause=0.5)
    team.apply(rival("second"))
    until(lambda: not workers() and "Preempted" in team.kubectl("get", "events").stdout, "the Job to be preempted")
    assert "best" not in is_queued()
    team.kubectl("delete", "job", "second")
    status = team.wait("patient", "Succeeded")
    shards = [shard for each in team.objects("patient").evaluations.values() for shard in each["status"]["shards"]]
    assert (status["best"]["score"], status["verdict"]["seedScore"]) == (1, 1)
    assert {shard["failures"] for shard in shards} == {0}
