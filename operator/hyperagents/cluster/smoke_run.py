"""The smallest complete run. If it succeeds, the operator, its images, the store and the NetworkPolicies all work."""

from hyperagents.api.base import API_VERSION, Json
from hyperagents.api.spec import OFFLINE

SMOKE_RUN_SECONDS = 300


def smoke_run_documents(name: str) -> list[Json]:
    domain = {"name": "smoke", "type": "labels", "data": {"configMap": {"name": name}}}
    spec = {"generations": 0, "models": {role: {"name": OFFLINE} for role in ("meta", "task")}, "domains": [domain]}
    table = {"table.csv": "text,label,split\nhello,unknown,train\n"}
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": table},
        {"apiVersion": API_VERSION, "kind": "EvolutionRun", "metadata": {"name": name}, "spec": spec},
    ]
