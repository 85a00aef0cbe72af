"""The HTTP proxy on a sandbox's loopback port. It passes each connection to the worker as a tunnel of bytes.

The server loads this file, so it too needs only the standard library of Python 3.9. Each side waits for `took`
before it sends more, so neither holds more than one piece.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

Header = dict[str, Any]
PIECE_BYTES = 2**18
FOR_THIS_HOP = ("connection", "host", "keep-alive", "proxy-authorization", "proxy-connection")


class Proxy:
    def __init__(self, send: Callable[[Header, bytes], Awaitable[None]]) -> None:
        self.send, self.numbers = send, itertools.count()
        self.arrivals: dict[int, asyncio.Queue[tuple[Header, bytes]]] = {}

    def is_for_proxy(self, head: Header) -> bool:
        path = str(head["path"])
        return head["method"] == "CONNECT" or path.lower().startswith("http://")

    def receive(self, header: Header, body: bytes) -> None:
        if header["id"] in self.arrivals:
            self.arrivals[header["id"]].put_nowait((header, body))

    async def serve(self, head: Header, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        is_plain, number = head["method"] != "CONNECT", next(self.numbers)
        url = urlsplit(head["path"] if is_plain else f"//{head['path']}")
        target = {"host": url.hostname or "", "port": url.port or (80 if is_plain else 443)}
        arrivals = self.arrivals[number] = asyncio.Queue()
        took = asyncio.Semaphore(0)

        async def say(what: str, data: bytes = b"", **more: object) -> None:
            await self.send({"op": "tunnel", "id": number, "what": what, **more}, data)

        async def upload(data: bytes) -> None:
            with contextlib.suppress(OSError):
                while data := data or await reader.read(PIECE_BYTES):
                    await say("data", data)
                    await took.acquire()
                    data = b""
            await say("data")  # empty data: the client is done sending, but may still be reading

        uploading = None
        try:
            await say("open", b"", **target)
            while (arrival := await arrivals.get())[0]["what"] != "end":
                header, body = arrival
                if header["what"] == "refused":
                    writer.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%b" % (header["status"], len(body), body))
                elif header["what"] == "opened":
                    writer.write(b"" if is_plain else b"HTTP/1.1 200 Connection established\r\n\r\n")
                    uploading = asyncio.ensure_future(upload(as_sent_to_a_host(head) if is_plain else b""))
                elif header["what"] == "took":
                    took.release()
                else:
                    writer.write(body)
                    await writer.drain()
                    await say("took")
        finally:
            del self.arrivals[number]
            if uploading:
                uploading.cancel()
            await say("end")


def as_sent_to_a_host(head: Header) -> bytes:
    """Rewrites a proxy request for its host. It closes the connection, since the next may be for another host."""
    url = urlsplit(head["path"])
    fields = {name: value for name, value in head["headers"].items() if name not in FOR_THIS_HOP}
    fields |= {"host": url.netloc.rpartition("@")[2], "connection": "close"}
    lines = [f"{head['method']} {url.path or '/'}{'?' * bool(url.query)}{url.query} HTTP/1.1"]
    return "\r\n".join([*lines, *(f"{name}: {value}" for name, value in fields.items()), "", ""]).encode("latin-1")
