"""The figures that need a cluster, with the images on it."""

import asyncio
import json
import re
import time
import urllib.request
from typing import Any

from embedded import BUDGET, SLOW_EDITOR, busy_seconds, children_per_hour, report_parallel
from hyperagents.api.base import RUN_LABEL, Json
from hyperagents.api.run import EvolutionRun
from hyperagents.archive.store import several
from hyperagents.client.cluster.kubectl import port_forward
from hyperagents.cluster.client import Client
from hyperagents.reconcile.names import prepare_job
from support.chaos import OPERATOR as OPERATOR_PODS
from support.command import until
from support.installed import upgrade
from support.kube import Namespace, call
from support.manifests import OFFLINE, SOLVE, agent_files, documents

EXITED = "--for=jsonpath={.status.containerStatuses[0].state.terminated.exitCode}=0"
OPERATOR = "deployment/hyperagents-operator"
RUNS = [f"many-{number}" for number in range(20)]


def one_child(system: Any, cluster: Any) -> None:
    children, shapes = 8, dict[bool, Json]()
    cluster.apply(documents("child", agent=agent_files(SOLVE), generations=children))
    while len(shapes) < 2:
        shapes |= {
            "edit" in job["metadata"]["name"]: job
            for job in cluster.get("jobs", "-l", "hyperagents.dev/role=sandboxed")["items"]
        }
        time.sleep(1)
    cluster.wait("child", "Succeeded")
    ours, began = 3600 / children_per_hour(cluster.objects("child")), time.perf_counter()
    for number, job in enumerate([*shapes.values()] * children):
        pod, name = job["spec"]["template"]["spec"], f"bare-{number}"
        pod["containers"][0]["command"] = ["python3", "-c", "pass"]
        cluster.apply(
            [{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": {"spec": pod}}}]
        )
        while cluster.kubectl("wait", "pod", "-l", f"job-name={name}", EXITED, check=False).returncode:
            pass  # it has no Pod yet
    bare = (time.perf_counter() - began) / children
    cluster.kubectl("delete", "jobs,evolutionruns", "--all")
    print(
        f"One child on the cluster: {ours:.1f} s, against {bare:.1f} s for its two Jobs, bare: {ours / bare:.2f} times"
    )


def parallel_children(system: Any, cluster: Any) -> None:
    models, rates = {"meta": cluster.start_provider("slow", seconds=5)("plain"), "task": OFFLINE}, []
    for parallelism, children in ((1, 2), (8, 16)):
        name, before = f"parallel-{parallelism}", busy_seconds()
        cluster.apply(
            documents(
                name, agent=SLOW_EDITOR, generations=children, parallelism=parallelism, budget=BUDGET, models=models
            )
        )
        cluster.wait(name, "Succeeded", 1200)
        rates.append((children_per_hour(cluster.objects(name)), busy_seconds() - before))
    cluster.kubectl("delete", "evolutionruns", "--all")
    report_parallel("On the cluster", rates)


def operator(system: Any, cluster: Any) -> None:
    """One real run's objects are repeated. Each run is then touched 25 times, and each touch is one pass."""
    cluster.apply(documents("model", agent=agent_files(SOLVE)))
    cluster.wait("model", "Succeeded")
    model, figures = cluster.objects("model"), []
    for indexes in (range(25), range(25, 250)):
        system.kubectl("scale", OPERATOR, "--replicas=0")
        until(lambda: not system.get("pods", "-l", OPERATOR_PODS)["items"], "the operator to stop")
        asyncio.run(_fill(model, indexes))
        system.kubectl("scale", OPERATOR, "--replicas=1")
        system.kubectl("rollout", "status", OPERATOR)
        for name in RUNS:
            cluster.wait(name, lambda status, n=indexes[-1]: status["finished"] == n and status["phase"] == "Succeeded")
        time.sleep(10)
        with port_forward(system.name, OPERATOR, 9090) as port:
            before = _metrics(port)
            for touch in range(25):
                for name in RUNS:
                    cluster.kubectl("annotate", "evolutionrun", name, "--overwrite", f"touch={indexes.stop}-{touch}")
            versions, resident = _versions(cluster), 0.0
            for _ in range(50):  # long enough for a resync
                time.sleep(1)
                resident = max(resident, (after := _metrics(port))["process_resident_memory_bytes"])
            writes = len(_versions(cluster) - versions)
        figures.append(_p99({name: after[name] - before.get(name, 0) for name in after}))
        size = len(json.dumps(cluster.get("evolutionrun", RUNS[0])["status"]))
        print(
            f"Operator with {len(RUNS) * indexes.stop:,} Generations and as many Evaluations: reconcile p99 "
            f"{figures[-1] * 1000:.0f} ms, at most {resident / 2**20:.0f} MiB, a run's status {size:,} bytes, "
            f"{writes} writes in 50 idle seconds"
        )
    print(f"Its p99 at 5,000 is {figures[1] / figures[0]:.1f} times that at 500")


def namespaces(system: Any, cluster: Any) -> None:
    """The leader's memory and CPU while it has no run, with its own namespace alone and then with 19 more."""
    teams = [Namespace(f"{system.name}-team-{number}") for number in range(19)]
    try:
        for team in teams:
            team.create()
        for served in ([], teams):
            upgrade(f"--set-json=namespaces={json.dumps([team.name for team in served])}")
            with port_forward(system.name, OPERATOR, 9090) as port:
                until(lambda teams=served: _served(_metrics(port)) == len(teams) + 1, "every namespace to be served")
                time.sleep(10)
                before = _metrics(port)["process_cpu_seconds_total"]
                time.sleep(80)  # two periodic lists
                after = _metrics(port)
            print(
                f"Operator with {len(served) + 1} namespaces: {after['process_resident_memory_bytes'] / 2**20:.0f} MiB,"
                f" {(after['process_cpu_seconds_total'] - before) / 80:.1%} of a core"
            )
    finally:
        upgrade()
        call("kubectl", "delete", "namespace", *(team.name for team in teams), "--wait=false", "--ignore-not-found")


def _served(samples: dict[str, float]) -> float:
    return sum(value for name, value in samples.items() if name.startswith("hyperagents_namespace_served"))


def _p99(samples: dict[str, float]) -> float:
    """Interpolated within its bucket, as Prometheus does."""
    wanted, below, fewer = 0.99 * samples["hyperagents_reconcile_seconds_count"], 0.0, 0.0
    for name, count in samples.items():
        if bucket := re.match(r'hyperagents_reconcile_seconds_bucket\{le="(.*)"', name):
            if count >= wanted:
                return below + (float(bucket[1]) - below) * (wanted - fewer) / (count - fewer)
            below, fewer = float(bucket[1]), count
    raise ValueError("the operator reports no passes")


async def _fill(model: Any, indexes: range) -> None:
    async def put(like: Json, metadata: Json, spec: Json, status: Json) -> Json:
        metadata |= {"namespace": like["metadata"]["namespace"]}
        body = {
            "apiVersion": like["apiVersion"],
            "kind": like["kind"],
            "metadata": metadata,
            "spec": like["spec"] | spec,
        }
        return await client.replace_status(await client.apply(body) | {"status": like["status"] | status})

    async def agent(run: Json, index: int) -> None:
        name, uid = run["metadata"]["name"], run["metadata"]["uid"]
        owner = {"apiVersion": run["apiVersion"], "kind": run["kind"], "name": name, "uid": uid, "controller": True}
        shared = {"ownerReferences": [owner], "labels": {RUN_LABEL: name}}
        generation, scoring = model.generations[bool(index)], model.evaluations["model-0-parity-stage1"]
        await put(generation, shared | {"name": f"{name}-{index}"}, {"run": name, "index": index}, {})
        await put(scoring, shared | {"name": f"{name}-{index}-parity-stage1"}, {"run": name, "generation": index}, {})

    async with Client() as client:
        for name in RUNS:
            verdict = model.status["verdict"] | {"children": indexes[-1]}
            status = {"archive": f"{model.status['archive']}-{name}", "verdict": verdict}
            run = await put(model.run, {"name": name}, {"generations": indexes[-1]}, status)
            # The prepare Job's name depends on the run's uid. With another's, the sources would be read again.
            prepare = {"attempt": 0, "finishedJob": prepare_job(EvolutionRun.model_validate(run), 0)}
            run = await client.replace_status(run | {"status": run["status"] | {"prepare": prepare}})
            await several(agent(run, index) for index in indexes)


def _metrics(port: int) -> dict[str, float]:
    lines = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if not line.startswith("#")}


def _versions(cluster: Any) -> set[str]:
    listed = cluster.kubectl(
        "get", "evolutionruns,generations,evaluations,statefulsets", "-o=jsonpath={.items[*].metadata.resourceVersion}"
    )
    return set(listed.stdout.split())
