"""The worker's end of the simulators, which run in processes of their own. simulators/__main__.py is the other end."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

MOST_REPLY_BYTES = 2**22
ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # the order of a set must not change a level
    "OPENBLAS_NUM_THREADS": "1",  # a process with threads cannot be forked safely
}


class SimulatorError(Exception):
    """The simulator failed. This is never the agent's fault, so it must not become a score."""


class Connection:
    """A connection to the process that plays one episode."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def exchange(self, request: Any) -> Any:
        self._writer.write(json.dumps(request).encode() + b"\n")
        try:
            reply = json.loads(await self._reader.readuntil())
        except (asyncio.IncompleteReadError, ConnectionError):
            raise SimulatorError("the simulator crashed, hung or ran out of memory") from None
        if "error" in reply:
            raise SimulatorError(reply["error"])
        return reply


class Launcher:
    """A process that imports one game, which takes seconds, and then forks a clean copy of itself for each episode."""

    def __init__(self, game: str) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "hyperagents_domains.balrog.simulators", game],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,  # the games print notices
                stderr=subprocess.DEVNULL,
                env=os.environ | ENVIRONMENT,
            )
        weakref.finalize(self, _stop, process, self._control)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        """The episode's process ends when the connection closes."""
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MOST_REPLY_BYTES)
        try:
            with theirs:
                await asyncio.to_thread(self._hand_over, theirs)
            yield Connection(reader, writer)
        finally:
            writer.close()

    def _hand_over(self, end: socket.socket) -> None:
        try:
            socket.send_fds(self._control, [b"."], [end.fileno()])
        except ConnectionError:
            raise SimulatorError("the process that starts simulators has died") from None


def _stop(process: subprocess.Popen[bytes], control: socket.socket) -> None:
    control.close()
    process.kill()
    process.wait()
