"""The proxy for package mirrors: a WebSocket from a worker, joined to a host that the run's `allowHosts` names."""

import asyncio
import base64
import contextlib
import logging
import urllib.request
from urllib.parse import unquote, urlsplit

from aiohttp import WSMsgType, web

from hyperagents.api.container import is_listed
from hyperagents.api.spec import RunSpec

CONNECT_SECONDS = 15
PIECE_BYTES = 2**18
log = logging.getLogger(__name__)


async def serve_tunnel(request: web.Request, spec: RunSpec) -> web.StreamResponse:
    """Relays one connection. An empty message means that its sender is done. The worker then closes the WebSocket."""
    query = request.query
    allowed, host, port = spec.domain(query["domain"]).allow_hosts, query["host"], int(query["port"])
    if not (allowed and is_listed(host, port, allowed.agent if query["phase"] == "agent" else allowed.verify)):
        raise web.HTTPForbidden
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            reader, writer = await _connect(host, port)
    except (OSError, EOFError, ValueError, asyncio.LimitOverrunError) as error:
        log.info("%s:%d cannot be reached: %r", host, port, error)
        raise web.HTTPBadGateway from None
    line = web.WebSocketResponse(compress=False)

    async def download() -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(PIECE_BYTES):
                await line.send_bytes(data)
        with contextlib.suppress(OSError):
            await line.send_bytes(b"")

    with contextlib.closing(writer):
        await line.prepare(request)
        downloading = asyncio.create_task(download())
        try:
            async for message in line:
                if message.type is WSMsgType.BINARY and not writer.is_closing():
                    with contextlib.suppress(OSError, RuntimeError):  # keep relaying what the host has already sent
                        writer.write(message.data) if message.data else writer.write_eof()
                        await writer.drain()
        finally:
            downloading.cancel()
    return line


async def _connect(host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Connects to the host, through the administrator's proxy if there is one."""
    if not (proxy := urllib.request.getproxies().get("https")) or urllib.request.proxy_bypass(host):
        return await asyncio.open_connection(host, port)
    url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    is_secure = url.scheme == "https"
    reader, writer = await asyncio.open_connection(url.hostname, url.port or (443 if is_secure else 80), ssl=is_secure)
    lines = [f"CONNECT {host}:{port} HTTP/1.1", f"Host: {host}:{port}"]
    if url.username:
        login = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {login}")
    try:
        writer.write("\r\n".join([*lines, "", ""]).encode())
        if (status := (await reader.readuntil(b"\r\n\r\n")).split()[1:2]) != [b"200"]:
            raise ConnectionRefusedError(f"the proxy answers {status}")
    except BaseException:
        writer.close()
        raise
    return reader, writer
