"""Adds to a Pod's manifest the administrator's options, the sandbox's devices, and hints for its runtime."""

from hyperagents.api.base import Json
from hyperagents.api.sandbox import SandboxSpec
from hyperagents.cluster import pods
from hyperagents.cluster.settings import OperatorSettings, PodOptions

PLACEMENT = ("affinity", "nodeSelector", "tolerations", "priorityClassName")


def with_options(template: Json, options: PodOptions, settings: OperatorSettings) -> Json:
    def adjusted(container: Json) -> Json:
        context = container["securityContext"]
        if not settings.fixed_user_ids and context.get("runAsUser") in (pods.TRUSTED_USER, pods.SANDBOX_USER):
            context = {name: value for name, value in context.items() if name not in ("runAsUser", "runAsGroup")}
        if container["name"].startswith("sandbox"):  # it gets no extra variables, since they may be secrets
            added = options.sandbox_security_context
            return container | {
                "securityContext": added | context if context.get("runAsUser") == 0 else context | added
            }
        # Our variables come last, so they override the administrator's.
        variables = [*options.extra_env, *container["env"]]
        return container | {"securityContext": context | options.security_context, "env": variables}

    pod, metadata = template["spec"], template["metadata"]
    placement = {name: value for name, value in options.wire().items() if name in PLACEMENT and value}
    if "affinity" in placement and "affinity" in pod:  # keep the administrator's rules beside a task's own affinity
        pod = pod | {"affinity": placement["affinity"] | pod["affinity"]}
    pod = placement | pod
    pod |= {part: list(map(adjusted, pod[part])) for part in ("initContainers", "containers") if part in pod}
    pod["securityContext"] = pod["securityContext"] | options.pod_security_context
    return {"metadata": metadata | {"annotations": options.pod_annotations | metadata["annotations"]}, "spec": pod}


def job_with_options(job: Json, settings: OperatorSettings) -> Json:
    template = with_options(job["spec"]["template"], settings.job_pods, settings)
    if template["spec"].get("runtimeClassName"):  # any runtime class may be gVisor, and other runtimes ignore the hints
        template["metadata"]["annotations"] |= gvisor_hints(template["spec"])
    return job | {"spec": job["spec"] | {"template": template}}


def gvisor_hints(pod: Json) -> dict[str, str]:
    """Without these, each container has its own view of a volume, and a socket bound in one is not found in another."""
    # A task's Pod keeps its sockets in the `link-` volumes. The volume with our runtime gets no hints, since root could
    # then change the modes of its files.
    links = [volume["name"] for volume in pod["volumes"] if volume["name"].startswith("link-")]
    return {
        f"dev.gvisor.spec.mount.{name}.{hint}": value
        for name in links or (volume["name"] for volume in pod["volumes"] if volume["name"] == "control")
        for hint, value in (("share", "pod"), ("type", "tmpfs"), ("options", "rw,rprivate"))
    }


def with_devices(pod: Json, sandbox: SandboxSpec) -> Json:
    """Only the sandbox container gets the claims. A prepare Job has none."""
    if not sandbox.resource_claims or "initContainers" not in pod:
        return pod

    def claiming(container: Json) -> Json:
        claims = [{"name": claim.name} for claim in sandbox.resource_claims or ()]
        variables = [variable for variable in container["env"] if variable != pods.NO_GPUS]
        return container | {"resources": container["resources"] | {"claims": claims}, "env": variables}

    containers = [claiming(each) if each["name"] == "sandbox" else each for each in pod["initContainers"]]
    return pod | {"initContainers": containers, "resourceClaims": [claim.wire() for claim in sandbox.resource_claims]}
