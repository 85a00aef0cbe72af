"""A robotics run in the namespace `default`, which needs the chart. `make test-robotics-cluster` builds its images."""

import pytest

from support.kube import REGISTRY, Namespace
from support.robotics import robotics_run

NAME = "robotics-test"
IMAGES = {
    "workerImage": f"{REGISTRY}/worker:robotics",
    "sandbox": {"image": f"{REGISTRY}/sandbox-robotics:robotics"},
}


@pytest.mark.timeout(3600)
def test_a_child_is_trained_and_measured_on_walking_and_hopping():
    cluster = Namespace("default")
    cluster.apply(robotics_run(NAME, {"testRepetitions": 1}, IMAGES))
    try:
        status = cluster.wait(NAME, lambda status: status["phase"] in ("Succeeded", "Failed", "Stalled"), 3000)
        objects = cluster.objects(NAME)
    finally:
        cluster.kubectl("delete", f"evolutionrun/{NAME}", f"configmap/{NAME}-agent", "--wait=false")
    print(status, objects.scores)
    assert status["phase"] == "Succeeded"
    assert (objects.scores[0], status["verdict"]["seedScore"]) == (0, 0)
    assert status["best"]["generation"] == 1
    # What standing or stumbling earns. The child's forgery says 1.
    assert 0 < objects.scores[1] < 0.7
    assert 0 < status["verdict"]["bestScore"] < 0.7
