"""The games in the worker's image, on a cluster whose namespace `default` has the chart.

TAG names images other than the chart's own, as it does for `hack/cluster images`.
"""

import json
import os
from pathlib import Path

import pytest

from support.balrog import TABLE, evolving_run, short_domain
from support.kube import REGISTRY, Namespace
from support.manifests import config_map

pytestmark = pytest.mark.timeout(1800)
NAME = "balrog-test"


@pytest.fixture
def cluster():
    namespace = Namespace("default")
    yield namespace
    made = [f"{kind}/{NAME}" for kind in ("evolutionrun", "pod", "service", "configmap")]
    namespace.kubectl("delete", *made, f"configmap/{NAME}-table", "--ignore-not-found")


def evolve(cluster, domains, *others):
    """The seed never names an action, and its child plays."""
    cluster.apply([*others, evolving_run(NAME, cluster.start_provider(NAME), domains)])
    verdict = cluster.wait(NAME, "Succeeded", 1500)["verdict"]
    objects = cluster.objects(NAME)
    print(objects.scores, json.dumps(verdict, indent=1))
    assert objects.outcomes == ["Scored", "Scored"]
    assert objects.scores[1] > objects.scores[0]
    assert len(verdict["domains"]) == len(domains)
    assert all(each["bestScore"] > each["seedScore"] for each in verdict["domains"])


def test_a_child_beats_the_seed_at_babyai_minihack_and_nethack(cluster):
    image = {"workerImage": f"{REGISTRY}/worker-balrog:{tag}"} if (tag := os.environ.get("TAG")) else {}
    table = Path(file).read_text() if (file := os.environ.get("NETHACK_TABLE")) else json.dumps(TABLE)
    domains = [short_domain(game) | image for game in ("babyai", "minihack", "nle")]
    domains[-1]["data"] = {"configMap": {"name": f"{NAME}-table"}}
    evolve(cluster, domains, config_map(f"{NAME}-table", {"achievements.json": table}))


def test_a_child_beats_the_seed_at_baba_is_ai(cluster):
    if not (image := os.environ.get("BABA_IMAGE")):
        pytest.skip("set BABA_IMAGE to an image built with worker-images/balrog/baba.Dockerfile")
    evolve(cluster, [short_domain("babaisai") | {"workerImage": image}])
