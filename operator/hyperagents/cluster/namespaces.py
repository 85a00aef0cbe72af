"""Which namespaces the operator serves, what it puts in them, and how their work is stopped."""

import base64
import json
import os

from hyperagents.api.base import RUN_LABEL, Json
from hyperagents.cluster.client import Client, path_of
from hyperagents.cluster.settings import ANY_NAMESPACE, OperatorSettings
from hyperagents.cluster.store_keys import KEY_ID, KEY_SECRET, team_key
from hyperagents.runtime.settings import STORAGE_HOME_ENTRY


async def served_namespaces(client: Client, settings: OperatorSettings) -> set[str]:
    found = set(settings.namespaces)
    if settings.joining:
        async for bodies, _ in client.pages("/api/v1/namespaces", settings.joining.selector):
            found |= {each["metadata"]["name"] for each in bodies if not each["metadata"].get("deletionTimestamp")}
    return found


async def provide(client: Client, settings: OperatorSettings, namespace: str, folder: str) -> None:
    """Creates what runs need in the namespace and the chart cannot make. `folder` is its folder in the store."""
    if settings.joining and namespace not in settings.namespaces:
        objects = settings.joining.objects.get(namespace) or settings.joining.objects[ANY_NAMESPACE]
        for body in json.loads(json.dumps(objects).replace(ANY_NAMESPACE, namespace)):
            await client.apply(body)
    if settings.issues_store_keys:
        key_id, key_secret = team_key(os.environ[KEY_SECRET], folder)
        entries = {KEY_ID: key_id, KEY_SECRET: key_secret, STORAGE_HOME_ENTRY: f"{settings.storage}/{folder}"}
        await client.apply(secret(settings.storage_secret(namespace) or "", namespace, entries))


def secret(name: str, namespace: str, entries: dict[str, str]) -> Json:
    metadata = {"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/part-of": "hyperagents"}}
    data = {entry: base64.b64encode(value.encode()).decode() for entry, value in entries.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}


async def stop_work(client: Client, namespace: str) -> None:
    """Deletes the namespace's Jobs and gateways, so that runs without an operator spend nothing. The runs stay."""
    for api_version, kind in (("batch/v1", "Job"), ("apps/v1", "StatefulSet")):
        await client.delete_all(path_of(api_version, kind, namespace), RUN_LABEL)
