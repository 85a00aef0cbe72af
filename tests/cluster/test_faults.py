"""Faults that a run must come through, and waits that it must explain."""

import asyncio
import json
import time

import pytest

from hyperagents.api.errors import parse
from hyperagents.client.cluster.kubectl import Kubectl
from hyperagents.cluster.client import Client
from hyperagents.cluster.controller import Controller
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.cluster.watches import Watches
from support.chaos import OPERATOR, Chaos
from support.command import until
from support.kube import condition, quota
from support.manifests import SOLVE, agent_files, documents

pytestmark = pytest.mark.timeout(1200)


@pytest.mark.thorough
def test_a_short_run_comes_through_faults(cluster, system, workplace):
    Chaos(cluster, system, 0).run(
        workplace, 6, ["operator", "two operators", "gateway", "store", "evict", "job", "429", "garbage"]
    )


def test_a_missing_image_gpu_or_quota_shows_within_a_minute_and_costs_the_agent_nothing(cluster):
    def run(name, **sandbox):
        return documents(
            name, agent=agent_files(SOLVE), generations=0, domain={"taskTimeoutSeconds": 15, "sandbox": sandbox}
        )

    def shown(name, reason):
        waiting = condition(
            cluster.wait(name, lambda status: condition(status, "Waiting").get("reason") == reason), "Waiting"
        )
        job = cluster.get("jobs", "-l", f"hyperagents.dev/run={name},hyperagents.dev/role=sandboxed")["items"][0]
        moments = (job["metadata"]["creationTimestamp"], waiting["lastTransitionTime"])
        began, said = (time.mktime(time.strptime(moment, "%Y-%m-%dT%H:%M:%SZ")) for moment in moments)
        assert said - began < 60
        return waiting["message"]

    cluster.apply([quota({"requests.example.org/widget": "0"})])
    cluster.apply(run("image", image="localhost/hyperagents/absent:1"))
    cluster.apply(run("gpu", resources={"limits": {"nvidia.com/gpu": 64}}))
    cluster.apply(run("quota", resources={"limits": {"example.org/widget": 1}}))
    assert "absent:1" in shown("image", "ImagePull")
    assert "Insufficient nvidia.com/gpu" in shown("gpu", "Unschedulable")
    too_large = cluster.wait("quota", lambda status: condition(status, "Waiting").get("reason") == "TooLarge")
    assert "the quota quota (requests.example.org/widget: 0)" in too_large["message"]
    assert not cluster.names("jobs,pods", "quota")
    cluster.kubectl("delete", "resourcequota/quota")
    cluster.apply([*run("image"), *run("gpu"), *run("quota")])
    assert [cluster.wait(name, "Succeeded")["best"]["score"] for name in ("image", "gpu", "quota")] == [1, 1, 1]


async def test_an_operator_whose_watches_are_silent_says_so_and_goes_on(cluster, system, monkeypatch):
    """The operator's own controller runs here, with no kopf to deliver events."""
    (pod,) = system.get("pods", "-l", OPERATOR)["items"]
    settings = parse(OperatorSettings, json.loads(pod["spec"]["containers"][0]["env"][0]["value"]))
    settings = settings.but(namespaces=[cluster.name], issues_store_keys=False)  # it has that namespace's key alone

    system.kubectl("scale", "deployment/hyperagents-operator", "--replicas=0")
    try:
        until(lambda: not system.get("pods", "-l", OPERATOR)["items"], "the operator to stop")
        with Kubectl(cluster.name).store_variables() as variables:
            for name, value in variables.items():
                monkeypatch.setenv(name, value)
            cluster.apply(documents("silent", agent=agent_files(SOLVE), generations=0))
            async with Client() as client:
                controller = Controller(client, settings, Watches())
                resync = asyncio.create_task(controller.serve())
                try:
                    is_silent = lambda status: condition(status, "Waiting").get("reason") == "WatchSilent"  # noqa: E731
                    await asyncio.to_thread(cluster.wait, "silent", is_silent, 60)
                    assert (await asyncio.to_thread(cluster.wait, "silent", "Succeeded"))["best"]["score"] == 1
                finally:
                    resync.cancel()
                    await asyncio.wait([resync])
    finally:
        system.kubectl("scale", "deployment/hyperagents-operator", "--replicas=1")
