"""Makes the key to the whole bundled store, once, as the operator's init container.

    python -m hyperagents.cluster.store_credentials SECRET NAMESPACE

Made here and not in the chart, so that the chart renders the same every time.
"""

import asyncio
import secrets
import sys

from hyperagents.cluster.client import Client
from hyperagents.cluster.namespaces import secret
from hyperagents.cluster.store_keys import KEY_ID, KEY_SECRET


async def main(name: str, namespace: str) -> None:
    async with Client() as client:
        await client.create_if_absent(secret(name, namespace, {e: secrets.token_hex(20) for e in (KEY_ID, KEY_SECRET)}))


asyncio.run(main(*sys.argv[1:]))
