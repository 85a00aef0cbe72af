"""The Jobs and Pods of tasks in containers, and what an engine or the chart refuses."""

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.cluster.pod_options import job_with_options
from hyperagents.cluster.settings import Images, OperatorSettings, TaskContainerRules
from hyperagents.cluster.task_job import any_job
from hyperagents.inputs import task_images
from hyperagents.runtime.settings import SourceSettings, WorkerSettings
from support.container_tasks import write_task
from support.container_world import ContainerWorld


@pytest.mark.parametrize(
    ("environment", "is_embedded", "message"),
    [("gpus = 1", True, "needs a GPU"), ("", False, "is in no registry, so a cluster cannot pull it")],
)
async def test_an_engine_refuses_the_containers_that_it_cannot_give(
    load_dataset, tmp_path, environment, is_embedded, message
):
    dataset = load_dataset("harbor", write_task(tmp_path / "one", "oci:image", environment=environment))
    with pytest.raises(Blocked, match=message):
        await task_images.pin_all(
            dataset, SourceSettings(mounts=tmp_path, manifest_folder=tmp_path if is_embedded else None)
        )


@pytest.fixture(scope="module")
def world():
    hosts = {"verify": ["mirror.test", "*.packages.test:8080"]}
    return ContainerWorld({"train": 12, "validation": 4, "test": 3}, maxJobs=4, domain={"allowHosts": hosts}).play()


def test_each_task_gets_one_job_within_max_jobs_and_no_object(world):
    trials = [(o.work.agent, *o.work.positions.items()) for o in world.orders.values() if o.containers]
    assert (world.status.phase, world.most_at_once, world.jobs) == ("Succeeded", 4, {})
    assert len(trials) == len(set(trials)) == 2 * (12 + 4 + 3)
    assert len(world.evaluations) == 4
    assert world.generations[1].status.domains["parity"]["train"].scored == 12


def pod_of(world, kind, **rules):
    rules = TaskContainerRules(**{"enabled": True, "allow_hosts": ["*.test"]} | rules)
    images = Images(registry="r", tag="t", pull_secrets=["login"])
    settings = OperatorSettings(namespaces=["a"], storage="s3://b", images=images, task_containers=rules)
    name, order = next((name, order) for name, order in world.orders.items() if order.work.type == kind)
    return any_job(world.run, name, order, "10.0.0.1", settings)["spec"]["template"]["spec"]


def test_only_a_tasks_containers_are_root_and_they_hold_no_secret(world):
    pod = pod_of(world, "evaluate")
    runtime, agent, verifier = pod["initContainers"]
    assert pod["hostUsers"] is False
    assert "hostUsers" not in pod_of(world, "evaluate", user_namespaces=False)
    for container in (agent, verifier):
        security = container["securityContext"]
        assert (security["runAsUser"], security["allowPrivilegeEscalation"]) == (0, False)
        assert not {"NET_RAW", "SYS_PTRACE", "SYS_ADMIN"} & set(security["capabilities"]["add"])
        assert "valueFrom" not in str(container)
        assert [mount["mountPath"] for mount in container["volumeMounts"] if not mount.get("readOnly")] == ["/dev/shm"]
    assert {m["name"] for m in agent["volumeMounts"]} & {m["name"] for m in verifier["volumeMounts"]} == {"control"}
    assert agent["resources"]["limits"] == {"cpu": "2000m", "memory": "300Mi", "ephemeral-storage": str(200 * 2**20)}
    assert (verifier["image"], verifier["resources"]["limits"]["memory"]) == (
        world.containers[0].verifier.image,
        "200Mi",
    )
    told = WorkerSettings.model_validate_json(pod["containers"][0]["env"][0]["value"]).sandbox
    assert (told.limits.disk, told.verifier_limits.disk) == (100 * 2**20, 10 * 2**30)
    edit = pod_of(world, "edit")
    for container in (runtime, *pod["containers"], *edit["containers"], *edit["initContainers"]):
        assert container["securityContext"]["runAsUser"] > 0
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert ["login" in str(pod_of(world, kind)["volumes"]) for kind in ("prepare", "evaluate")] == [True, False]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"enabled": False}, "set the chart's taskContainers.enabled"),
        ({"allow_hosts": ["mirror.test:443", "*.packages.test"]}, "add mirror.test:80 to the chart's"),
        ({"allow_hosts": ["mirror.test", "one.packages.test"]}, r"add \*.packages.test:8080 to the chart's"),
    ],
)
def test_the_chart_must_allow_root_and_each_host(world, rules, message):
    with pytest.raises(BadInput, match=message):
        pod_of(world, "evaluate", **rules)


def test_the_administrators_affinity_holds_for_tasks_too(world):
    given = {"jobPods": {"affinity": {"nodeAffinity": {}}}}
    given |= {"taskContainers": {"enabled": True, "allowHosts": ["*.test"]}, "images": {"registry": "r", "tag": "t"}}
    settings = OperatorSettings(namespaces=["a"], storage="s3://b", **given)
    name, order = next((name, order) for name, order in world.orders.items() if order.containers)
    job = job_with_options(any_job(world.run, name, order, "10.0.0.1", settings), settings)
    assert job["spec"]["template"]["spec"]["affinity"].keys() == {"nodeAffinity", "podAffinity"}
