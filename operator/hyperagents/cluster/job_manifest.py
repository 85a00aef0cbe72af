"""The Job for one order: a trusted worker, and a sandbox beside it if agent code is to run."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from hyperagents.api.base import Json
from hyperagents.api.run import EvolutionRun
from hyperagents.api.sandbox import DEFAULT_SANDBOX, Resources, SandboxSpec, in_bytes
from hyperagents.cluster import pods
from hyperagents.cluster.pod_options import with_devices
from hyperagents.cluster.settings import USUAL_GPU, OperatorSettings
from hyperagents.records.orders import EvaluateOrder, Order, PrepareOrder
from hyperagents.runtime.settings import (
    GATEWAY_PORT,
    MOUNTS,
    SandboxLimits,
    SandboxSettings,
    SourceSettings,
    WorkerSettings,
    mount_name,
)

CONTROL, SOURCES = "/control", "/sources"
SANDBOX_FOLDERS = {"work": "/sandbox", "sandbox-tmp": "/tmp", "shared-memory": "/dev/shm"}
# The image may have no user with the sandbox's id, and `getpass` then looks here.
SANDBOX_VARIABLES = {"HOME": "/tmp", "LANG": "C.UTF-8", "USER": "sandbox", "LOGNAME": "sandbox"}
DEFAULT_REQUESTS = {"cpu": "100m", "memory": "256Mi"}
DEFAULT_LIMITS = {"memory": "2Gi"}
DISK, DEFAULT_DISK = "ephemeral-storage", 4 * 2**30
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
# The worker brings the server, so that any image with python3 will do. PID 1 ignores SIGTERM unless it handles it.
START_SERVER = f"""\
import os, runpy, signal, time
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
while not os.path.exists("{CONTROL}/server.py"): time.sleep(0.02)
runpy.run_path("{CONTROL}/server.py", run_name="__main__")
"""


def job_manifest(run: EvolutionRun, name: str, order: Order, gateway_ip: str, settings: OperatorSettings) -> Json:
    work, sandbox = order.work, _in_force(order, settings)
    host = f"[{gateway_ip}]" if ":" in gateway_ip else gateway_ip
    # The kernel holds it to its memory, but under gVisor only the whole Pod. Any runtime class may stand for that.
    memory = sandbox.runtime_class_name and sandbox_resources(sandbox, 0, settings)["limits"].get("memory")
    # The kubelet's answer to too much disk is eviction, so that limit is doubled.
    limits = SandboxLimits.of(sandbox)
    limits = limits.but(memory=in_bytes(memory) if memory else None, disk=limits.disk or DEFAULT_DISK)
    told = WorkerSettings(
        job=name,
        gateway=f"http://{host}:{GATEWAY_PORT}",
        check_policy=settings.require_policy,
        sandbox=SandboxSettings(isolation="sidecar", limits=limits, control=Path(CONTROL)),
        sources=SourceSettings(mounts=Path(SOURCES)),
    )
    domains, worker_image, sandbox_image = order.spec.domains, "worker", DEFAULT_SANDBOX
    if isinstance(work, EvaluateOrder):
        assert order.prepared
        asked = order.prepared.domain(work.domain)
        domains, worker_image, sandbox_image = [order.spec.domain(asked.name)], asked.worker_image, asked.sandbox_image
    # Prepare loads every domain, so it takes the first image that one of them names.
    worker_image = next((d.worker_image for d in domains if d.worker_image), settings.images.named(worker_image))
    worker: Json = pods.container("worker", worker_image, pods.TRUSTED_USER, settings) | {
        "command": ["python3", "-P", "-m", "hyperagents.worker"],
        "env": pods.trusted_environment(run, told.encode()),
        "resources": settings.worker_resources,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "worker-tmp", "mountPath": "/tmp"}],
    }
    pod = pods.pod_spec(settings) | {"restartPolicy": "Never", "terminationGracePeriodSeconds": 10}
    if isinstance(work, PrepareOrder):
        role, (volumes, sources) = "prepare", _source_volumes(order)
        worker["volumeMounts"] += sources
        # It needs no GPU, and a queue for GPUs would only hold it up.
        sandbox = sandbox.but(queue_name=None, runtime_class_name=settings.ceilings.runtime_class_name)
    elif not order.needs_sandbox:
        role, volumes = "sandboxed", {}  # for its NetworkPolicy, which lets it reach only the gateway
        sandbox = sandbox.but(runtime_class_name=settings.ceilings.runtime_class_name)
    else:
        role, volumes = "sandboxed", {name: {"emptyDir": {}} for name in ("control", *SANDBOX_FOLDERS)}
        volumes["shared-memory"] = {
            "emptyDir": {"medium": "Memory"}
            | ({"sizeLimit": str(sandbox.shared_memory)} if sandbox.shared_memory else {})
        }
        worker["volumeMounts"].append({"name": "control", "mountPath": CONTROL})
        image = sandbox.image or settings.images.named(sandbox_image)
        mounts = _mounts(order)
        container = _sandbox_container(image, sandbox_resources(sandbox, mounts.size, settings), settings)
        volumes |= mounts.volumes
        worker["volumeMounts"] += mounts.in_worker
        container["volumeMounts"] += mounts.in_sandbox
        pod["initContainers"] = [container]
    pod |= {"containers": [worker], "volumes": pods.listed(volumes | {"worker-tmp": {"emptyDir": {}}})}
    if role == "prepare":
        pods.open_egress(pod, settings)
    else:  # a lookup could carry data out, so these Pods have no resolver
        pod |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}

    job = pods.owned(run, "batch/v1", "Job", name, role)
    queue = {QUEUE_LABEL: sandbox.queue_name} if sandbox.queue_name else {}
    extra = {
        "labels": (sandbox.labels or {}) | pods.NO_MESH_LABELS | pods.labels(run, role),
        "annotations": (sandbox.annotations or {}) | pods.NO_MESH_ANNOTATIONS,
    }
    made_at = {pods.RUN_GENERATION_LABEL: str(run.metadata.generation)}
    job["metadata"] |= extra | {"labels": extra["labels"] | queue | made_at}
    pod = with_devices(pod | _placement(sandbox), sandbox)
    return job | {"spec": {"backoffLimit": 0, "template": {"metadata": extra, "spec": pod}}}


def _in_force(order: Order, settings: OperatorSettings) -> SandboxSpec:
    sandbox, gpu = order.sandbox(settings.sandbox), settings.gpu
    resources = _with_gpu_renamed(sandbox, settings)
    has_gpu = sandbox.resource_claims or str((resources.requests | resources.limits).get(gpu.resource_name, 0)) != "0"
    if has_gpu and order.needs_sandbox:
        sandbox = order.sandbox(settings.sandbox.under(gpu.sandbox))
    required = settings.ceilings.runtime_class_name
    return sandbox.but(resources=resources, runtime_class_name=required or sandbox.runtime_class_name)


def _with_gpu_renamed(sandbox: SandboxSpec, settings: OperatorSettings) -> Resources:
    def renamed(amounts: Json) -> Json:
        return {settings.gpu.resource_name if name == USUAL_GPU else name: each for name, each in amounts.items()}

    given = sandbox.resources or Resources()
    return Resources(requests=renamed(given.requests), limits=renamed(given.limits))


def _placement(sandbox: SandboxSpec) -> Json:
    wanted = ("runtimeClassName", "nodeSelector", "tolerations", "priorityClassName")
    affinity = {"affinity": {"nodeAffinity": sandbox.node_affinity}} if sandbox.node_affinity else {}
    return {name: value for name, value in sandbox.wire().items() if name in wanted and value} | affinity


def sandbox_resources(sandbox: SandboxSpec, mounted: int, settings: OperatorSettings) -> Json:
    """As its container states them. `mounted` is in bytes."""
    given, disk = _with_gpu_renamed(sandbox, settings), SandboxLimits.of(sandbox).disk or DEFAULT_DISK
    # A default gives way to either of the user's figures, since a request above its limit is refused.
    named = given.requests.keys() | given.limits.keys()
    requests = {name: amount for name, amount in DEFAULT_REQUESTS.items() if name not in named} | given.requests
    limits = {name: amount for name, amount in DEFAULT_LIMITS.items() if name not in named} | given.limits
    requests[DISK] = given.requests.get(DISK, given.limits.get(DISK, "64Mi"))
    limits[DISK] = 2 * max(disk, in_bytes(requests[DISK])) + mounted
    if mounted:  # unpacked mounts count as the Pod's disk
        requests[DISK] = in_bytes(requests[DISK]) + mounted
    # Kubernetes wants a device in limits, and takes the request from there.
    limits |= {name: amount for name, amount in requests.items() if "/" in name and name not in limits}
    return {"requests": _as_text(requests), "limits": _as_text(limits)}


def _sandbox_container(image: str, resources: Json, settings: OperatorSettings) -> Json:
    has_device = any("/" in name and amount != "0" for name, amount in resources["limits"].items())
    variables = [{"name": name, "value": value} for name, value in SANDBOX_VARIABLES.items()]
    return pods.container("sandbox", image, pods.SANDBOX_USER, settings) | {
        "restartPolicy": "Always",
        "command": ["python3", "-I", "-c", START_SERVER, f"{CONTROL}/socket", *SANDBOX_FOLDERS.values()],
        "env": variables if has_device else [*variables, pods.NO_GPUS],
        "resources": resources,
        "volumeMounts": [
            {"name": "control", "mountPath": CONTROL, "readOnly": True},
            *({"name": name, "mountPath": path} for name, path in SANDBOX_FOLDERS.items()),
        ],
    }


def _as_text(amounts: Json) -> dict[str, str]:
    return {name: str(amount) for name, amount in amounts.items()}


def _claim(name: str) -> tuple[str, Json]:
    """Named after the claim, since a Pod that has one claim as two volumes may never start."""
    volume = {"persistentVolumeClaim": {"claimName": name, "readOnly": True}}
    return f"claim-{hashlib.sha256(name.encode()).hexdigest()[:12]}", volume


@dataclass
class _Mounts:
    volumes: dict[str, Json] = field(default_factory=dict)
    in_worker: list[Json] = field(default_factory=list)
    in_sandbox: list[Json] = field(default_factory=list)
    size: int = 0


def _mounts(order: Order) -> _Mounts:
    """A claim goes straight into the sandbox. Any other mount gets an empty volume, which the worker fills."""
    assert order.prepared
    found, sources = _Mounts(), {mount.name: mount.source for mount in order.spec.agent.mounts or ()}
    for number, mount in enumerate(() if order.work.type == "select" else order.prepared.mounts or ()):
        place = {"name": f"mount-{number}", "mountPath": f"{MOUNTS}/{mount.name}"}
        volume: Json = {"emptyDir": {}}
        if mount.digest:
            found.in_worker.append(place)
        elif mount.name in sources and (claim := sources[mount.name].persistent_volume_claim):
            place["name"], volume = _claim(claim.claim_name)
            place |= {"mountPath": str(Path(place["mountPath"], mount.file or ""))}
            place |= {"subPath": mount.sub_path} if mount.sub_path else {}
        found.volumes[place["name"]] = volume
        found.in_sandbox.append(place | {"readOnly": True})
        found.size += mount.size
    return found


def _source_volumes(order: Order) -> tuple[dict[str, Json], list[Json]]:
    """With their places in the worker. They are optional, so that it starts and can say which one is missing."""
    volumes: dict[str, Json] = {}
    claims: dict[str, Json] = {}
    places: list[Json] = []
    for where, source in order.spec.sources().items():
        if source.config_map:
            volumes[mount_name(where)] = {"configMap": {"name": source.config_map.name, "optional": True}}
        if claim := source.persistent_volume_claim:
            name, volume = _claim(claim.claim_name)
            claims[name] = volume
            places.append({"name": name, "mountPath": f"{SOURCES}/{mount_name(where)}", "readOnly": True})
        if secret := source.secret_ref:
            volumes[mount_name(where, secret=True)] = {"secret": {"secretName": secret.name, "optional": True}}
    return volumes | claims, [*pods.mounts(volumes, SOURCES), *places]
