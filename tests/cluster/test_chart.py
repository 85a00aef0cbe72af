"""What the chart renders, and what the operator makes of it. No cluster is needed."""

import contextlib
import json
import re
import shutil

import pytest
import yaml

from hyperagents.api.base import BadInput
from hyperagents.api.errors import parse
from hyperagents.api.progress import Blocked
from hyperagents.api.run import RunStatus
from hyperagents.cluster import gateway_manifest
from hyperagents.cluster.job_manifest import job_manifest
from hyperagents.cluster.pod_options import job_with_options
from hyperagents.cluster.policies import refuse_openings
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.reconcile.conditions import in_phase
from hyperagents.reconcile.state import Wait
from support.kube import call
from support.manifests import ROOT
from support.world import World

CHART = ROOT / "charts/hyperagents"
VERSION = yaml.safe_load((CHART / "Chart.yaml").read_text())["version"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def render(values, *flags, check=True):
    result = call(
        "helm",
        "template",
        CHART,
        "-f",
        "-",
        "--set",
        "crds.install=false",
        *flags,
        stdin=json.dumps(values),
        check=check,
    )
    return [document for document in yaml.safe_load_all(result.stdout) if document] if check else result.stderr


def settings_of(values, *flags):
    (operator,) = (document for document in render(values, *flags) if document["kind"] == "Deployment")
    return parse(OperatorSettings, json.loads(operator["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"]))


def jobs_of(settings, **spec):
    world = World(**spec).play()
    orders = {order.work.type: order for order in world.orders.values()}
    jobs = {type: job_manifest(world.run, "job", order, "10.0.0.1", settings) for type, order in orders.items()}
    return {type: job_with_options(job, settings) for type, job in jobs.items()}


def templates_of(values, *flags):
    """Every Pod's template, by its workload."""
    settings, run = settings_of(values, *flags), World().run
    made = {each["metadata"]["name"]: each for each in render(values, *flags) if each["kind"] == "Pod"}
    made |= {
        each["metadata"]["name"]: each["spec"]["template"]
        for each in render(values, *flags)
        if "template" in each.get("spec", {})
    }
    made["gateway"] = gateway_manifest.stateful_set(run.but(status=run.status.but(archive="x")), settings)["spec"][
        "template"
    ]
    return made | {type: job["spec"]["template"] for type, job in jobs_of(settings).items()}


def containers_of(template):
    return {each["name"]: each for part in ("initContainers", "containers") for each in template["spec"].get(part, ())}


@needs("helm")
@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"namespace": ["a"]}, "namespace"),
        ({"storage": {"provider": "gcs"}}, "provider"),
        ({"ceilings": {"usd": "ten"}}, "usd"),
        ({"ceilings": {"namespaces": {"a": {"gpu": 1}}}}, "gpu"),
        ({"image": {"digests": {"operator": "abc"}}}, "digests"),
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
    pod = gateway_manifest.stateful_set(run, settings)["spec"]["template"]["spec"]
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


@needs("helm")
def test_every_workload_takes_the_usual_values_and_no_extra_variable_reaches_agent_code():
    variable, digest = {"name": "EXTRA", "value": "1"}, "sha256:" + "a" * 64
    security = {
        "podSecurityContext": {"fsGroup": 7},
        "securityContext": {"procMount": "Default"},
        "extraEnv": [variable],
    }
    place = {"nodeSelector": {"pool": "a"}, "tolerations": [{"key": "a"}], "priorityClassName": "high"}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}}
    usual = security | place | {"affinity": affinity, "podAnnotations": {"note": "a"}}
    values = {"operator": usual, "gateway": usual, "storage": {"bundled": usual}, "worker": security}
    values["sandbox"] = place | affinity | {"annotations": {"note": "a"}}
    names = ("operator", "worker", "sandbox-default")
    values["image"] = {"digests": dict.fromkeys(names, digest)}
    templates, with_variable = templates_of(values), set()
    assert len(templates) == 8
    for template in templates.values():
        assert template["spec"].items() >= (place | {"affinity": affinity}).items()
        assert (template["spec"]["securityContext"]["fsGroup"], template["metadata"]["annotations"]["note"]) == (7, "a")
        for name, container in containers_of(template).items():
            assert ("procMount" in container["securityContext"]) == (name != "sandbox")
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert container["image"].endswith(f"@{digest}") == any(f"/{n}:" in container["image"] for n in names)
            with_variable |= {name} if variable in container.get("env", ()) else set()
    assert with_variable == {"operator", "gateway", "worker", "volumes", "s3"}


@needs("helm")
def test_no_pod_names_a_user_on_openshift():
    assert all("runAsUser" in str(template) for template in templates_of({}).values())
    for template in templates_of({}, "--api-versions", "security.openshift.io/v1").values():
        assert not any(field in str(template) for field in ("'runAsUser'", "'runAsGroup'", "'fsGroup'"))
        assert template["spec"]["securityContext"]["runAsNonRoot"]


@needs("helm")
def test_a_claimed_device_goes_to_the_sandbox_alone_and_a_runtime_class_brings_gvisors_hints():
    claims = [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]
    jobs = jobs_of(
        settings_of({"gpu": {"sandbox": {"runtimeClassName": "gvisor"}}}), sandbox={"resourceClaims": claims}
    )
    edit, prepare = (jobs[type]["spec"]["template"] for type in ("edit", "prepare"))
    sandbox, worker = containers_of(edit).values()
    assert (edit["spec"]["resourceClaims"], sandbox["resources"]["claims"]) == (claims, [{"name": "gpu"}])
    assert ("void" in str(sandbox["env"]), "void" in str(worker["env"]), "claims" in worker["resources"]) == (
        False,
        True,
        False,
    )
    hints = {name for name in edit["metadata"]["annotations"] if "gvisor" in name}
    assert hints == {f"dev.gvisor.spec.mount.control.{hint}" for hint in ("share", "type", "options")}
    assert not any(word in str(prepare) for word in ("resourceClaims", "gvisor"))


@needs("helm")
def test_nothing_is_cluster_wide_or_lets_more_people_run_code_unless_it_is_chosen():
    def cluster_wide(**values):
        return {each["metadata"]["name"]: each.get("rules") for each in render(values) if "Cluster" in each["kind"]}

    assert cluster_wide(namespaces=["a"]) == {}
    assert "create" not in str(cluster_wide(aggregateRoles="view"))
    assert {
        group for rules in cluster_wide(aggregateRoles="edit").values() for r in rules for group in r["apiGroups"]
    } == {"hyperagents.dev"}
    assert "hyperagents-default-operator" in cluster_wide(namespaceSelector={"team": "yes"})


@needs("helm")
def test_a_namespace_that_joins_by_label_gets_its_own_identity_and_secret():
    storage = {"bucket": "b", "existingSecret": "all", "namespaceSecrets": {"team": "own"}}
    gateway = {"namespaceServiceAccountAnnotations": {"other": {"role": "others"}}}
    settings = settings_of({"namespaceSelector": {"a": "b", "c": "d"}, "storage": storage, "gateway": gateway})
    assert (settings.joining.selector, settings.storage_secret("team"), settings.storage_secret("new")) == (
        "a=b,c=d",
        "own",
        "all",
    )
    assert [name for name, objects in settings.joining.objects.items() if "others" in str(objects)] == ["other"]


@needs("helm")
def test_the_operator_has_two_replicas_a_disruption_budget_and_the_proxy():
    made = {each["kind"]: each for each in render({"egress": {"proxy": "http://proxy:3128", "noProxy": "a.org"}})}
    variables = {
        each["name"]: each.get("value")
        for each in containers_of(made["Deployment"]["spec"]["template"])["operator"]["env"]
    }
    assert (variables["HTTPS_PROXY"], variables["NO_PROXY"].split(",")[0], ".svc" in variables["NO_PROXY"]) == (
        "http://proxy:3128",
        "a.org",
        True,
    )
    assert (made["Deployment"]["spec"]["replicas"], made["PodDisruptionBudget"]["spec"]["maxUnavailable"]) == (2, 1)
    assert "PodDisruptionBudget" not in str(render({"operator": {"replicas": 1}}))


@needs("promtool")
def test_each_alert_fires_when_it_should_and_only_then():
    assert "SUCCESS" in call("promtool", "test", "rules", ROOT / "tests/support/alerts.yaml").stdout


@needs("lua5.1")
@pytest.mark.parametrize(
    ("phase", "waiting", "generation", "health"),
    [
        ("Pending", None, 1, "Progressing"),
        ("Running", None, 1, "Healthy"),
        ("Running", Wait("Queued", "m"), 1, "Progressing"),
        ("Succeeded", None, 1, "Healthy"),
        ("Succeeded", None, 2, "Progressing"),
        ("Suspended", None, 1, "Suspended"),
        ("Stalled", None, 1, "Degraded"),
        ("Failed", None, 1, "Degraded"),
    ],
)
def test_argo_cds_health_check(phase, waiting, generation, health):
    def in_lua(value):
        if isinstance(value, dict):
            return "{" + ",".join(f"{name}={in_lua(each)}" for name, each in value.items()) + "}"
        return "{" + ",".join(map(in_lua, value)) + "}" if isinstance(value, list) else json.dumps(value)

    (check,) = yaml.safe_load((CHART / "integrations/argocd.yaml").read_text())["data"].values()
    status = in_phase(RunStatus(observed_generation=1), World().now, phase, "Reason", "m", waiting)
    run = in_lua({"metadata": {"generation": generation}, "status": status.wire()})
    assert call("lua5.1", "-e", f"obj = {run} print((function() {check} end)().status)").stdout == f"{health}\n"


def test_a_release_needs_a_tag_that_names_its_version_and_pins_its_actions():
    assert call(ROOT / "hack/check-tag", f"v{VERSION}").stderr == ""
    assert "pyproject.toml lacks" in call(ROOT / "hack/check-tag", "v0.1.0", check=False).stderr
    actions = re.findall(r"uses: (\S+)", (ROOT / ".github/workflows/ci.yaml").read_text())
    assert {len(action.partition("@")[2]) for action in actions} == {40}


def test_all_released_images_have_one_base_that_is_named_by_digest():
    texts = [file.read_text() for file in (ROOT / "Dockerfile", *ROOT.glob("sandbox-images/*/Dockerfile"))]
    (base,) = {re.search(r"^ARG BASE_IMAGE=(.*)\nFROM \$BASE_IMAGE", text, re.MULTILINE)[1] for text in texts}
    assert re.fullmatch(r"debian:[-a-z]+@sha256:[0-9a-f]{64}", base)
    for text in texts:
        stages = re.findall(r"^FROM \S+ AS (\S+)", text, re.MULTILINE)
        assert set(re.findall(r"^FROM (\S+)", text, re.MULTILINE)) <= {"$BASE_IMAGE", *stages}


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
