"""What all our Pods share: labels, ownership, and a security context that passes Pod Security `restricted`."""

from hyperagents.api.base import GROUP, RUN_LABEL, Json
from hyperagents.api.run import EvolutionRun
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.reconcile.names import short_name
from hyperagents.runtime.settings import SETTINGS_VARIABLE, TOKEN_VARIABLE

RUN_UID_LABEL = f"{GROUP}/run-uid"
RUN_GENERATION_LABEL = f"{GROUP}/run-generation"
SETTINGS_LABEL = f"{GROUP}/settings"
ROLE_LABEL = f"{GROUP}/role"
TRUSTED_USER, SANDBOX_USER = 65532, 65533
TOKEN_ENTRY = "token"
# CUDA images show every GPU of the node to a container that asked for none, unless this is set.
NO_GPUS = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}
# A mesh's proxy would widen the network and outlive the worker.
NO_MESH_LABELS = {"sidecar.istio.io/inject": "false", "istio.io/dataplane-mode": "none"}
NO_MESH_ANNOTATIONS = {"linkerd.io/inject": "disabled"}


def gateway_name(run: EvolutionRun) -> str:
    return short_name(f"gateway-{run.name}", run.metadata.uid)


def selector(run: EvolutionRun, role: str) -> dict[str, str]:
    return {RUN_UID_LABEL: run.metadata.uid, ROLE_LABEL: role}


def labels(run: EvolutionRun, role: str) -> dict[str, str]:
    return {"app.kubernetes.io/part-of": "hyperagents", RUN_LABEL: run.name} | selector(run, role)


def owned(run: EvolutionRun, api_version: str, kind: str, name: str, role: str) -> Json:
    metadata = {"name": name, "namespace": run.metadata.namespace, "labels": labels(run, role)}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": metadata | {"ownerReferences": [run.as_owner().wire()]},
    }


def pod_spec(settings: OperatorSettings) -> Json:
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "imagePullSecrets": [{"name": name} for name in settings.images.pull_secrets],
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    }


def container(name: str, image: str, user: int, settings: OperatorSettings) -> Json:
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": settings.images.pull_policy,
        "securityContext": {
            "runAsUser": user,
            "runAsGroup": user,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }


def trusted_environment(run: EvolutionRun, settings: bytes) -> list[Json]:
    return [
        # Kubernetes would expand $(NAME) here.
        {"name": SETTINGS_VARIABLE, "value": settings.decode().replace("$", "$$")},
        {"name": TOKEN_VARIABLE, "valueFrom": {"secretKeyRef": {"name": gateway_name(run), "key": TOKEN_ENTRY}}},
        NO_GPUS,
    ]


def open_egress(pod: Json, settings: OperatorSettings) -> None:
    """Gives a gateway or a prepare Job the administrator's proxy and certificate authorities."""
    egress, variables, container = settings.egress, {}, pod["containers"][0]
    if egress.proxy:
        direct = ",".join(filter(None, (egress.no_proxy, "localhost,127.0.0.1,.svc,.cluster.local")))
        variables = {"http_proxy": egress.proxy, "https_proxy": egress.proxy, "no_proxy": direct}
        variables |= {name.upper(): value for name, value in variables.items()} | {"AIOHTTP_TRUST_ENV": "True"}
    if bundle := egress.ca_bundle:
        pod["volumes"].append({"name": "authorities", "configMap": {"name": bundle.name}})
        container["volumeMounts"].append({"name": "authorities", "mountPath": "/authorities", "readOnly": True})
        readers = ("SSL_CERT_FILE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE")
        variables |= dict.fromkeys(readers, f"/authorities/{bundle.key}")
    container["env"] += [{"name": name, "value": value} for name, value in variables.items()]


def mounts(volumes: dict[str, Json], folder: str) -> list[Json]:
    return [{"name": name, "mountPath": f"{folder}/{name}", "readOnly": True} for name in volumes]


def listed(volumes: dict[str, Json]) -> list[Json]:
    return [{"name": name} | volume for name, volume in volumes.items()]
