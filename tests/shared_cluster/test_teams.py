"""Teams that share one operator, and all that can go wrong for one of them."""

import json
import time

import pytest

from support.chaos import OPERATOR, evict, kill
from support.command import until
from support.kube import call, condition, quota
from support.manifests import SOLVE, agent_files, documents, evaluation, skilled

pytestmark = pytest.mark.timeout(1800)
GATEWAYS, SANDBOXES = "hyperagents.dev/role=gateway", "hyperagents.dev/role=sandboxed"


def waits_for(team, run, reason):
    return condition(team.wait(run, lambda status: condition(status, "Waiting").get("reason") == reason), "Waiting")


def outcome(team, run):
    status, objects = team.wait(run, "Succeeded", 900), team.objects(run)
    verdict = {name: status["verdict"][name] for name in ("result", "seedScore", "bestScore", "testLooks")}
    return objects.outcomes, objects.scores, verdict


def running(team, selector):
    return team.get("pods", "-l", selector, "--field-selector=status.phase=Running")["items"]


def test_two_teams_finish_undisturbed_while_a_namespace_the_leader_and_pods_die_among_three(release):
    a, b, c = map(release.team, "abc")
    ceilings = {"namespaces": {b.name: {"runs": 1}}}
    release.install(namespaces=[a.name, b.name, c.name], ceilings=ceilings, **{"operator.replicas": 2})
    for team, memory in ((a, "8Gi"), (b, "20Gi"), (c, "8Gi")):
        team.apply([quota({"limits.memory": memory})])
    agent = skilled(1, 3)
    agent["task_agent.py"] = agent["task_agent.py"].replace("n = int", "time.sleep(2); n = int")
    b.apply(documents("calm", agent=agent))
    undisturbed = outcome(b, "calm")
    assert undisturbed[:2] == (["Scored"] * 2, [0.25, 0.75])

    runs = [(a, "a1"), (a, "a2"), (a, "a3"), (b, "b1"), (b, "b2")]
    for team, name in [*runs, (c, "c1"), (c, "c2")]:
        team.apply(documents(name, agent=agent))
    assert "the quota quota (limits.memory: 8Gi)" in waits_for(a, "a2", "NotAdmitted")["message"]
    assert "behind earlier runs" in waits_for(a, "a3", "NotAdmitted")["message"]
    assert "ceiling on active runs (1)" in waits_for(b, "b2", "NotAdmitted")["message"]
    assert a.names("statefulsets,pods,services", "a2") == []
    c.wait("c1", "Running")
    call("kubectl", "delete", "namespace", c.name, "--wait=false")

    # A frozen leader hands nothing on, and is not started again, as on a node that is lost.
    leader = release.leader()
    kill(release.system, release.system.get("pod", leader), signal="STOP")
    began = time.monotonic()
    until(lambda: release.leader() not in (leader, None), "the standby to lead", 120, pause=0.5)
    print(f"\nThe standby took over after {time.monotonic() - began:.0f} s")
    kill(release.system, release.system.get("pod", leader))
    assert release.system.get("pdb", "hyperagents-operator")["status"]["expectedPods"] == 2

    for team, selector in ((a, SANDBOXES), (b, SANDBOXES), (a, GATEWAYS)):
        assert evict(team, until(lambda t=team, s=selector: running(t, s), "a Pod to evict", pause=0.5)[0])
    order = []

    def are_done():
        for team in (a, b):
            gateways = [each["metadata"]["labels"]["hyperagents.dev/run"] for each in team.get("statefulsets")["items"]]
            assert len(gateways) <= 1
            order.extend(name for name in gateways if name not in order)
        return all(team.wait(name, lambda _: True)["phase"] == "Succeeded" for team, name in ((a, "a3"), (b, "b2")))

    until(are_done, "the last runs to finish", 1200, pause=2)
    assert [name for name in order if name[0] == "a"][-2:] == ["a2", "a3"]
    assert [outcome(team, name) for team, name in runs] == [undisturbed] * len(runs)
    for team in (a, b):
        shards = [shard for each in team.get("evaluations")["items"] for shard in each["status"]["shards"]]
        assert not any(shard["failures"] for shard in shards)
    with release.metrics() as metric:
        assert [metric("namespace_served", namespace=team.name) for team in (a, b, c)] == [1, 1, 0]


def test_install_upgrade_and_uninstall_go_on_beside_namespaces_that_are_missing_forbidden_or_flooded(release):
    good, doomed, closed, flooded, joining = map(release.team, ("good", "doomed", "closed", "flooded", "joining"))
    never, label = release.name_of("never"), {"hyperagents.dev/served-by": release.system.name}
    notes = release.install(
        namespaces=[never, good.name, doomed.name, closed.name, flooded.name],
        namespaceSelector=label,
        ceilings={"namespaces": {flooded.name: {"objects": 20}}},
    )
    assert f"there is no namespace {never}" in notes
    endless = {"agent": agent_files(SOLVE), "generations": 1000}
    joining.apply(documents("late", **endless))
    assert "No operator" in joining.get("evo", "late")["status"]["message"]
    call("kubectl", "label", "namespace", joining.name, *(f"{name}={value}" for name, value in label.items()))
    assert joining.wait("late", lambda status: "best" in status)["best"]["score"] == 1
    call("kubectl", "label", "namespace", joining.name, *(f"{name}-" for name in label))
    until(lambda: not joining.names("jobs,statefulsets", "late"), "the work of a namespace that has left to stop")

    flooded.apply(documents("drowned", suspend=True))
    flooded.wait("drowned", "Suspended")
    flooded.apply([evaluation(f"e{number}", "absent") for number in range(25)])
    until(lambda: "has over 20 objects" in flooded.kubectl("get", "events").stdout, "the flood to be reported")
    doomed.delete()
    release.install(namespaceSelector={})
    closed.kubectl("delete", "rolebinding", "hyperagents-operator")
    release.system.kubectl("delete", "pods", "-l", OPERATOR)
    release.system.kubectl("rollout", "status", "deployment/hyperagents-operator", "--timeout=120s")
    good.apply(documents("steady", **endless))
    good.wait("steady", lambda status: "best" in status)
    with release.metrics() as metric:
        served = [metric("namespace_served", namespace=each.name) for each in (good, doomed, closed, flooded)]
    assert served == [1, 0, 0, 0]

    closed.delete()
    assert good.names("statefulsets", "steady")
    release.uninstall()
    until(lambda: not good.names("jobs,statefulsets,pods", "steady"), "the run's work to stop", pause=1)


def test_runs_finish_though_another_pod_takes_the_room_that_they_were_admitted_to_gridlock(release):
    team = release.team("team")
    release.install(namespaces=[team.name])
    limits = {"type": "Container", "default": {"memory": "2Gi"}, "defaultRequest": {"memory": "16Mi"}}
    team.apply(
        [{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "usual"}, "spec": {"limits": [limits]}}]
    )
    team.start_provider("stranger")
    team.apply([quota({"limits.memory": "10Gi"})])
    # At once, so that both gateways start before any Job.
    team.apply([each for name in ("one", "two") for each in documents(name, agent=agent_files(SOLVE), generations=0)])
    assert "gave no Job a Pod" in waits_for(team, "two", "NotAdmitted")["message"]
    assert [team.wait(name, "Succeeded")["best"]["score"] for name in ("one", "two")] == [1, 1]


def test_a_pass_that_fails_shows_on_its_run_in_a_metric_and_in_readiness(release):
    team = release.team("team")
    release.install(namespaces=[team.name])
    # While its Service has no Pod, the API server answers every new Job with a 500.
    webhook = {
        "name": "absent.hyperagents.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": team.name, "name": "absent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": team.name}},
        "rules": [{"apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"], "operations": ["CREATE"]}],
    }
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    broken = json.dumps(head | {"metadata": {"name": team.name}, "webhooks": [webhook]})
    call("kubectl", "apply", "-f", "-", stdin=broken)
    try:
        team.apply(documents("held", agent=agent_files(SOLVE), generations=0))
        assert "failed calling webhook" in waits_for(team, "held", "ReconcileFailed")["message"]
        assert "ReconcileFailed" in team.kubectl("describe", "evo", "held").stdout.partition("Events:")[2]
        release.system.kubectl("wait", f"pod/{release.leader()}", "--for=condition=Ready=false", "--timeout=300s")
        with release.metrics() as metric:
            assert (metric("reconcile_errors_total", namespace=team.name, run="held") > 1, metric("reconciling")) == (
                True,
                0,
            )
    finally:
        call("kubectl", "delete", "-f", "-", stdin=broken)
    team.kubectl("wait", "evo/held", "--for=condition=Ready", "--timeout=300s")
    release.system.kubectl("wait", f"pod/{release.leader()}", "--for=condition=Ready", "--timeout=60s")
