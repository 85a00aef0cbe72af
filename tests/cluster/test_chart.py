"""What the chart renders, and what the operator makes of it. No cluster is needed."""

import contextlib
import json
import shutil

import pytest
import yaml

from hyperagents.api.base import BadInput
from hyperagents.api.errors import parse
from hyperagents.api.progress import Blocked
from hyperagents.cluster import gateway_manifest
from hyperagents.cluster.job_manifest import job_manifest
from hyperagents.cluster.policies import refuse_openings
from hyperagents.cluster.settings import OperatorSettings
from support.kube import call
from support.manifests import ROOT
from support.world import World

CHART = ROOT / "charts/hyperagents"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def render(values, check=True):
    result = call(
        "helm", "template", CHART, "-f", "-", "--set", "crds.install=false", stdin=json.dumps(values), check=check
    )
    return [document for document in yaml.safe_load_all(result.stdout) if document] if check else result.stderr


def settings_of(values):
    (operator,) = (document for document in render(values) if document["kind"] == "Deployment")
    return parse(OperatorSettings, json.loads(operator["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"]))


def jobs_of(settings, **spec):
    world = World(**spec).play()
    orders = {order.work.type: order for order in world.orders.values()}
    return {type: job_manifest(world.run, "job", order, "10.0.0.1", settings) for type, order in orders.items()}


@needs("helm")
@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"namespace": ["a"]}, "namespace"),
        ({"storage": {"provider": "gcs"}}, "provider"),
        ({"ceilings": {"usd": "ten"}}, "usd"),
        ({"sandbox": {"runtimeClass": "gvisor"}}, "runtimeClass"),
    ],
)
def test_the_schema_refuses_what_would_be_ignored(values, said):
    assert said in render(values, check=False).partition("schema")[2]


@needs("helm")
def test_no_service_host_is_allowed_by_default():
    assert settings_of({}).services.allow_hosts == []


@needs("helm")
def test_gpu_values_reach_only_the_jobs_and_the_container_that_ask_for_one():
    gpu = {
        "resourceName": "amd.com/gpu",
        "sandbox": {
            "runtimeClassName": "rocm",
            "queueName": "gpus",
            "sharedMemory": "8Gi",
            "tolerations": [{"key": "gpu"}],
        },
    }
    jobs = jobs_of(settings_of({"gpu": gpu}), domain={"sandbox": {"resources": {"limits": {"nvidia.com/gpu": 2}}}})
    scoring, editing = (jobs[type]["spec"]["template"]["spec"] for type in ("evaluate", "edit"))
    assert (scoring["runtimeClassName"], scoring["tolerations"]) == ("rocm", [{"key": "gpu"}])
    assert jobs["evaluate"]["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "gpus"
    assert {"name": "shared-memory", "emptyDir": {"medium": "Memory", "sizeLimit": "8Gi"}} in scoring["volumes"]
    assert scoring["initContainers"][0]["resources"]["limits"]["amd.com/gpu"] == "2"
    containers = [*scoring["initContainers"], *scoring["containers"], *editing["initContainers"]]
    assert ["void" in json.dumps(container["env"]) for container in containers] == [False, True, True]
    assert not {"runtimeClassName", "tolerations"} & {*editing, *jobs["prepare"]["spec"]["template"]["spec"]}
    assert jobs["edit"]["spec"]["template"]["metadata"]["labels"]["sidecar.istio.io/inject"] == "false"


@needs("helm")
def test_a_required_runtime_class_is_given_to_every_job_and_cannot_be_swapped():
    settings = settings_of({"ceilings": {"runtimeClassName": "gvisor"}})
    assert {job["spec"]["template"]["spec"]["runtimeClassName"] for job in jobs_of(settings).values()} == {"gvisor"}
    with pytest.raises(BadInput, match=r"domains\[0\].sandbox.runtimeClassName: your administrator requires gvisor"):
        settings.ceilings.check(World(domain={"sandbox": {"runtimeClassName": "runc"}}).run.spec)


@needs("helm")
@pytest.mark.parametrize(("provider", "url"), [("s3", "s3://b/p"), ("gcs", "gs://b/p"), ("azure", "az://b/p")])
def test_each_namespace_has_its_own_storage_credentials_and_the_private_authorities(provider, url):
    storage = {
        "provider": provider,
        "bucket": "b",
        "prefix": "/p/",
        "existingSecret": "all",
        "namespaceSecrets": {"team": "own"},
    }
    values = {"namespaces": ["team"], "storage": storage, "image": {"pullSecrets": ["pull"]}}
    settings, run = settings_of(values | {"egress": {"caBundle": {"name": "ca", "key": "pem"}}}), World().run
    run = run.but(metadata=run.metadata.but(namespace="team"), status=run.status.but(archive="x"))
    pod = gateway_manifest.stateful_set(run, True, settings)["spec"]["template"]["spec"]
    assert (settings.storage, settings.storage_secrets) == (url, {"default": "all", "team": "own"})
    assert (pod["containers"][0]["envFrom"][1], pod["imagePullSecrets"]) == (
        {"secretRef": {"name": "own"}},
        [{"name": "pull"}],
    )
    assert {"name": "SSL_CERT_FILE", "value": "/authorities/pem"} in pod["containers"][0]["env"]
    assert not [document for document in render(values) if "hyperagents-store" in document["metadata"]["name"]]


@needs("helm")
def test_monitors_rules_and_the_dashboard_are_options():
    def kinds(**monitoring):
        return {(each["kind"], each["metadata"]["name"]) for each in render({"monitoring": monitoring})}

    assert kinds(podMonitors=True, rules=True, dashboard=True) - kinds() == {
        ("PodMonitor", "hyperagents-operator"),
        ("PodMonitor", "hyperagents-gateways"),
        ("PrometheusRule", "hyperagents"),
        ("ConfigMap", "hyperagents-dashboard"),
    }


@needs("promtool")
def test_each_alert_fires_when_it_should_and_only_then():
    assert "SUCCESS" in call("promtool", "test", "rules", ROOT / "tests/support/alerts.yaml").stdout


@needs("actionlint")
def test_the_workflow_is_sound():
    assert call("actionlint", ROOT / ".github/workflows/ci.yaml").stdout == ""


@pytest.mark.parametrize(
    ("selector", "opens"),
    [
        ({}, True),
        ({"matchLabels": {"team": "a"}}, True),
        ({"matchLabels": {"team": "b"}}, False),
        ({"matchExpressions": [{"key": "hyperagents.dev/role", "operator": "NotIn", "values": ["sandboxed"]}]}, False),
        ({"matchExpressions": [{"key": "other", "operator": "NotIn", "values": ["x"]}]}, True),
        ({"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]}, False),
    ],
)
def test_a_policy_that_selects_a_sandbox_and_allows_any_egress_is_found(selector, opens):
    labels = {"team": "a", "hyperagents.dev/role": "sandboxed", "hyperagents.dev/run-uid": "1"}
    policy = {"metadata": {"name": "p"}, "spec": {"podSelector": selector, "policyTypes": ["Egress"], "egress": [{}]}}
    refuse_openings([policy | {"spec": policy["spec"] | {"egress": []}}], labels)
    with pytest.raises(Blocked, match="NetworkPolicy p ") if opens else contextlib.nullcontext():
        refuse_openings([policy], labels)
