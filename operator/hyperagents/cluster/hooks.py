"""What the chart runs in Pods of its own.

python -m hyperagents.cluster.hooks test    makes the smoke run, for `helm test`
python -m hyperagents.cluster.hooks stop    ends the operator and all runs' Jobs and gateways, for `helm uninstall`
"""

import asyncio
import json
import os
import secrets
import sys
import time

from hyperagents.api.base import API_VERSION
from hyperagents.api.errors import parse
from hyperagents.cluster.client import ApiError, Client, path_of
from hyperagents.cluster.namespaces import served_namespaces, stop_work
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.cluster.smoke_run import SMOKE_RUN_SECONDS, smoke_run_documents
from hyperagents.runtime.settings import SETTINGS_VARIABLE

OPERATOR = "hyperagents-operator"
STOP_SECONDS = 60


async def test(client: Client, namespace: str) -> None:
    name, created, deadline = f"helm-test-{secrets.token_hex(3)}", [], time.monotonic() + SMOKE_RUN_SECONDS
    try:
        for document in smoke_run_documents(name):
            created.append(await client.create(document | {"metadata": {"name": name, "namespace": namespace}}))
        status = created[-1]["status"]
        while status["phase"] not in ("Succeeded", "Stalled", "Failed") and time.monotonic() < deadline:
            await asyncio.sleep(1)
            status = (await client.get(path_of(API_VERSION, "EvolutionRun", namespace, name)))["status"]
    finally:
        for body in created:
            await client.delete(path_of(body["apiVersion"], body["kind"], namespace, name), body["metadata"]["uid"])
    print(f"The smoke run is {status['phase']}: {status['message']}")
    sys.exit(status["phase"] != "Succeeded")


async def stop(client: Client, settings: OperatorSettings) -> None:
    """Uses the operator's permissions, so that the hook needs no object in a namespace that may have been deleted."""
    home = settings.namespaces[0]
    try:
        await client.merge(path_of("apps/v1", "Deployment", home, f"{OPERATOR}/scale"), {"spec": {"replicas": 0}})
    except ApiError as error:
        if error.status != 404:
            raise
    for _ in range(STOP_SECONDS):  # wait for the operator to end, or it would restart what is stopped below
        pages = client.pages(path_of("v1", "Pod", home), f"app.kubernetes.io/name={OPERATOR}")
        if not [pod async for page, _ in pages for pod in page if pod["status"]["phase"] == "Running"]:
            break
        await asyncio.sleep(1)
    for namespace in sorted(await served_namespaces(client, settings)):
        try:
            await stop_work(client, namespace)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            print(f"{namespace} is skipped: {error}")


async def main(hook: str) -> None:
    settings = parse(OperatorSettings, json.loads(os.environ[SETTINGS_VARIABLE]))
    async with Client() as client:
        await (test(client, settings.namespaces[0]) if hook == "test" else stop(client, settings))


asyncio.run(main(*sys.argv[1:]))
