import pytest

from support.manifests import ROOT
from support.robotics import robotics_run

pytestmark = pytest.mark.in_process


def test_the_sample_manifests_are_valid(workplace):
    assert "1 train, 0 validation, 0 test" in workplace.command("validate", ROOT / "manifests/robotics-cpu.yaml")
    assert "6 train, 0 validation, 6 test" in workplace.command("validate", ROOT / "manifests/robotics.yaml")


def test_a_sandbox_without_genesis_is_named_as_the_cause(workplace, sandboxed):
    workplace.write(robotics_run())
    assert "use the image sandbox-robotics" in workplace.command("domain", "check", "run.yaml", code=3)
