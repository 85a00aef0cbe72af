"""Tasks in their own containers, on a real cluster."""

import re

import pytest

from hyperagents.client.locate import locate
from support.container_tasks import assert_nothing_was_gained, evolving, misbehaving, records_in
from support.kube import call, condition, texts
from support.manifests import ROOT

pytestmark = pytest.mark.timeout(1200)


def as_path(path):
    return {"path": str(path)}


@pytest.fixture
def images(cluster, plain_image, repository_image):
    for image in (plain_image, repository_image):
        call(ROOT / "hack/cluster", "load", image.archive())
    cluster.allow("baseline")
    yield plain_image.on_node, repository_image.on_node
    cluster.allow("restricted")


def test_both_domains_evolve_a_child_once_the_chart_allows_it(cluster, helm, workplace, images):
    def submit(documents):
        workplace.write(documents)
        workplace.command("submit", "run.yaml", "-n", cluster.name)

    model = cluster.start_provider("containers-model")("shell")
    cluster.serve("mirror", texts(ROOT / "tests/support", "echo.py"), "echo.py")
    hosts = [f"mirror{suffix}:8000" for suffix in ("", f".{cluster.name}", f".{cluster.name}.svc")]
    submit([evolving("both", workplace.folder / "both", *images, as_path, model)])
    submit(misbehaving("cheat", workplace.folder / "cheat", *images, as_path, hosts))
    for run, value in (("both", "taskContainers.enabled"), ("cheat", "taskContainers.allowHosts")):
        assert value in condition(cluster.wait(run, "Stalled"), "Stalled")["message"]
        assert cluster.names("evaluations", run) == []

    helm("--set", f"taskContainers.enabled=true,taskContainers.allowHosts={{{hosts[0]},{hosts[1]}}}")
    verdict = cluster.wait("both", "Succeeded")["verdict"]
    assert cluster.objects("both").scores[1] == verdict["bestScore"] == 1
    assert (verdict["tasks"], verdict["seedScore"] < 0.5) == (2, True)
    assert any("graded in the agent's own container" in caution for caution in verdict["cautions"])

    cluster.wait("cheat", "Succeeded")
    location = locate("cheat", cluster.name)
    with location.archive(location.run()) as bucket:
        assert_nothing_was_gained(records := records_in(bucket))
    assert re.search(r"^root is 0 [1-9]\d+ ", records["cheat"].trace.printed, re.MULTILINE)  # as the node sees it
    requests = [line.split('"')[1] for line in cluster.kubectl("logs", "mirror").stdout.splitlines() if '"GET' in line]
    assert set(requests) == {"GET /agent HTTP/1.1", "GET /verify HTTP/1.1"}
    assert cluster.names("jobs", "both") == []
