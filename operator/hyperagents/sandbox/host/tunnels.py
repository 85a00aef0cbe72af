"""The worker's end of the tunnels that `guest/proxy.py` asks for. Everything in them is untrusted."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from hyperagents.sandbox.guest.proxy import Header

MOST_TUNNELS = 256
FORBIDDEN, TOO_MANY = 403, 429
Send = Callable[[Header, bytes], None]


class Tunnel:
    def __init__(self, number: int, host: str, port: int, send: Send) -> None:
        self._number, self.host, self.port, self._send = number, host, port, send
        self._arrivals, self._took = asyncio.Queue[bytes](maxsize=1), asyncio.Event()

    def accept(self) -> None:
        self.say("opened")

    def refuse(self, status: int, why: str) -> None:
        self.say("refused", f"{why}\n".encode(errors="replace"), status=status)

    async def read(self) -> bytes:
        """Empty once the client has no more to send."""
        data = await self._arrivals.get()
        self.say("took")
        return data

    async def write(self, data: bytes) -> None:
        self._took.clear()
        self.say("data", data)
        await self._took.wait()

    def say(self, what: str, data: bytes = b"", **more: object) -> None:
        self._send({"op": "tunnel", "id": self._number, "what": what, **more}, data)

    def receive(self, what: str, data: bytes) -> None:
        if what == "took":
            self._took.set()
        elif self._arrivals.full():
            raise ValueError("the sandbox did not wait for its turn")
        else:
            self._arrivals.put_nowait(data)


TunnelHandler = Callable[[Tunnel], Awaitable[None]]


async def _no_network(tunnel: Tunnel) -> None:
    tunnel.refuse(FORBIDDEN, "this sandbox has no network")


class Tunnels:
    def __init__(self, send: Send) -> None:
        self._send = send
        self._handler: TunnelHandler = _no_network
        self._open: dict[int, tuple[Tunnel, asyncio.Future[None]]] = {}

    def lead_to(self, handler: TunnelHandler) -> None:
        self.shut()
        self._handler = handler

    def shut(self) -> None:
        """Closes the open tunnels, and refuses new ones."""
        self._handler = _no_network
        for _, work in self._open.values():
            work.cancel()

    def receive(self, header: Header, body: bytes) -> None:
        number, what = header["id"], header["what"]
        if number in self._open:
            tunnel, work = self._open[number]
            work.cancel() if what == "end" else tunnel.receive(what, body)
        elif what == "open":
            tunnel = Tunnel(number, str(header["host"])[:255], int(header["port"]), self._send)
            if len(self._open) >= MOST_TUNNELS:
                tunnel.refuse(TOO_MANY, f"a container may have {MOST_TUNNELS} connections at a time")
                tunnel.say("end")
                return
            self._open[number] = tunnel, (work := asyncio.ensure_future(self._handler(tunnel)))
            work.add_done_callback(partial(self._end, number))

    def _end(self, number: int, _: object) -> None:
        self._open.pop(number)[0].say("end")
