"""Installs the chart in one namespace, serving another. Both enforce Pod Security `restricted`."""

import contextlib
import json
import os

import pytest

from support.kube import REGISTRY, TAG, Namespace, call
from support.manifests import ROOT

RELEASE = os.environ.get("TEST_RELEASE", "hyperagents-test")  # so that several suites can share a cluster
LISTED_HOST = "echo"


def upgrade(*flags, release=RELEASE):
    # CRDs belong to one release. Where another has them, they are used as they are.
    owner = "jsonpath={.metadata.annotations.meta\\.helm\\.sh/release-name}"
    found = call("kubectl", "get", "crd", "evolutionruns.hyperagents.dev", "-o", owner, check=False)
    theirs = found.returncode == 0 and found.stdout != release
    values = {
        "image": {"registry": REGISTRY, "tag": TAG},
        "namespaces": [f"{release}-runs"],
        "crds": {"install": not theirs},
        "aggregateRoles": "view",  # whichever release has the CRDs
        "services": {"allowHosts": [LISTED_HOST]},
        "operator": {"replicas": 1},  # so that a port-forward to the Deployment reaches the leader
    }
    command = ["helm", "upgrade", "--install", release, ROOT / "charts/hyperagents", "-n", release]
    result = call(*command, "-f", "-", *flags, "--wait", "--timeout", "5m", stdin=json.dumps(values), check=False)
    assert result.returncode == 0, result.stderr + state_of(release)
    return result.stdout


def state_of(namespace):
    """Helm says only what is not ready, and the reason goes with the namespace."""
    logs = ["logs", "-l", "app.kubernetes.io/part-of=hyperagents", "--all-containers", "--prefix", "--tail=20"]
    questions = (["get", "pods,pvc"], ["events"], [*logs, "--ignore-errors"])
    return "\n".join(Namespace(namespace).kubectl(*each, check=False).stdout for each in questions)


@contextlib.contextmanager
def installed_chart():
    system, runs = Namespace(RELEASE), Namespace(f"{RELEASE}-runs")
    for namespace in (runs, system):
        namespace.delete()
        namespace.create()
    upgrade()
    try:
        yield system, runs
    finally:
        call("kubectl", "delete", "namespace", runs.name, system.name, "--wait=false")
        call("kubectl", "delete", "clusterroles", "-l", f"app.kubernetes.io/instance={RELEASE}")


@pytest.fixture(scope="session")
def helm():
    return upgrade


@pytest.fixture(scope="session")
def system():
    return Namespace(RELEASE)


@pytest.fixture(scope="session")
def installed():
    with installed_chart() as (_, runs):
        yield runs


@pytest.fixture
def cluster(installed):
    yield installed
    installed.kubectl("delete", "evolutionruns,evaluations", "--all", "--wait=false")
