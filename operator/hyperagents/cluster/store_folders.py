"""Finds a namespace's folder in the bundled store. The namespace's key can reach only that folder.

A namespace may be deleted, and another team may take its name. So the folder's name includes the namespace's uid.
"""

from datetime import UTC, datetime

from hyperagents.cluster.client import ApiError, Client, path_of
from hyperagents.cluster.settings import OperatorSettings

RECORD, SINCE = "hyperagents-store-folders", "byUidSince"


async def folder_of(client: Client, settings: OperatorSettings, namespace: str) -> str:
    if not settings.issues_store_keys:  # the administrator gives out the keys, by the namespace's name
        return namespace
    metadata = (await client.get(f"/api/v1/namespaces/{namespace}"))["metadata"]
    if handed_over := settings.store_folders.get(metadata["uid"]):
        return handed_over
    # An older namespace may have archives under its bare name, where release 0.2.0 put them.
    if datetime.fromisoformat(metadata["creationTimestamp"]) <= await _by_uid_since(client, settings.namespaces[0]):
        return namespace
    return f"{namespace}.{metadata['uid'][:8]}"


async def _by_uid_since(client: Client, home: str) -> datetime:
    """When folders began to be named by uid. The chart does not own this record, so it survives `helm uninstall`."""
    try:
        record = await client.get(path_of("v1", "ConfigMap", home, RECORD))
    except ApiError as error:
        if error.status != 404:
            raise
        metadata = {"name": RECORD, "namespace": home, "labels": {"app.kubernetes.io/part-of": "hyperagents"}}
        data = {SINCE: datetime.now(UTC).isoformat()}
        await client.create_if_absent(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "immutable": True, "data": data}
        )
        record = await client.get(path_of("v1", "ConfigMap", home, RECORD))
    return datetime.fromisoformat(record["data"][SINCE])
