"""What tasks in containers of their own take of a namespace's ceilings and quotas."""

import random

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.container import Container, TaskContainers
from hyperagents.api.sandbox import as_number
from hyperagents.cluster.claims import basis_of, check_claim, check_task_gpus, claim_of, most_jobs
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.cluster.task_job import any_job
from support.container_world import IMAGE, ContainerWorld

ONE_GPU = {"sandbox": {"resources": {"limits": {"nvidia.com/gpu": 1}}}}


def settings(gpus=0):
    return OperatorSettings(
        namespaces=["default"],
        storage="s3://b",
        images={"registry": "r", "tag": "t"},
        ceilings={"namespace": {"gpus": gpus}},
        task_containers={"enabled": True},
        worker_resources={"requests": {"cpu": "50m"}, "limits": {"memory": "4Gi"}},
    )


def played(*containers, **spec):
    world = ContainerWorld({"train": len(containers), "validation": 0, "test": 1}, **spec)
    world.containers = containers
    return world.play()


def task(gpus=0, verifier=None):
    return TaskContainers(agent=Container(image=IMAGE, gpus=gpus), verifier=verifier)


@pytest.mark.parametrize("seed", range(6))
def test_a_claim_is_what_the_largest_real_task_job_asks_for(seed):
    chance = random.Random(seed)

    def container():
        amounts = {"cpus": [0.05, 1, 4], "memory_mb": [100, 8000], "storage_mb": [50, 30_000], "gpus": [1, 2]}
        return Container(image=IMAGE, **{name: chance.choice(amounts[name]) for name in chance.sample([*amounts], 2)})

    tasks = [TaskContainers(agent=container(), verifier=chance.choice([None, container()])) for _ in range(12)]
    sandbox = {"sandbox": {"resources": {"limits": {"memory": "6Gi"}}}}
    world = played(*tasks, **[{}, sandbox, {"domain": sandbox}][seed % 3])
    jobs = [any_job(world.run, "j", order, "ip", settings()) for order in world.orders.values()]

    def asked(job, side, name):
        pod = job["spec"]["template"]["spec"]
        lasting = [*pod["containers"], *(each for each in pod.get("initContainers", ()) if "restartPolicy" in each)]
        return sum(as_number((each["resources"]["limits"] | each["resources"][side]).get(name, 0)) for each in lasting)

    claimed = claim_of(world.run, settings()).job
    for side in ("requests", "limits"):
        for name in ("cpu", "memory", "ephemeral-storage", "nvidia.com/gpu"):
            assert claimed.get(f"{side}.{name}", 0) == pytest.approx(max(asked(job, side, name) for job in jobs))


@pytest.mark.parametrize(
    ("containers", "spec", "each"),
    [
        (task(gpus=3), {}, 3),
        (task(gpus=3), ONE_GPU, 3),
        (task(gpus=3), {"domain": ONE_GPU}, 1),
        (task(verifier=Container(image=IMAGE)), {"domain": ONE_GPU}, 1),
        (task(verifier=Container(image=IMAGE, cpus=1)), {"domain": ONE_GPU}, 2),
    ],
)
def test_the_gpus_of_tasks_and_verifiers_count_against_the_ceiling(containers, spec, each):
    run = played(task(), containers, maxJobs=50, **spec).run
    assert (most_jobs(run, settings(6)), claim_of(run, settings(6)).held["gpus"]) == (6 // each, 6)
    check_claim(run, settings(each))
    if each > 1:
        with pytest.raises(BadInput, match=rf"domains\[0\].* {each - 1} GPUs, and a Job needs {each}"):
            check_claim(run, settings(each - 1))


def test_a_run_is_judged_again_once_its_tasks_are_known():
    run = played(task(gpus=1)).run
    assert basis_of(run) != basis_of(run.but(status=type(run.status)()))


def test_new_tasks_may_not_ask_for_more_gpus_than_the_run_holds():
    world = played(task(gpus=1))
    order = next(order for order in world.orders.values() if order.containers)
    greedy = order.but(work=order.work.but(containers=task(gpus=2)))
    check_task_gpus(order, world.run, settings(8))
    check_task_gpus(greedy, world.run, settings())
    with pytest.raises(BadInput, match="more GPUs than the run holds"):
        check_task_gpus(greedy, world.run, settings(8))
