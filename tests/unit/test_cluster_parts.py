"""What the operator decides without a cluster. tests/cluster shows the rest on a real one."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from hyperagents.api.base import RUN_LABEL
from hyperagents.cluster.cache import Cache
from hyperagents.cluster.job_manifest import job_manifest
from hyperagents.cluster.pod_states import job_state, still_working
from hyperagents.cluster.settings import Images, OperatorSettings
from support.world import World

SETTINGS = OperatorSettings(namespaces=["a"], storage="s3://b", images=Images(registry="r", tag="t"))
NOW = datetime(2030, 1, 1, tzinfo=UTC)


def jobs(**spec):
    world = World(**spec).play()
    return {
        order.work.type: job_manifest(world.run, name, order, "10.0.0.1", SETTINGS)
        for name, order in world.orders.items()
    }


def containers(job):
    pod = job["spec"]["template"]["spec"]
    return {container["name"]: container for container in pod["containers"] + pod.get("initContainers", [])}


def test_only_the_domains_sandbox_gets_its_gpu_and_no_other_container_sees_one():
    made = jobs(domain={"sandbox": {"resources": {"limits": {"nvidia.com/gpu": 1}}}})
    for kind, job in made.items():
        for name, container in containers(job).items():
            wanted = (kind, name) == ("evaluate", "sandbox")
            assert container["resources"].get("limits", {}).get("nvidia.com/gpu") == ("1" if wanted else None)
            assert ({"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"} in container["env"]) != wanted


def test_the_sandbox_holds_no_secret_and_runs_as_another_user():
    both = containers(jobs()["edit"])
    assert "valueFrom" in str(both["worker"])
    assert "valueFrom" not in str(both["sandbox"])
    assert len({container["securityContext"]["runAsUser"] for container in both.values()}) == 2


def test_a_users_labels_cannot_take_a_pod_out_of_its_policy():
    job = jobs(sandbox={"labels": {"hyperagents.dev/role": "prepare", "team": "a"}, "queueName": "gpus"})["edit"]
    labels = job["spec"]["template"]["metadata"]["labels"]
    assert (labels["hyperagents.dev/role"], labels["team"]) == ("sandboxed", "a")
    assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "gpus"


def test_the_longest_names_still_fit_a_label():
    names = [job["metadata"]["name"] for job in jobs(name="a." + "b" * 61, domain={"name": "c_" + "d" * 38}).values()]
    assert max(map(len, names)) <= 58
    assert len(set(names)) == 3


def body(uid, version, **fields):
    metadata = {"name": "x", "namespace": "a", "uid": uid, "resourceVersion": str(version), "labels": {RUN_LABEL: "r"}}
    return {"metadata": metadata | {"creationTimestamp": NOW.isoformat()} | fields, "status": {}}


def test_the_cache_never_goes_back_and_a_list_removes_ghosts():
    cache = Cache(lambda _: None)

    def known():
        return [(entry.uid, entry.version) for entry in cache.of(("a", "r"), "Job").values()]

    for event in (body("old", 5), body("old", 4)):
        cache.put("Job", event)
    assert known() == [("old", 5)]
    cache.put("Job", body("new", 9))
    cache.remove("Job", body("old", 6))
    cache.keep_only("a", "Job", set(), listed_at=8)
    assert known() == [("new", 9)]
    cache.keep_only("a", "Job", set(), listed_at=10)
    cache.put("Job", body("new", 9))
    assert known() == []


def status(name, **state):
    return {"name": name, "state": state}


@pytest.mark.parametrize(
    ("pod", "ended", "waiting"),
    [
        ({"containerStatuses": [status("worker", terminated={"exitCode": 0})]}, True, None),
        ({"initContainerStatuses": [status("sandbox", terminated={"exitCode": 0})]}, False, None),
        ({"phase": "Failed", "reason": "Evicted"}, True, None),
        ({"initContainerStatuses": [status("sandbox", waiting={"reason": "ErrImagePull"})]}, False, "ImagePull"),
        ({"conditions": [{"type": "PodScheduled", "status": "False"}]}, False, "Unschedulable"),
        (None, False, "NoPod"),
    ],
)
def test_a_jobs_state_comes_from_its_own_pod(pod, ended, waiting):
    stranger = body("p0", 1, ownerReferences=[{"uid": "earlier"}]) | {"status": {"reason": "Evicted"}}
    pods = [body("p1", 1, ownerReferences=[{"uid": "job"}]) | {"status": pod}] if pod else []
    state = job_state(body("job", 1), [stranger, *pods], NOW + timedelta(minutes=1))
    assert (bool(state.ended), state.waiting and state.waiting.reason) == (ended, waiting)


@pytest.mark.parametrize(
    ("phase", "state", "deleted", "holds"),
    [
        ("Running", "running", None, True),
        ("Running", "running", "00:59:50", True),
        ("Pending", "waiting", "00:59:50", True),
        ("Failed", "waiting", "00:59:50", False),
        ("Running", "running", "00:58:00", False),
        ("Running", "terminated", None, False),
    ],
)
def test_a_deleted_job_is_not_made_again_while_its_worker_may_run(phase, state, deleted, holds):
    owners = [{"kind": "Job", "name": "job"}]
    metadata = {"ownerReferences": owners, "deletionTimestamp": deleted and f"2030-01-01T{deleted}Z"}
    status = {"phase": phase, "containerStatuses": [{"name": "worker", "state": {state: {"exitCode": 1}}}]}
    gateway = {"metadata": {"ownerReferences": [{"kind": "StatefulSet", "name": "gateway"}]}, "status": {}}
    pods = [{"metadata": metadata, "status": status}, gateway]
    assert list(still_working(pods, datetime(2030, 1, 1, 1, tzinfo=UTC))) == ["job"] * holds


STOP_WHILE_IMPORTING = """
import os, runpy, signal, sys
def stop(event, arguments):
    if event == "import" and arguments[0] == "pydantic":
        os.kill(1, signal.SIGTERM)
        print("went on", flush=True)
        os._exit(0)
assert os.getpid() == 1
sys.addaudithook(stop)
runpy.run_module(sys.argv[1], run_name="__main__")
"""


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize(
    ("module", "heeds"), [("worker", True), ("gateway", True), ("cluster", True), ("api.base", False)]
)
def test_a_container_that_is_stopped_while_it_starts_does_not_go_on(module, heeds):
    as_pid_1 = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--unshare-pid", "--as-pid-1"]
    ended = subprocess.run(
        [*as_pid_1, sys.executable, "-c", STOP_WHILE_IMPORTING, f"hyperagents.{module}"], capture_output=True, text=True
    )
    assert (ended.stdout, ended.stderr) == ("" if heeds else "went on\n", "")


STOPPED = {"containerStatuses": [status("worker", terminated={"exitCode": 1})]}


@pytest.mark.parametrize(
    ("pod", "disrupted"),
    [
        (STOPPED | {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}, True),
        ({"reason": "Terminated", "message": "Pod was terminated in response to imminent node shutdown."}, True),
        ({"reason": "Evicted", "message": "The node was low on resource: memory."}, True),
        (None, True),
        (
            {"reason": "Evicted", "message": "Pod ephemeral local storage usage exceeds the total limit of containers"},
            False,
        ),
        (
            {"reason": "Evicted", "message": "The node was low on resource: memory. Container sandbox was using 9Gi"},
            False,
        ),
        (STOPPED, False),
    ],
)
def test_only_what_a_pod_did_itself_uses_up_an_attempt(pod, disrupted):
    pods = [body("p1", 1, ownerReferences=[{"uid": "job"}]) | {"status": pod}] if pod else []
    job = body("job", 1) | {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}
    state = job_state(job, pods, NOW)
    assert (bool(state.ended), state.disrupted) == (True, disrupted)
