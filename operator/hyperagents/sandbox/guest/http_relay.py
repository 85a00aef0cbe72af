"""The sandbox's loopback port. It passes each request to the worker, and the reply back as it comes.

The server loads this file, so it too needs only the standard library of Python 3.9.
"""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Any

Header = dict[str, Any]
MOST_REQUEST_BYTES = 32 * 2**20
MOST_CONNECTIONS = 1024
TOO_LARGE = b"HTTP/1.1 413 A request may have 32 MiB at most\r\nContent-Length: 0\r\n\r\n"


class TooLarge(Exception):
    pass


class HttpRelay:
    def __init__(self, send: Callable[[Header, bytes], Awaitable[None]], proxy: Any) -> None:
        self.proxy = proxy
        self.send, self.numbers, self.connections = send, itertools.count(), 0
        self.pieces: dict[int, asyncio.Queue[tuple[Header, bytes]]] = {}

    async def listen(self) -> int:
        """Returns the port."""
        server = await asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=MOST_CONNECTIONS)
        return int(server.sockets[0].getsockname()[1])

    def receive(self, header: Header, body: bytes) -> None:
        if header["id"] in self.pieces:
            self.pieces[header["id"]].put_nowait((header, body))

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        next_head = asyncio.ensure_future(read_head(reader))
        try:
            while self.connections <= MOST_CONNECTIONS and (head := await next_head):
                if self.proxy.is_for_proxy(head):
                    await self.proxy.serve(head, reader, writer)
                    return
                body = await read_body(head["headers"], reader, writer)
                next_head = asyncio.ensure_future(read_head(reader))  # read ahead, to notice if the client hangs up
                await self.pass_on(head, body, writer, next_head)
        except TooLarge:
            writer.write(TOO_LARGE)
        except (OSError, ValueError, EOFError):
            pass
        finally:
            self.connections -= 1
            next_head.cancel()
            writer.close()

    async def pass_on(
        self, head: Header, body: bytes, writer: asyncio.StreamWriter, next_head: asyncio.Future[Header | None]
    ) -> None:
        number = next(self.numbers)
        pieces = self.pieces[number] = asyncio.Queue()

        def notice_hang_up(_: object) -> None:
            if not next_head.cancelled() and not next_head.result():
                pieces.put_nowait(({"broken": True}, b""))

        next_head.add_done_callback(notice_hang_up)
        try:
            await self.send({"op": "call", "id": number, **head}, body)
            await write_reply(pieces, writer, head["method"] != "HEAD")
        except OSError:
            await self.send({"op": "hangup", "id": number}, b"")
            raise
        finally:
            del self.pieces[number]


async def read_head(reader: asyncio.StreamReader) -> Header | None:
    """None if no request follows."""
    try:
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
        method, path, _ = first.split(" ")
    except (OSError, ValueError, EOFError, asyncio.LimitOverrunError):
        return None
    headers: dict[str, str] = {}
    for name, _, value in (line.partition(":") for line in lines):
        headers[name.lower()] = ",".join(filter(None, [headers.get(name.lower()), value.strip()]))
    return {"method": method, "path": path, "headers": headers}


async def read_body(headers: dict[str, str], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
    length = int(headers.get("content-length", 0))
    if length > MOST_REQUEST_BYTES:
        raise TooLarge
    if "expect" in headers:
        writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    if "transfer-encoding" not in headers:
        return await reader.readexactly(length)
    body = bytearray()
    while length := int((await reader.readline()).partition(b";")[0], 16):
        if len(body) + length > MOST_REQUEST_BYTES:
            raise TooLarge
        body += await reader.readexactly(length)
        await reader.readline()
    while (await reader.readline()).strip():  # trailers
        pass
    return bytes(body)


async def write_reply(
    pieces: asyncio.Queue[tuple[Header, bytes]], writer: asyncio.StreamWriter, has_body: bool
) -> None:
    is_chunked = False
    while True:
        piece, body = await pieces.get()
        if piece.get("broken"):
            raise ConnectionAbortedError
        data = b""
        if not is_chunked:
            is_chunked = piece["more"]
            framing = {"transfer-encoding": "chunked"} if is_chunked else {"content-length": len(body)}
            fields = "".join(f"{name}: {value}\r\n" for name, value in {**piece["headers"], **framing}.items())
            data = f"HTTP/1.1 {piece['status']} -\r\n{fields}\r\n".encode(errors="replace")
        if has_body and is_chunked:
            data += (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + (b"" if piece["more"] else b"0\r\n\r\n")
        elif has_body:
            data += body
        writer.write(data)
        await writer.drain()
        if not piece["more"]:
            return
