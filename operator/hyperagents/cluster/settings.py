"""What the chart tells the operator."""

from hyperagents.api.base import ApiModel, Json
from hyperagents.api.spec import SandboxSpec


class Images(ApiModel):
    worker: str
    sandboxes: dict[str, str]
    """By the name that a domain asks for."""
    pull_policy: str = "IfNotPresent"
    pull_secrets: list[str] = []


class OperatorSettings(ApiModel):
    namespaces: list[str]
    images: Images
    storage: str
    """The URL under which each namespace has a folder of archives."""
    storage_secret: str | None = None
    """The Secret, in each namespace, from which gateways get the store's credentials."""
    require_policy: bool = True
    sandbox: SandboxSpec = SandboxSpec()
    worker_resources: Json = {}
    gateway_resources: Json = {}
