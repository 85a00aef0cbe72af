"""The operator's process, with no list after the first, so that only kopf can bring news.

python -m support.operator_without_lists FILE    once FILE exists, the next watch gets an error in its stream
"""

import math
import runpy
import socket
import sys
from pathlib import Path

from kopf._cogs.clients import api

from hyperagents.cluster import cache, handlers, namespace_watcher, replica, watches
from hyperagents.runtime import settings

real_stream = api.stream


async def stream(**given):
    if Path(sys.argv[1]).exists():
        Path(sys.argv[1]).unlink()
        yield {"type": "ERROR", "object": {"code": 500, "message": "etcd has no leader"}}
    async for event in real_stream(**given):
        yield event


api.stream = stream
namespace_watcher.RESYNC_SECONDS = cache.SILENCE_SECONDS = math.inf
watches.WATCH_SECONDS = 3  # rights are checked only when a watch begins
replica.READINESS_PORT = settings.METRICS_PORT = 0
with socket.create_server(("127.0.0.1", 0)) as free:
    handlers.LIVENESS_PORT = free.getsockname()[1]
runpy.run_module("hyperagents.cluster")
