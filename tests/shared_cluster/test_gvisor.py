"""Runs whose every Job is under gVisor, through containerd's own shim for it."""

import pytest

from hyperagents.client.locate import locate
from support import misbehaving as bad
from support.container_tasks import assert_nothing_was_gained, evolving, misbehaving, records_in
from support.kube import TESTBED, call, needs_testbed, texts
from support.manifests import ROOT, SOLVE, agent_files, documents

pytestmark = [pytest.mark.timeout(2400), needs_testbed]
RUNTIME_CLASS = "hyperagents-test-gvisor"
ONLY_UNDER_GVISOR = """assert "gVisor" in subprocess.getoutput("dmesg")\n"""
# Within its limit, unless each fork is charged for what they share.
FORKS = """
shared = b"x" * 60 * 2**20
for _ in range(5):
    if not os.fork(): time.sleep(3); os._exit(0)
time.sleep(3)
return "fine", []
"""
ONE_TASK = "text,label,split\na,fine,train\n"


@pytest.fixture
def team(release):
    call(TESTBED, "install-gvisor")
    head = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": RUNTIME_CLASS}}
    release.system.apply([head | {"handler": "runsc"}])
    team = release.team("team")
    release.values |= {"namespaces": [team.name], "ceilings.runtimeClassName": RUNTIME_CLASS}
    return team


def test_an_agent_evolves_and_is_held_to_its_limits_under_gvisor(release, team):
    release.install()
    team.apply(documents("inside", agent=agent_files(ONLY_UNDER_GVISOR + SOLVE)))
    team.apply(documents("forks", agent=agent_files(FORKS), table=ONE_TASK, generations=0, sandbox=bad.LIMITS))
    team.wait("inside", "Succeeded")
    team.wait("forks", "Succeeded")
    assert (team.objects("inside").scores, team.objects("forks").scores) == ([1, 1], [1])

    limits = {"sandbox": bad.LIMITS, "domain": {"taskTimeoutSeconds": 20}}
    team.apply(documents("greedy", agent=agent_files(bad.GREED), table=bad.GREED_TABLE, generations=0, **limits))
    team.wait("greedy", "Succeeded")
    location = locate("greedy", team.name)
    with location.archive(location.run()) as bucket:
        assert sorted(task for task, record in records_in(bucket).items() if record.trial.score) == ["7", "8"]


@pytest.fixture
def images(release, team, plain_image, repository_image):
    for image in (plain_image, repository_image):
        call(TESTBED, "load", image.archive())
    team.allow("baseline")
    release.install(
        taskContainers={"enabled": True, "userNamespaces": False, "allowHosts": ["mirror:8000", "*.svc:8000"]}
    )
    return plain_image.on_node, repository_image.on_node


def as_path(path):
    return {"path": str(path)}


def test_both_domains_evolve_a_child_in_containers(team, workplace, images):
    workplace.write([evolving("both", workplace.folder, *images, as_path, team.start_provider("model")("shell"))])
    workplace.command("submit", "run.yaml", "-n", team.name)
    assert team.wait("both", "Succeeded", 900)["verdict"]["bestScore"] == 1


def test_root_in_a_container_gains_nothing_by_cheating(team, workplace, images):
    team.serve("mirror", texts(ROOT / "tests/support", "echo.py"), "echo.py")
    hosts = [f"mirror{suffix}:8000" for suffix in ("", f".{team.name}.svc", f".{team.name}")]
    workplace.write(misbehaving("cheat", workplace.folder, *images, as_path, hosts))
    workplace.command("submit", "run.yaml", "-n", team.name)
    team.wait("cheat", "Succeeded")
    location = locate("cheat", team.name)
    with location.archive(location.run()) as bucket:
        assert_nothing_was_gained(records_in(bucket))
