"""What the real API server refuses and fills in, and what the chart allows."""

import json
import re

import pytest

from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import RunSpec
from support.kube import Namespace, call
from support.manifests import ROOT, run_document
from support.spec_cases import ALLOWED_EDITS, REFUSED_EDITS, REFUSED_SPECS, edited


@pytest.fixture(scope="module")
def unserved(installed):
    """A namespace that no operator watches, so that statuses stay as they are set."""
    namespace = Namespace("hyperagents-test-unserved")
    namespace.delete()
    namespace.create()
    namespace.apply([edited("generations", 1, name) for name in ("fresh", "unscored", "begun")])
    prepared = {"prepared": {"seedCommit": "0", "domains": []}}
    for name, status in (("unscored", prepared), ("begun", prepared | {"best": {"generation": 0, "score": 0}})):
        namespace.kubectl(
            "patch", "evo", name, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status})
        )
    yield namespace
    call("kubectl", "delete", "namespace", namespace.name, "--wait=false")


def try_out(namespace, document):
    return namespace.apply([document], "--dry-run=server", check=False)


@pytest.mark.parametrize(("spec", "said"), REFUSED_SPECS)
def test_a_bad_spec_is_refused(unserved, spec, said):
    assert re.search(said, try_out(unserved, run_document(**spec)).stderr)


@pytest.mark.parametrize(("path", "value"), ALLOWED_EDITS)
def test_some_fields_may_change_in_mid_run(unserved, path, value):
    assert try_out(unserved, edited(path, value, "begun")).stderr == ""


@pytest.mark.parametrize(("path", "value"), REFUSED_EDITS)
def test_the_others_may_change_only_before_it_has_begun(unserved, path, value):
    assert try_out(unserved, edited(path, value, "fresh")).stderr == ""
    assert "cannot change" in try_out(unserved, edited(path, value, "begun")).stderr


def test_the_seed_may_change_until_it_is_scored(unserved):
    assert try_out(unserved, edited("agent", {"instructions": "be brief"}, "unscored")).stderr == ""


def test_the_server_fills_in_the_models_defaults_and_says_that_nobody_serves_the_run(unserved):
    stored = unserved.get("evo", "fresh")
    assert stored["spec"] == RunSpec.model_validate(edited("generations", 1, "fresh")["spec"]).wire()
    assert "chart's `namespaces`" in EvolutionRun.model_validate(stored).status.message == stored["status"]["message"]


def test_the_operator_may_read_no_secret_and_nothing_elsewhere(installed, system, unserved):
    def may(namespace, *what):
        who = f"--as=system:serviceaccount:{system.name}:hyperagents-operator"
        return namespace.kubectl("auth", "can-i", *what, who, check=False).stdout.strip() == "yes"

    assert may(installed, "create", "jobs")
    assert not may(unserved, "create", "jobs")
    assert not any(may(installed, verb, "secrets") for verb in ("get", "list", "watch", "patch", "update"))


def test_the_operators_image_has_no_litellm(installed, system):
    script = "from importlib.util import find_spec as f; print(bool(f('kubernetes')), bool(f('litellm')))"
    assert system.kubectl("exec", "deploy/hyperagents-operator", "--", "python3", "-c", script).stdout == "True False\n"


def test_the_chart_renders_the_same_every_time():
    first, second = (call("helm", "template", ROOT / "charts/hyperagents").stdout for _ in range(2))
    assert first == second
    assert "kind: StatefulSet" in first


def test_an_upgrade_brings_stale_crds_up_to_date(installed, helm):
    crd, path = (
        "crd/generations.hyperagents.dev",
        "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties",
    )
    if "hyperagents-test" not in str(installed.get(crd)["metadata"]["annotations"]):
        pytest.skip("another release owns the CRDs")
    installed.kubectl(
        "patch",
        crd,
        "--type=json",
        "-p",
        json.dumps([{"op": "remove", "path": f"{path}/score"}]),
        "--field-manager=helm",
    )
    assert "What it is ranked by" not in str(installed.get(crd))
    helm("--force-conflicts") if "--force-conflicts" in call("helm", "upgrade", "--help").stdout else helm()
    assert "What it is ranked by" in str(installed.get(crd))
