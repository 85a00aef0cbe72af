"""A run's gateway, and the NetworkPolicies that make it the only thing its sandboxed Jobs can reach."""

import secrets
from pathlib import Path

from hyperagents.api.base import GROUP, Json
from hyperagents.api.run import EvolutionRun
from hyperagents.archive.layout import FORMAT_VERSION
from hyperagents.cluster import pods
from hyperagents.cluster.pod_options import with_options
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.runtime.settings import (
    CANARY_PORT,
    GATEWAY_PORT,
    METRICS_PORT,
    STORAGE_CONFIG_MAP,
    GatewaySettings,
    secret_mount_name,
)

SECRETS = "/secrets"
SERVICE_ACCOUNT = "hyperagents-gateway"


def token_secret(run: EvolutionRun) -> Json:
    secret = pods.owned(run, "v1", "Secret", pods.gateway_name(run), "gateway")
    return secret | {"immutable": True, "stringData": {pods.TOKEN_ENTRY: secrets.token_hex(32)}}


def service(run: EvolutionRun) -> Json:
    ports = [{"name": "gateway", "port": GATEWAY_PORT}, {"name": "canary", "port": CANARY_PORT}]
    spec = {"selector": pods.selector(run, "gateway"), "ports": ports}
    return pods.owned(run, "v1", "Service", pods.gateway_name(run), "gateway") | {"spec": spec}


def policies(run: EvolutionRun, settings: OperatorSettings) -> list[Json]:
    def policy(role: str, ingress: list[Json], egress: list[Json]) -> Json:
        spec = {"podSelector": {"matchLabels": pods.selector(run, role)}, "policyTypes": ["Ingress", "Egress"]}
        rules = {name: each for name, each in (("ingress", ingress), ("egress", egress)) if each}
        name = f"{pods.gateway_name(run)}-{role}"
        return pods.owned(run, "networking.k8s.io/v1", "NetworkPolicy", name, role) | {"spec": spec | rules}

    gateway = [{"podSelector": {"matchLabels": pods.selector(run, "gateway")}}]
    workers = [{"podSelector": {"matchLabels": {pods.RUN_UID_LABEL: run.metadata.uid}}}]
    # A prepare Job may fetch sources from anywhere except the cloud's metadata service.
    sources = [
        {"namespaceSelector": {}},
        {"ipBlock": {"cidr": "0.0.0.0/0", "except": ["169.254.169.254/32"]}},
        {"ipBlock": {"cidr": "::/0", "except": ["fd00:ec2::254/128"]}},
    ]
    scrapers = [{"from": settings.scrapers, "ports": [{"port": METRICS_PORT}]}] if settings.scrapers else []
    return [
        policy("sandboxed", [], [{"to": gateway, "ports": [{"port": GATEWAY_PORT}]}]),
        policy("prepare", [], [{"to": sources}]),
        policy(
            "gateway", [{"from": workers, "ports": [{"port": GATEWAY_PORT}, {"port": CANARY_PORT}]}, *scrapers], [{}]
        ),
    ]


def stateful_set(run: EvolutionRun, settings: OperatorSettings) -> Json:
    """A StatefulSet never runs two Pods of one name, so the ledger has one writer."""
    assert run.status.archive
    volumes = _secret_volumes(run)
    secret = settings.storage_secret(run.metadata.namespace)
    credentials = [{"secretRef": {"name": secret}}] if secret else []
    told = GatewaySettings(archive=run.status.archive, secrets=Path(SECRETS))
    container = pods.container("gateway", settings.images.named("worker"), pods.TRUSTED_USER, settings) | {
        "command": ["python3", "-P", "-m", "hyperagents.gateway"],
        "env": pods.trusted_environment(run, told.encode()),
        "envFrom": [{"configMapRef": {"name": STORAGE_CONFIG_MAP}}, *credentials],
        "ports": [
            {"containerPort": GATEWAY_PORT, "name": "gateway"},
            {"containerPort": CANARY_PORT, "name": "canary"},
            {"containerPort": METRICS_PORT, "name": "metrics"},
        ],
        "startupProbe": {"tcpSocket": {"port": GATEWAY_PORT}, "periodSeconds": 1, "failureThreshold": 300},
        "livenessProbe": {
            "httpGet": {"port": GATEWAY_PORT, "path": "/health"},
            "timeoutSeconds": 30,
            "periodSeconds": 30,
        },
        "resources": settings.gateway_resources,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}, *pods.mounts(volumes, SECRETS)],
    }
    pod = pods.pod_spec(settings) | {
        "serviceAccountName": SERVICE_ACCOUNT,
        "terminationGracePeriodSeconds": 60,
        "containers": [container],
        "volumes": pods.listed(volumes | {"tmp": {"emptyDir": {}}}),
    }
    pods.open_egress(pod, settings)
    metadata = {
        "labels": settings.gateway_labels | pods.labels(run, "gateway") | pods.NO_MESH_LABELS,
        # So that an upgrade replaces the gateway even where the image's tag stays the same.
        "annotations": pods.NO_MESH_ANNOTATIONS | {f"{GROUP}/archive-format": str(FORMAT_VERSION)},
    }
    return pods.owned(run, "apps/v1", "StatefulSet", pods.gateway_name(run), "gateway") | {
        "spec": {
            "replicas": 1,
            "serviceName": pods.gateway_name(run),
            # Otherwise a Pod that never turned ready would block its own replacement.
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": pods.selector(run, "gateway")},
            "template": with_options({"metadata": metadata, "spec": pod}, settings.gateway_pods, settings),
        }
    }


def _secret_volumes(run: EvolutionRun) -> dict[str, Json]:
    """The Secrets are optional volumes, so the gateway starts and names a missing one. The kubelet adds it later."""
    volumes: dict[str, Json] = {}
    for _, model in sorted(run.spec.models.items()):
        if key := model.api_key_from:
            only = [{"key": key.key, "path": key.key}]
            volumes[secret_mount_name(key.name, key.key)] = {"secretName": key.name, "items": only}
        if secret := model.credentials_from:
            volumes[secret_mount_name(secret.name, None)] = {"secretName": secret.name}
    for secret in (service.headers_from for service in run.spec.agent.services or ()):
        if secret:
            volumes[secret_mount_name(secret.name, None)] = {"secretName": secret.name}
    return {name: {"secret": volume | {"optional": True}} for name, volume in volumes.items()}
