"""Reads the state of Jobs and Pods from their status. Nothing that a sandbox container writes is read here."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.cluster.pods import RUN_GENERATION_LABEL
from hyperagents.reconcile.state import GatewayState, JobState, Wait

NORMAL_WAITS = ("ContainerCreating", "PodInitializing")
# The kubelet's wording when it evicts a Pod for exceeding its limits, or its requests on a node under pressure.
OWN_USAGE = re.compile(r"exceeds the|exceeded its|was using")
SLOW_START = timedelta(seconds=30)


def job_state(job: Json, pods: list[Json], now: datetime) -> JobState:
    made_at = job["metadata"]["labels"].get(RUN_GENERATION_LABEL, "")
    return replace(_progress(job, pods, now), run_generation=int(made_at) if made_at.isdigit() else None)


def still_working(pods: list[Json], now: datetime) -> dict[str, JobState]:
    """The Jobs that still have a live worker.

    A worker briefly outlives its deleted Job. If the Job were recreated at once, both workers would pay for its tasks.
    """

    def is_working(pod: Json) -> bool:
        deleted = pod["metadata"].get("deletionTimestamp")
        is_lost = deleted and now - datetime.fromisoformat(deleted) > SLOW_START  # as on a node that is gone
        # A status lags, so a worker that it shows as waiting may be running by now.
        return pod["status"].get("phase") not in ("Succeeded", "Failed") and not _ending(pod) and not is_lost

    owners = (owner for pod in pods if is_working(pod) for owner in _owners(pod))
    return {owner["name"]: JobState() for owner in owners if owner["kind"] == "Job"}


def _progress(job: Json, pods: list[Json], now: datetime) -> JobState:
    ours = [pod for pod in pods if any(o["uid"] == job["metadata"]["uid"] for o in _owners(pod))]
    # The Job's own conditions come seconds after its worker has exited.
    for pod in ours:
        if ending := _ending(pod):
            return JobState(ended=ending, disrupted=_is_disrupted(pod))
    conditions = {c["type"]: c for c in job["status"].get("conditions", []) if c["status"] == "True"}
    if over := conditions.get("Failed") or conditions.get("Complete"):
        ending = f"the Job ended without a result, as when its Pod is deleted: {over.get('message', '')}"
        return JobState(ended=ending, disrupted=all(map(_is_disrupted, ours)))
    name = job["metadata"]["name"]
    if "Suspended" in conditions:
        return JobState(waiting=Wait("Queued", f"Job {name} waits for its queue to admit it"))
    if not ours:
        refused = Wait("NoPod", f"Job {name} gets no Pod; `kubectl describe job {name}` names the quota or policy")
        return JobState(waiting=refused if now - _created(job) > SLOW_START else None)
    started = _state(ours[0], "worker").get("running", {}).get("startedAt")
    return JobState(running_since=datetime.fromisoformat(started) if started else None, waiting=_wait(ours[0], now))


def gateway_state(pods: list[Json], wanted_since: datetime | None, now: datetime) -> GatewayState:
    living = [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]
    if not living:
        late = wanted_since is not None and now - wanted_since > SLOW_START
        refused = Wait("NoPod", "the gateway gets no Pod; `kubectl describe statefulset` names the quota or policy")
        return GatewayState(waiting=refused if late else None)
    ready = any(c["type"] == "Ready" and c["status"] == "True" for c in living[0]["status"].get("conditions", []))
    return GatewayState(ready=ready, waiting=None if ready else _wait(living[0], now))


def _owners(pod: Json) -> list[Json]:
    return list(pod["metadata"].get("ownerReferences", []))


def _created(body: Json) -> datetime:
    return datetime.fromisoformat(body["metadata"]["creationTimestamp"])


def _containers(pod: Json) -> list[Json]:
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def _state(pod: Json, container: str) -> Json:
    return next((status["state"] for status in _containers(pod) if status["name"] == container), {})


def _ending(pod: Json) -> str | None:
    if pod["metadata"].get("deletionTimestamp") and not _state(pod, "worker").get("terminated"):
        return None  # its worker may still store a result
    if pod["status"].get("reason"):
        return f"Pod {pod['metadata']['name']}: {pod['status']['reason']}. {pod['status'].get('message', '')}"
    if exited := _state(pod, "worker").get("terminated"):
        return f"the worker ended with code {exited['exitCode']} ({exited.get('reason')}): {exited.get('message', '')}"
    return None


def _is_disrupted(pod: Json) -> bool:
    """Whether the cluster removed the Pod, for any reason other than the Pod's own resource use."""
    status = pod["status"]
    if status.get("reason"):  # the kubelet ended the Pod
        return not (status["reason"] == "Evicted" and OWN_USAGE.search(status.get("message", "")))
    marked = any(c["type"] == "DisruptionTarget" and c["status"] == "True" for c in status.get("conditions", []))
    return marked or bool(pod["metadata"].get("deletionTimestamp"))


def _wait(pod: Json, now: datetime) -> Wait | None:
    name = pod["metadata"]["name"]
    for condition in pod["status"].get("conditions", []):
        if condition.get("reason") == "SchedulingGated":
            fix = "Kueue holds gateways too where a LocalQueue is named `default`, so give that another name"
            return Wait("Queued", f"Pod {name} is held by a scheduling gate. {fix}")
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return Wait("Unschedulable", shorten(f"Pod {name} has no node: {condition.get('message', '')}"))
    for status in _containers(pod):
        waiting = status["state"].get("waiting", {})
        if (reason := waiting.get("reason")) and reason not in NORMAL_WAITS:
            last = status.get("lastState", {}).get("terminated", {})
            trusted = not status["name"].startswith("sandbox") or last.get("reason") == "StartError"
            details = f"{waiting.get('message', '')} {last.get('message', '') if trusted else ''}".strip()
            reason = "ImagePull" if "Image" in reason else reason
            return Wait(reason, shorten(f"container {status['name']} of Pod {name} cannot start: {details}"))
    if pod["status"].get("phase") == "Pending" and now - _created(pod) > SLOW_START:
        return Wait("Starting", f"Pod {name} is still starting; `kubectl describe pod {name}` says why")
    return None
