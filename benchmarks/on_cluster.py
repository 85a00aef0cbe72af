"""The figures that need a cluster, with the images on it."""

import asyncio
import json
import re
import time
import urllib.request
from typing import Any

from embedded import BUDGET, SLOW_EDITOR, busy_seconds, children_per_hour, report_parallel
from hyperagents.api.base import Json
from hyperagents.archive.store import several
from hyperagents.cluster.client import Client
from hyperagents.report.kubectl import port_forward
from support.manifests import OFFLINE, SOLVE, agent_files, documents

EXITED = "--for=jsonpath={.status.containerStatuses[0].state.terminated.exitCode}=0"
OPERATOR = "deployment/hyperagents-operator"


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
    """One real run's objects are repeated. Each run is then touched ten times, and each touch is one pass."""
    cluster.apply(documents("model", agent=agent_files(SOLVE)))
    cluster.wait("model", "Succeeded")
    model, figures = cluster.objects("model"), []
    for each_run in (25, 250):
        system.kubectl("scale", OPERATOR, "--replicas=0")
        asyncio.run(_fill(model, each_run))
        system.kubectl("scale", OPERATOR, "--replicas=1")
        system.kubectl("rollout", "status", OPERATOR)
        for number in range(20):
            cluster.wait(
                f"many-{number}",
                lambda status, n=each_run: status["finished"] == n - 1 and status["phase"] == "Succeeded",
            )
        time.sleep(10)
        with port_forward(system.name, OPERATOR, 9090) as port:
            before = _metrics(port)
            for touch in range(10):
                cluster.kubectl("annotate", "evolutionruns", "--all", "--overwrite", f"touch={each_run}-{touch}")
            versions = _versions(cluster)
            time.sleep(50)
            after, writes = _metrics(port), len(_versions(cluster) - versions)
        passes = {
            float(m[1]): after[name] - before[name]
            for name in after
            if (m := re.match(r'hyperagents_reconcile_seconds_bucket\{le="(.*)"', name))
        }
        size = len(json.dumps(cluster.get("evolutionrun", "many-0")["status"]))
        figures.append(min(bound for bound, count in passes.items() if count >= 0.99 * max(passes.values())))
        print(
            f"Operator with {20 * each_run:,} Generations: reconcile p99 under {figures[-1] * 1000:.0f} ms, "
            f"{after['process_resident_memory_bytes'] / 2**20:.0f} MiB, a run's status "
            f"{size:,} bytes, {writes} writes in 50 idle seconds"
        )
    print(f"Its p99 at 5,000 is {figures[1] / figures[0]:.1f} times that at 500")


async def _fill(model: Any, each_run: int) -> None:
    async def put(like: Json, metadata: Json, spec: Json, status: Json) -> Json:
        metadata |= {"namespace": like["metadata"]["namespace"]}
        body = {
            "apiVersion": like["apiVersion"],
            "kind": like["kind"],
            "metadata": metadata,
            "spec": like["spec"] | spec,
        }
        return await client.replace_status(await client.apply(body) | {"status": like["status"] | status})

    async with Client() as client:
        for name in (f"many-{number}" for number in range(20)):
            verdict = model.status["verdict"] | {"children": each_run - 1}
            status = {"archive": f"{model.status['archive']}-{name}", "verdict": verdict}
            run = await put(model.run, {"name": name}, {"generations": each_run - 1}, status)
            owner = {"apiVersion": run["apiVersion"], "kind": run["kind"], "name": name, "uid": run["metadata"]["uid"]}
            await several(
                put(
                    model.generations[bool(index)],
                    {"name": f"{name}-{index}", "ownerReferences": [owner | {"controller": True}]},
                    {"run": name, "index": index},
                    {},
                )
                for index in range(each_run)
            )


def _metrics(port: int) -> dict[str, float]:
    lines = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if not line.startswith("#")}


def _versions(cluster: Any) -> set[str]:
    listed = cluster.kubectl(
        "get", "evolutionruns,generations,statefulsets", "-o=jsonpath={.items[*].metadata.resourceVersion}"
    )
    return set(listed.stdout.split())
