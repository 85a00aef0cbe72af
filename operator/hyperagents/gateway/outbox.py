"""Buffers one reply as it arrives, so that a worker that lost its connection can continue reading."""

import asyncio
from collections.abc import AsyncIterator, Mapping

from hyperagents.sandbox.http import HttpReply


class ReplyLost(Exception):
    """The reply cannot be delivered in full, so the agent's connection is closed."""


class Outbox:
    def __init__(self) -> None:
        self.status = 0
        self.headers: Mapping[str, str] = {}
        self.body = bytearray()
        self.is_complete = False
        self._error: BaseException | None = None
        self._changed = asyncio.Event()

    def add(self, piece: HttpReply) -> None:
        self.status, self.headers = piece.status, piece.headers
        self.body += piece.body
        self._changed.set()

    def finish(self, whole: HttpReply) -> None:
        """Completes the reply. `whole` must start with the pieces that were already added."""
        self.is_complete = True
        self.add(HttpReply(whole.status, whole.body[len(self.body) :], whole.headers))

    def fail(self, error: BaseException) -> None:
        self._error = error
        self._changed.set()

    async def begun(self) -> None:
        while not self.status:
            await self._change()

    async def read(self, start: int) -> AsyncIterator[bytes]:
        while not self.is_complete or start < len(self.body):
            if piece := bytes(self.body[start:]):
                start += len(piece)
                yield piece
            else:
                await self._change()

    async def _change(self) -> None:
        if self._error:
            raise self._error
        self._changed.clear()
        await self._changed.wait()
