"""Checks a cluster from the user's side."""

import contextlib
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from hyperagents.api import crd
from hyperagents.api.base import GROUP, BadInput, Json
from hyperagents.api.progress import Blocked
from hyperagents.api.run import RunStatus
from hyperagents.archive import layout
from hyperagents.client.blocking import run_blocking
from hyperagents.client.cluster.kubectl import Kubectl, KubectlFailed
from hyperagents.cluster.smoke_run import SMOKE_RUN_SECONDS, smoke_run_documents
from hyperagents.runtime.settings import GPU_ENTRY, POLICY_ENTRY

PATIENCE_SECONDS = 60


class Notice(Exception):
    """A finding that is worth knowing, but does not keep runs from working."""


@dataclass(frozen=True)
class ClusterCheck:
    title: str
    result: Literal["ok", "note", "fault"]
    message: str


def check_cluster(namespace: str | None) -> Iterator[ClusterCheck]:
    kubectl, failed = Kubectl(namespace), False
    checks: dict[str, Callable[[Kubectl], str]] = {
        "CRDs": _definitions,
        "Store": _store,
        "Trial run": _smoke_run,
        "GPUs": _gpus,
    }
    for title, check in checks.items():
        try:
            if failed and check is _smoke_run:
                raise Notice("not tried, until the faults above are fixed")
            yield ClusterCheck(title, "ok", check(kubectl))
        except Notice as notice:
            yield ClusterCheck(title, "note", str(notice))
        except (BadInput, Blocked) as error:
            failed = True
            yield ClusterCheck(title, "fault", str(error))


def _fields(schema: Json, path: str = "") -> Iterator[str]:
    inner = schema.get("items") or schema.get("additionalProperties") or schema
    for name, field in inner.get("properties", {}).items():
        yield from (f"{path}{name}", *_fields(field, f"{path}{name}."))


def _definitions(kubectl: Kubectl) -> str:
    for kind in crd.KINDS:
        try:
            found = kubectl.get("crd", f"{kind.plural}.{GROUP}")["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        except KubectlFailed as error:
            if "Forbidden" in str(error):
                raise Notice("you may not read them, so they were not compared with this release") from None
            raise BadInput(f"{error}; check your kubeconfig, and install the chart") from None
        if missing := sorted(set(_fields(crd.schema(kind))) - set(_fields(found))):
            raise BadInput(f"{kind.plural} lacks {missing[0]}, so it is older than this command; upgrade the chart")
    return "all three are installed and current"


def _store(kubectl: Kubectl) -> str:
    home, probe = kubectl.home(), secrets.token_bytes(8)
    with kubectl.store() as open_bucket:
        bucket = open_bucket(f"{home}/{layout.UPLOADS}")
        try:
            run_blocking(bucket.put("doctor", probe))
            if run_blocking(bucket.get("doctor")) != probe:
                raise BadInput(f"{home} does not give back what was written to it; check the store")
        except Blocked as blocked:
            raise BadInput(f"{blocked}; check the chart's `storage` and its Secret") from None
    return f"{home} can be written and read"


def _smoke_run(kubectl: Kubectl) -> str:
    documents = smoke_run_documents(name := f"doctor-{secrets.token_hex(3)}")
    began, status = time.monotonic(), RunStatus()
    try:
        kubectl.send("create", documents)
        while status.phase not in ("Succeeded", "Stalled", "Failed"):
            time.sleep(1)
            status = RunStatus.model_validate(kubectl.get(f"evolutionruns.{GROUP}", name)["status"])
            waiting = status.condition("Waiting")
            is_stuck = not waiting or waiting.reason not in ("NotWaiting", "Starting")
            if time.monotonic() - began > (PATIENCE_SECONDS if is_stuck else SMOKE_RUN_SECONDS):
                break
    finally:
        with contextlib.suppress(KubectlFailed):
            kubectl.send("delete", documents, "--wait=false")
    if status.phase != "Succeeded":
        raise BadInput(f"it is {status.phase}: {status.message}")
    if kubectl.storage_settings()[POLICY_ENTRY] != "true":
        raise Notice("it succeeded, but networkPolicy.requireEnforcement is off, so agent code may reach your network")
    return f"it succeeded in {time.monotonic() - began:.0f} s, in a sandbox whose NetworkPolicy is enforced"


def _gpus(kubectl: Kubectl) -> str:
    try:
        nodes, wanted = kubectl.get("nodes")["items"], kubectl.storage_settings()[GPU_ENTRY]
    except KubectlFailed as error:
        raise Notice(f"not known: {error}") from None
    offered: Counter[str] = Counter()
    for node in nodes:
        offered.update(
            {name: int(n) for name, n in node["status"]["allocatable"].items() if "gpu" in name and n.isdigit()}
        )
    if offered[wanted]:
        return f"the nodes offer {offered[wanted]} of {wanted}"
    if others := [name for name, count in offered.items() if count]:
        fix = f"set the chart's gpu.resourceName to {max(others)}"
    else:
        fix = "install a device plugin if you need one"
    raise Notice(f"no node offers {wanted}, so a sandbox that asks for a GPU will wait; {fix}")
