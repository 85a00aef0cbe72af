"""What the chart runs in Pods of its own.

python -m hyperagents.cluster.hooks test NAMESPACE       makes the smoke run, for `helm test`
python -m hyperagents.cluster.hooks stop NAMESPACES...   ends all runs' Jobs and gateways, after `helm uninstall`
"""

import asyncio
import secrets
import sys
import time

from hyperagents.api.base import API_VERSION, RUN_LABEL
from hyperagents.cluster.client import Client, path_of
from hyperagents.engine.smoke_run import SMOKE_RUN_SECONDS, smoke_run_documents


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


async def stop(client: Client, *namespaces: str) -> None:
    for namespace in namespaces:
        for api_version, kind in (("batch/v1", "Job"), ("apps/v1", "StatefulSet")):
            await client.delete_all(path_of(api_version, kind, namespace), RUN_LABEL)


async def main(hook: str, *namespaces: str) -> None:
    async with Client() as client:
        await (test(client, *namespaces) if hook == "test" else stop(client, *namespaces))


asyncio.run(main(*sys.argv[1:]))
