"""What the chart tells the operator."""

from hyperagents.api.base import ApiModel, Json
from hyperagents.api.spec import SandboxSpec


class Images(ApiModel):
    registry: str
    tag: str
    pull_policy: str = "IfNotPresent"
    pull_secrets: list[str] = []

    def named(self, name: str) -> str:
        return f"{self.registry}/{name}:{self.tag}"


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
