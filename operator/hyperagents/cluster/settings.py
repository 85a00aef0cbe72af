"""What the chart tells the operator."""

import re
from urllib.parse import urlsplit

from hyperagents.api.base import ApiModel, BadInput, Json
from hyperagents.api.container import ports_of
from hyperagents.api.run import EvolutionRun
from hyperagents.api.sandbox import SandboxSpec
from hyperagents.api.source import KeyRef
from hyperagents.api.spec import RunSpec

USUAL_GPU = "nvidia.com/gpu"
ANY_NAMESPACE = "ANY_NAMESPACE"


class Images(ApiModel):
    registry: str
    tag: str
    pull_policy: str = "IfNotPresent"
    pull_secrets: list[str] = []
    digests: dict[str, str] = {}

    def named(self, name: str) -> str:
        image = f"{self.registry}/{name}:{self.tag}"
        return f"{image}@{self.digests[name]}" if name in self.digests else image


class Gpu(ApiModel):
    resource_name: str = USUAL_GPU
    """The resource name that a manifest's `nvidia.com/gpu` has on this cluster."""
    sandbox: SandboxSpec = SandboxSpec()
    """Defaults for Jobs that ask for a GPU."""


class Egress(ApiModel):
    """How gateways and prepare Jobs reach hosts outside the cluster."""

    proxy: str = ""
    no_proxy: str = ""
    ca_bundle: KeyRef | None = None


class NamespaceCeilings(ApiModel):
    """Limits on all of a namespace's active runs together. 0 means no limit."""

    runs: int = 0
    gpus: int = 0
    usd: float = 0
    tokens: int = 0
    objects: int = 0


class Ceilings(ApiModel):
    usd: float | None = None
    tokens: int | None = None
    jobs: int | None = None
    runtime_class_name: str | None = None
    namespace: NamespaceCeilings = NamespaceCeilings()
    namespaces: dict[str, NamespaceCeilings] = {}

    def of(self, namespace: str) -> NamespaceCeilings:
        own = self.namespaces.get(namespace, NamespaceCeilings())
        return self.namespace.but(**own.model_dump(exclude_unset=True))

    def check(self, spec: RunSpec) -> None:
        for unit in ("usd", "tokens"):
            most, asked = getattr(self, unit), getattr(spec.budget, unit)
            if most and (asked > most if asked else not spec.is_offline):
                raise BadInput(f"spec.budget.{unit}: your administrator allows a run {most:,} at most; set it to that")
        sandboxes = {"spec": spec.sandbox} | {f"spec.domains[{n}]": d.sandbox for n, d in enumerate(spec.domains)}
        for field, sandbox in sandboxes.items():
            if self.runtime_class_name and sandbox.runtime_class_name not in (None, self.runtime_class_name):
                fix = f"your administrator requires {self.runtime_class_name}; remove the field"
                raise BadInput(f"{field}.sandbox.runtimeClassName: {fix}")


class Services(ApiModel):
    allow_hosts: list[str] = []
    """Each is a host, or `*.` and a domain, with or without a port."""

    def check(self, spec: RunSpec) -> None:
        for index, service in enumerate(spec.agent.services or ()):
            scheme, place = urlsplit(service.url)[:2]
            host = re.sub(r":\d+$", "", place.lower())
            port = place[len(host) + 1 :] or {"http": "80", "https": "443"}[scheme]
            if not any(_covers(entry.lower(), name) for entry in self.allow_hosts for name in (host, f"{host}:{port}")):
                fix = f"ask your administrator to add {host}:{port} to the chart's services.allowHosts"
                raise BadInput(f"spec.agent.services[{index}].url: this cluster does not allow that host; {fix}")


def _covers(entry: str, name: str) -> bool:
    return name.endswith(entry[1:]) if entry.startswith("*.") else name == entry


class TaskContainerRules(ApiModel):
    enabled: bool = False
    user_namespaces: bool = True
    allow_hosts: list[str] = []
    """The same form as `Services.allow_hosts`."""

    def check(self, run: EvolutionRun) -> None:
        """Only a prepared run shows whether its tasks have containers."""
        for domain in run.status.prepared.domains if run.status.prepared else ():
            if domain.containers and not self.enabled:
                fix = "ask your administrator to set the chart's taskContainers.enabled"
                raise BadInput(f"the tasks of {domain.name} run as root, which this cluster does not allow; {fix}")
        for index, asked in enumerate(run.spec.domains):
            entries = [*asked.allow_hosts.agent, *asked.allow_hosts.verify] if asked.allow_hosts else []
            for host, port in (place for entry in entries for place in ports_of(entry)):
                if not any(_covers(e.lower(), name) for e in self.allow_hosts for name in (host, f"{host}:{port}")):
                    fix = f"ask your administrator to add {host}:{port} to the chart's taskContainers.allowHosts"
                    raise BadInput(f"spec.domains[{index}].allowHosts: this cluster does not allow that host; {fix}")


class PodOptions(ApiModel):
    """The administrator's additions to a kind of Pod."""

    pod_security_context: Json = {}
    security_context: Json = {}
    """This and `extra_env` apply only to the trusted containers."""
    sandbox_security_context: Json = {}
    extra_env: list[Json] = []
    pod_annotations: dict[str, str] = {}
    affinity: Json = {}
    node_selector: dict[str, str] = {}
    tolerations: list[Json] = []
    priority_class_name: str = ""


class Joining(ApiModel):
    """How namespaces join without being listed."""

    selector: str
    objects: dict[str, list[Json]]
    """The objects that the chart would put in a namespace, keyed by its name, or by ANY_NAMESPACE as the default."""


class OperatorSettings(ApiModel):
    namespaces: list[str]
    """The operator's own namespace comes first."""
    joining: Joining | None = None
    images: Images
    storage: str
    """The URL under which each namespace has a folder of archives."""
    storage_secrets: dict[str, str] = {}
    """By namespace, the Secret from which gateways get the store's credentials."""
    issues_store_keys: bool = False
    """Whether the operator makes those Secrets, as it does for the bundled store."""
    store_folders: dict[str, str] = {}
    """By a namespace's uid, the folder of the bundled store that the administrator has handed over to it."""
    require_policy: bool = True
    sandbox: SandboxSpec = SandboxSpec()
    gpu: Gpu = Gpu()
    egress: Egress = Egress()
    ceilings: Ceilings = Ceilings()
    services: Services = Services()
    task_containers: TaskContainerRules = TaskContainerRules()
    scrapers: list[Json] = []
    """NetworkPolicy peers that may read gateways' metrics."""
    worker_resources: Json = {}
    gateway_resources: Json = {}
    gateway_labels: dict[str, str] = {}
    gateway_pods: PodOptions = PodOptions()
    job_pods: PodOptions = PodOptions()
    fixed_user_ids: bool = True

    def storage_secret(self, namespace: str) -> str | None:
        return self.storage_secrets.get(namespace, self.storage_secrets.get(ANY_NAMESPACE))
