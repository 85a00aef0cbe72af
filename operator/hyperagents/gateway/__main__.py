"""A gateway in its own Pod."""

import asyncio
import logging
import os
import signal

from hyperagents.runtime.startup import importing

with importing():
    from prometheus_client import start_http_server

    from hyperagents.api.spec import Model
    from hyperagents.archive.store import Bucket
    from hyperagents.gateway.credentials import from_secrets
    from hyperagents.gateway.metrics import REGISTRY
    from hyperagents.gateway.server import serving
    from hyperagents.runtime.logs import log_as_json
    from hyperagents.runtime.settings import (
        CANARY_PORT,
        GATEWAY_PORT,
        METRICS_PORT,
        SETTINGS_VARIABLE,
        TOKEN_VARIABLE,
        GatewaySettings,
        read_mount,
        secret_mount_name,
    )

GRACE_SECONDS = 20


async def main() -> None:
    settings = GatewaySettings.model_validate_json(os.environ[SETTINGS_VARIABLE])
    bucket = Bucket(settings.archive)

    def credentials(role: str, model: Model) -> dict[str, str]:
        return from_secrets(role, model, lambda *secret: read_mount(settings.secrets / secret_mount_name(*secret)))

    def read_secret(name: str) -> dict[str, bytes]:
        return read_mount(settings.secrets / secret_mount_name(name, None))

    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    # The canary port is open for as long as the gateway serves. So if a worker reaches the gateway and not the canary,
    # a NetworkPolicy must be blocking the canary.
    canary = await asyncio.start_server(lambda _, writer: writer.close(), None, CANARY_PORT, backlog=1024)
    gateway = serving(bucket, os.environ[TOKEN_VARIABLE], credentials, None, GATEWAY_PORT, GRACE_SECONDS, read_secret)
    async with canary, gateway:
        logging.getLogger("hyperagents.gateway").info("serving %s", settings.archive)
        await stop.wait()


log_as_json()
start_http_server(METRICS_PORT, registry=REGISTRY)
asyncio.run(main())
