"""Makes the bundled store's credentials, once, as the operator's init container.

    python -m hyperagents.cluster.store_credentials SECRET OWN_NAMESPACE OTHER_NAMESPACES...

Made here and not in the chart, so that the chart renders the same every time.
"""

import asyncio
import os
import secrets
import sys

from hyperagents.cluster.client import Client

ENTRIES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


async def main(name: str, *namespaces: str) -> None:
    # The operator may not read Secrets. If ours exists, the kubelet has put it in the environment.
    known = all(entry in os.environ for entry in ENTRIES)
    entries = {entry: os.environ[entry] if known else secrets.token_hex(20) for entry in ENTRIES}
    async with Client() as client:
        for namespace in namespaces:
            metadata = {"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/part-of": "hyperagents"}}
            body = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": entries}
            if not await client.create_if_absent(body) and not known:
                sys.exit(f"Secret {name} already exists in {namespace}; delete it if an earlier install left it there")


asyncio.run(main(*sys.argv[1:]))
