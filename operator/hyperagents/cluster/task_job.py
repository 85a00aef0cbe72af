"""The Job for one task with containers of its own: a usual Job, with the task's images in place of the sandbox."""

from hyperagents.api.base import GROUP, BadInput, Json
from hyperagents.api.container import Container, Phase
from hyperagents.api.run import EvolutionRun
from hyperagents.cluster.job_manifest import CONTROL, SANDBOX_VARIABLES, SOURCES, job_manifest
from hyperagents.cluster.pods import NO_GPUS
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.records.orders import Order
from hyperagents.runtime.settings import (
    IN_CONTAINER,
    LINK_FOLDER,
    LINKS,
    MOUNTS,
    PULL_SECRETS,
    ROOT_CAPABILITIES,
    SETTINGS_VARIABLE,
    WorkerSettings,
    container_server,
)

IMAGE_LABEL = f"{GROUP}/image"
NAMES: dict[Phase, str] = {"agent": "sandbox", "verify": "sandbox-verifier"}
AS_ROOT = {"runAsUser": 0, "runAsGroup": 0, "runAsNonRoot": False, "readOnlyRootFilesystem": False}


def any_job(run: EvolutionRun, name: str, order: Order, gateway_ip: str, settings: OperatorSettings) -> Json:
    job = job_manifest(run, name, order, gateway_ip, settings)
    if order.work.type == "prepare" and settings.task_containers.enabled:
        _add_pull_secrets(_pod(job), settings)
    if not (containers := order.containers):
        return job
    settings.task_containers.check(run)
    # Build a second Job with the verifier as its sandbox, so that the verifier's resources follow the same rules.
    verifiers_job = job_manifest(run, name, order.for_verifier(), gateway_ip, settings)
    pod, worker = _pod(job), _pod(job)["containers"][0]
    limits = WorkerSettings.model_validate_json(_settings(verifiers_job)["value"]).sandbox.limits
    told = WorkerSettings.model_validate_json(_settings(job)["value"])
    _settings(job)["value"] = told.but(sandbox=told.sandbox.but(verifier_limits=limits)).encode().decode()

    runtime = {key: value for key, value in worker.items() if key != "env"} | {
        "name": "runtime",
        "command": ["python3", "-P", "-m", "hyperagents.sandbox.images.portable_python", CONTROL],
        "env": [variable for variable in worker["env"] if variable == NO_GPUS],
        "volumeMounts": [{"name": "control", "mountPath": CONTROL}],
    }
    sidecars = [_sidecar(pod, _sandbox(job), "agent", containers.agent)]
    if containers.verifier and not containers.has_one_shape:
        sidecars.append(_sidecar(pod, _sandbox(verifiers_job), "verify", containers.verifier))
    pod["initContainers"] = [runtime, *sidecars]
    used = {mount["name"] for each in (worker, *sidecars) for mount in each["volumeMounts"]}
    pod["volumes"] = [volume for volume in pod["volumes"] if volume["name"] in used]
    if settings.task_containers.user_namespaces:
        pod["hostUsers"] = False

    # Prefer nodes that run the same image. The scheduler's own preference is not enough: a node reports only its 50
    # largest images, and reports them late.
    same_image = {IMAGE_LABEL: containers.agent.image[-32:]}
    job["spec"]["template"]["metadata"]["labels"] |= same_image
    term = {"labelSelector": {"matchLabels": same_image}, "topologyKey": "kubernetes.io/hostname"}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 50, "podAffinityTerm": term}]}
    pod["affinity"] = {"podAffinity": preferred} | pod.get("affinity", {})
    return job


def _sidecar(pod: Json, usual: Json, phase: Phase, container: Container) -> Json:
    """Builds a task's sidecar, and adds its volumes to the Pod. Each restart gives it a new writable layer."""
    if container.is_local:
        raise BadInput(f"the image {container.image} is in no registry, so a cluster cannot pull it; start a new run")
    link, memory = f"link-{phase}", f"memory-{phase}"
    shared_memory = next(volume for volume in pod["volumes"] if volume["name"] == "shared-memory")
    pod["volumes"] += [{"name": link, "emptyDir": {}}, shared_memory | {"name": memory}]
    pod["containers"][0]["volumeMounts"].append({"name": link, "mountPath": f"{LINKS}/{phase}"})
    capabilities = {"capabilities": {"drop": ["ALL"], "add": list(ROOT_CAPABILITIES)}}
    return usual | {
        "name": NAMES[phase],
        "image": container.image,
        "command": container_server(),
        "env": [variable for variable in usual["env"] if variable["name"] not in SANDBOX_VARIABLES],
        "securityContext": usual["securityContext"] | AS_ROOT | capabilities,
        "volumeMounts": [
            {"name": "control", "mountPath": IN_CONTAINER, "readOnly": True},
            {"name": link, "mountPath": f"{IN_CONTAINER}/{LINK_FOLDER}", "readOnly": True},
            {"name": memory, "mountPath": "/dev/shm"},
            *(mount for mount in usual["volumeMounts"] if phase == "agent" and mount["mountPath"].startswith(MOUNTS)),
        ],
    }


def _add_pull_secrets(pod: Json, settings: OperatorSettings) -> None:
    """Mounts the pull secrets, which the prepare Job needs to look up the digests of private images."""
    for number, secret in enumerate(settings.images.pull_secrets):
        name = f"{PULL_SECRETS}-{number}"
        pod["volumes"].append({"name": name, "secret": {"secretName": secret, "optional": True}})
        pod["containers"][0]["volumeMounts"].append({"name": name, "mountPath": f"{SOURCES}/{name}", "readOnly": True})


def _pod(job: Json) -> Json:
    pod: Json = job["spec"]["template"]["spec"]
    return pod


def _sandbox(job: Json) -> Json:
    found: Json = next(container for container in _pod(job)["initContainers"] if container["name"] == "sandbox")
    return found


def _settings(job: Json) -> Json:
    found: Json = next(each for each in _pod(job)["containers"][0]["env"] if each["name"] == SETTINGS_VARIABLE)
    return found
