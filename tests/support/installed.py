"""Installs the chart in one namespace, serving another. Both enforce Pod Security `restricted`."""

import pytest

from support.kube import REGISTRY, TAG, Namespace, call
from support.manifests import ROOT

RELEASE = "hyperagents-test"


@pytest.fixture(scope="session")
def helm():
    def upgrade(*flags):
        values = [
            "--set",
            f"image.registry={REGISTRY},image.tag={TAG}",
            "--set",
            f"namespaces={{{RELEASE}-runs}}",
            *flags,
        ]
        chart = ROOT / "charts/hyperagents"
        call("helm", "upgrade", "--install", RELEASE, chart, "-n", RELEASE, *values, "--wait", "--timeout", "5m")

    # CRDs belong to one release. Where another has them, they are used as they are.
    owner = "jsonpath={.metadata.annotations.meta\\.helm\\.sh/release-name}"
    found = call("kubectl", "get", "crd", "evolutionruns.hyperagents.dev", "-o", owner, check=False)
    theirs = found.returncode == 0 and found.stdout != RELEASE
    return lambda *flags: upgrade(*flags, "--set", f"crds.install={str(not theirs).lower()}")


@pytest.fixture(scope="session")
def system():
    return Namespace(RELEASE)


@pytest.fixture(scope="session")
def installed(helm, system):
    runs = Namespace(f"{RELEASE}-runs")
    for namespace in (runs, system):
        namespace.delete()
        namespace.create()
    helm()
    yield runs
    call("helm", "uninstall", RELEASE, "-n", RELEASE)
    call("kubectl", "delete", "namespace", runs.name, system.name, "--wait=false")


@pytest.fixture
def cluster(installed):
    yield installed
    installed.kubectl("delete", "evolutionruns,evaluations", "--all", "--wait=false")
