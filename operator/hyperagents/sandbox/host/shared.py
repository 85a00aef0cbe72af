"""Provides a worker with a live sandbox, and with a fresh one after that dies."""

import asyncio
import contextlib
import os
import socket
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Self

from hyperagents.api.progress import Blocked, Reason
from hyperagents.runtime.settings import MOUNTS, SandboxSettings
from hyperagents.runtime.sockets import short_link_to
from hyperagents.sandbox.guest_files import provide_server
from hyperagents.sandbox.host import bubblewrap
from hyperagents.sandbox.host.client import Sandbox, SandboxDied, SandboxError, read_frame
from hyperagents.sandbox.host.remedies import refusal
from hyperagents.sandbox.http import CallHandler

SOCKET, PACKAGES, TOKEN_TABLES = "socket", "packages", "tiktoken"
# A large image may still be unpacking, and the kubelet waits up to five minutes before it restarts a sidecar.
CONNECT_SECONDS = 420
# The kernel closes a dying server's socket a moment before it kills the other processes there.
AFTER_DEATH_SECONDS = 0.3
StartServer = Callable[[Path], Awaitable[asyncio.subprocess.Process | None]]
"""Starts a server, given the socket's path. Returns None for a sidecar, which the kubelet starts."""


async def connect(folder: Path, start: StartServer, why_not: Callable[[], str], on_call: CallHandler) -> Sandbox:
    # The socket exists only until one server has connected, so agent code never gets to pose as the server.
    path = folder / SOCKET
    with short_link_to(folder) as link, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(link / SOCKET))
        path.chmod(0o666)
        listener.listen(0)
        listener.setblocking(False)
        accepting = asyncio.ensure_future(asyncio.get_running_loop().sock_accept(listener))
        try:
            server = await start(link / SOCKET)
            waits = [accepting, *([asyncio.ensure_future(server.wait())] if server else [])]
            await asyncio.wait(waits, timeout=CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not accepting.done():
                raise Blocked(Reason.SANDBOX_UNFIT, why_not().strip())
        finally:
            accepting.cancel()
            path.unlink()
    reader, writer = await asyncio.open_unix_connection(sock=accepting.result()[0])
    hello, _ = await read_frame(reader)
    return Sandbox(reader, writer, hello, on_call)


class SandboxHost:
    def __init__(self, settings: SandboxSettings, on_call: CallHandler) -> None:
        self._settings, self._on_call = settings, on_call
        self._scratch = tempfile.TemporaryDirectory(prefix="hyperagents-", ignore_cleanup_errors=True)
        self._control = settings.control or Path(self._scratch.name, "control")
        self.packages, self.token_tables = self._control / PACKAGES, self._control / TOKEN_TABLES
        self._mounts: dict[str, Path] = {}
        self._mount_paths: dict[str, str] = {}
        self._log = Path(self._scratch.name, "server.log")
        self._sandbox: Sandbox | None = None
        self._server: asyncio.subprocess.Process | None = None

    async def __aenter__(self) -> Self:
        provide_server(self._control)
        return self

    async def __aexit__(self, *_: object) -> None:
        # A sidecar is left to end with the worker. If it ended sooner, the kubelet would restart it for nothing.
        if self._settings.isolation != "sidecar":
            await self._stop()
        self._scratch.cleanup()

    def show(self, name: str, folder: Path, file: str | None) -> None:
        """Adds a mount: a folder, or one file in it. Call this before `fresh`. A sidecar gets mounts from its Pod."""
        self._mounts[name] = folder
        seen_as = folder if self._settings.isolation == "none" else Path(MOUNTS, name)
        self._mount_paths[name] = str(seen_as / (file or ""))

    async def fresh(self) -> Sandbox:
        """A sandbox with no processes and no files."""
        if self._sandbox:
            with contextlib.suppress(SandboxDied, SandboxError):
                await self._sandbox.reset()
                return self._sandbox
            if not await self._stop():
                raise Blocked(Reason.INTERRUPTED, "the sandbox stopped answering and did not exit")
            await asyncio.sleep(AFTER_DEATH_SECONDS)
        self._sandbox = await self._connect()
        return self._sandbox

    async def _stop(self) -> bool:
        ended = not self._sandbox or await self._sandbox.close()
        if self._server:
            with contextlib.suppress(ProcessLookupError):
                self._server.kill()
            await self._server.wait()
        self._sandbox = self._server = None
        return ended or self._settings.isolation != "sidecar"

    async def _connect(self) -> Sandbox:
        async def start(socket_path: Path) -> asyncio.subprocess.Process | None:
            self._server = await self._start_server(socket_path)
            return self._server

        def why_not() -> str:
            cause = self._log.read_text() if self._server else "its image needs python3, 3.9 or later"
            return f"the sandbox did not start: {cause.strip()}"

        try:
            sandbox = await connect(self._control, start, why_not, self._on_call)
        except (Blocked, FileNotFoundError):
            # A run that looked like a text agent's was started without a check of bubblewrap.
            if self._settings.isolation == "bubblewrap" and (obstacle := bubblewrap.obstacle()):
                raise Blocked(Reason.SANDBOX_UNFIT, refusal(obstacle)) from None
            raise
        sandbox.mounts = self._mount_paths
        await sandbox.hold_to(self._settings.limits.model_dump())
        return sandbox

    async def _start_server(self, socket_path: Path) -> asyncio.subprocess.Process | None:
        if self._settings.isolation == "sidecar":
            return None
        rootfs = self._settings.rootfs
        if self._settings.isolation == "bubblewrap":
            prefix = bubblewrap.command(self._control, self._settings.hidden, rootfs, self._mounts)
            control = bubblewrap.CONTROL
            writable, path = list(bubblewrap.WRITABLE), "/usr/local/bin:/usr/bin:/bin"
            socket_path = Path(control, SOCKET)
        else:
            prefix, control = [], str(self._control)
            writable, path = [f"{self._scratch.name}/{name}" for name in ("work", "tmp")], os.environ["PATH"]
            for folder in writable:
                os.makedirs(folder, exist_ok=True)
        python, path = ("python3", path) if rootfs else (bubblewrap.PYTHON, f"{Path(bubblewrap.PYTHON).parent}:{path}")
        env = {"PATH": path, "HOME": writable[1], "TMPDIR": writable[1]}
        if self._settings.isolation == "bubblewrap":
            env |= {"USER": bubblewrap.USER, "LOGNAME": bubblewrap.USER}
        with self._log.open("w") as log:
            return await asyncio.create_subprocess_exec(
                *prefix,
                *(python, "-I", f"{control}/server.py", str(socket_path), *writable),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=env | {"LANG": "C.UTF-8"},
            )
