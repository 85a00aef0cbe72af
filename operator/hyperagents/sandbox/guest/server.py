"""The sandbox server: runs what the worker sends, and holds nothing worth stealing.

    python3 -I server.py SOCKET ROOT [OTHER WRITABLE FOLDERS...]

It needs only its neighbours and the standard library of Python 3.9, so that any image with python3 can be a sandbox.
A frame is two 32-bit lengths, a JSON header and a body of bytes.
"""

from __future__ import annotations

import asyncio
import contextlib
import ctypes
import json
import os
import runpy
import signal
import socket
import stat
import struct
import subprocess
import sys
from collections.abc import Coroutine
from typing import IO, Any

Header = dict[str, Any]
LENGTHS = struct.Struct(">II")
FORK_SECONDS = 20
PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36
IS_INIT = os.getpid() == 1


def load(name: str) -> dict[str, Any]:
    return runpy.run_path(os.path.join(os.path.dirname(__file__), name))


def frame(header: Header, body: bytes = b"") -> bytes:
    encoded = json.dumps(header).encode()
    return LENGTHS.pack(len(encoded), len(body)) + encoded + body


def wipe(top: str) -> None:
    """Empties a folder. Subfolders are moved up before they are emptied, so depth and permissions cannot stop it."""
    with contextlib.suppress(OSError):
        if os.stat(top).st_mode & 0o700 != 0o700:
            os.chmod(top, 0o700)
    pending = [top] if os.path.isdir(top) else []
    while pending:
        folder = pending.pop()
        for entry in list(os.scandir(folder)):
            if os.path.ismount(entry.path):
                continue
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry.path, 0o700)
                pending.append(os.path.join(top, os.urandom(16).hex()))
                os.rename(entry.path, pending[-1])
            else:
                os.unlink(entry.path)
        if folder != top:
            os.rmdir(folder)


def make_empty(folder: str) -> None:
    import shutil  # not at the top, where it would slow the start of every sandbox

    if os.path.islink(folder) or (os.path.exists(folder) and not os.path.isdir(folder)):
        os.unlink(folder)
    with contextlib.suppress(OSError, RecursionError):
        shutil.rmtree(folder)  # `wipe` moves folders, which an overlay refuses for those of the image
    wipe(folder)
    os.makedirs(folder, exist_ok=True)


def put_files(header: Header, body: bytes) -> None:
    offset = 0
    os.makedirs(header["folder"], exist_ok=True)
    for relative, size, executable, is_link in header["files"]:
        path = os.path.join(header["folder"], relative)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)  # never write through a link or into a pipe
        if is_link:
            os.symlink(body[offset : offset + size], path)
        else:
            with open(path, "xb") as file:
                file.write(body[offset : offset + size])
            os.chmod(path, 0o755 if executable else 0o644)
        offset += size


def get_files(header: Header) -> tuple[Header, bytes]:
    top, only = header["folder"], header["only"]
    if os.path.islink(top):
        raise ValueError("the folder itself is a link")
    pending = list(os.listdir(top) if only is None else (p for p in only if os.path.lexists(os.path.join(top, p))))
    files: list[list[Any]] = []
    contents, size, seen = [], 0, 0
    while pending:
        relative = pending.pop()
        path, seen = os.path.join(top, relative), seen + 1
        if os.path.basename(relative) in header["skip_names"] or relative.endswith(tuple(header["skip_suffixes"])):
            continue
        info = os.lstat(path)
        size += info.st_size if stat.S_ISREG(info.st_mode) else 0
        if seen > 2 * header["most_files"] or len(files) >= header["most_files"] or size > header["most_bytes"]:
            limit = f"{header['most_files']:,} files or {header['most_bytes']:,} bytes"
            largest = max([*files, [relative, info.st_size]], key=lambda file: file[1])
            raise ValueError(
                f"it is over the limit of {limit} at {relative!r}; the largest file so far is {largest[0]!r}"
            )
        if stat.S_ISDIR(info.st_mode):
            pending += [os.path.join(relative, name) for name in os.listdir(path)]
        elif stat.S_ISREG(info.st_mode):
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                contents.append(file.read(info.st_size) or b"")
            files.append([relative, len(contents[-1]), bool(info.st_mode & stat.S_IXUSR), False])
        elif stat.S_ISLNK(info.st_mode):
            contents.append(os.readlink(os.fsencode(path)))
            files.append([relative, len(contents[-1]), False, True])
            size += len(contents[-1])
        else:
            raise ValueError(f"{relative!r} is a pipe or a device, not a file")
    return {"files": files}, b"".join(contents)


class Spawner:
    """Starts processes, each in a session of its own: the plain way, or as forks of a template process."""

    def __init__(self) -> None:
        self.template: socket.socket | None = None

    def spawn(self, header: Header, pipes: list[int]) -> int:
        if header["how"] == "fork" and self.template:
            with contextlib.suppress(OSError, ValueError):  # agent code can stop or kill the template
                socket.send_fds(self.template, [json.dumps(header).encode()], pipes)
                if (pid := int(self.template.recv(16))) > 1:
                    return pid
            self.drop_template()
        if header["how"] != "template" or sys.platform != "linux":
            return self.start(header, pipes, [])
        self.template, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.template.settimeout(FORK_SECONDS)
        with theirs:
            return self.start(header, pipes, [theirs.fileno()])

    def start(self, header: Header, pipes: list[int], passed: list[int]) -> int:
        popen = subprocess.Popen(
            [*header["argv"], *map(str, passed)],
            cwd=header["cwd"],
            env={**os.environ, **header["env"]},
            stdin=pipes[0],
            stdout=pipes[1],
            stderr=pipes[2],
            pass_fds=passed,
            start_new_session=True,
        )
        popen.returncode = 0  # the server reaps it, so Popen must not
        return popen.pid

    def drop_template(self) -> None:
        if self.template:
            self.template.close()
        self.template = None


class Spawned:
    def __init__(self, header: Header, spawner: Spawner) -> None:
        stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
        self.pipes = os.fdopen(stdin[1], "wb"), os.fdopen(stdout[0], "rb"), os.fdopen(stderr[0], "rb")
        theirs = [stdin[0], stdout[1], stderr[1]]
        try:
            self.pid = spawner.spawn(header, theirs)
        finally:
            for pipe in theirs:
                os.close(pipe)
        with contextlib.suppress(OSError), open(f"/proc/{self.pid}/oom_score_adj", "w") as score:
            # if the kernel kills one process before the watchdog acts, it picks this one and not the server
            score.write("1000")
        self.leaves_others, self.answers = header["leaves_others"], header["how"] == "fork"
        self.code: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self.stdin: asyncio.Future[asyncio.WriteTransport] = asyncio.get_running_loop().create_future()

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            if not self.leaves_others:
                os.killpg(self.pid, signal.SIGKILL)
            elif not self.code.done():
                os.kill(self.pid, signal.SIGKILL)


class Server:
    def __init__(self, writer: asyncio.StreamWriter, writable: list[str]) -> None:
        self.writer, self.writable = writer, writable
        self.sending, self.resetting, self.spawner = asyncio.Lock(), asyncio.Lock(), Spawner()
        self.processes: dict[int, Spawned] = {}
        proxy = load("proxy.py")["Proxy"](self.send)
        self.relay, self.watchdog = load("http_relay.py")["HttpRelay"](self.send, proxy), load("watchdog.py")
        self.tasks: set[asyncio.Task[None]] = set()
        self.kills_only_largest = False

    async def send(self, header: Header, body: bytes = b"") -> None:
        async with self.sending:
            self.writer.write(frame(header, body))
            await self.writer.drain()

    def background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.ensure_future(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def handle(self, header: Header, body: bytes) -> None:
        op, number = header["op"], header["id"]
        process = self.processes.get(number)
        if op == "write" and process:
            stdin = await process.stdin
            stdin.write(body) if body else stdin.close()
        elif op == "kill" and process:
            process.kill()
        elif op == "discard":
            with contextlib.suppress(OSError):
                wipe(header["folder"])
                os.rmdir(header["folder"])
        elif op == "kill_only_largest":
            self.kills_only_largest = header["on"]
        elif op == "answer":
            self.relay.receive(header, body)
        elif op == "tunnel":
            self.relay.proxy.receive(header, body)
        elif op in ("put", "get", "pack", "unpack", "empty", "spawn", "reset", "limits"):
            reply: tuple[Header, bytes] = {}, b""
            try:
                if op == "put":
                    put_files(header, body)
                elif op == "get":
                    reply = get_files(header)
                elif op == "pack":
                    reply = {}, load("tar_files.py")["pack"](header["paths"], header["exclude"], header["most_bytes"])
                elif op == "unpack":
                    load("tar_files.py")["unpack"](body, header["folder"])
                elif op == "empty":
                    make_empty(header["folder"])
                elif op == "spawn":
                    self.processes[number] = Spawned(header, self.spawner)
                    self.background(self.follow(number))
                elif op == "limits":
                    self.background(self.watch(header["limits"]))
                else:
                    await self.reset(self.writable if header["wipe"] else [])
            except (OSError, ValueError) as error:
                reply = {"error": str(error), "missing": op == "spawn" and self.lacks(header["argv"][0], error)}, b""
            await self.send({"op": "reply", "id": number, **reply[0]}, reply[1])

    def lacks(self, program: str, error: Exception) -> bool:
        """Whether the image lacks the program. One in a writable folder does not count: agent code could remove it."""
        in_image = "/" not in program or (program.startswith("/") and not program.startswith(tuple(self.writable)))
        return in_image and isinstance(error, FileNotFoundError) and error.filename == program

    async def follow(self, number: int) -> None:
        process, loop = self.processes[number], asyncio.get_running_loop()
        stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.pipes[0])
        process.stdin.set_result(stdin)
        pipes = [(process.pipes[1], "out"), (process.pipes[2], "err")]
        if process.answers:  # it may have answered already, and the worker stops reading once it has the answer
            pipes.reverse()
        pumps = [asyncio.ensure_future(self.pump(number, pipe, op)) for pipe, op in pipes]
        code = await process.code
        process.kill()
        await asyncio.wait(pumps, timeout=2)  # a process that left its group may hold the pipes for ever
        for pump in pumps:
            if process.leaves_others:  # a server left running would die if its pipe closed
                self.tasks.add(pump)
                pump.add_done_callback(self.tasks.discard)
            else:
                pump.cancel()
        stdin.close()
        del self.processes[number]
        await self.send({"op": "exit", "id": number, "code": code})

    async def pump(self, number: int, pipe: IO[bytes], op: str) -> None:
        reader = asyncio.StreamReader()
        loop = asyncio.get_running_loop()
        transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
        with contextlib.closing(transport):
            while data := await reader.read(2**16):
                if number in self.processes:
                    await self.send({"op": op, "id": number}, data)

    def reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                for process in self.processes.values():
                    if process.pid == child[0] and not process.code.done():
                        process.code.set_result(os.waitstatus_to_exitcode(child[1]))

    def kill_all(self) -> bool:
        """Kills every process, and returns False once none is left. Only PID 1 of a namespace may signal them all."""
        for process in self.processes.values():
            process.kill()
        if IS_INIT:
            with contextlib.suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)
                return True
        return bool(self.processes)

    async def reset(self, folders: list[str]) -> None:
        """Resets run one at a time.

        Otherwise the watchdog's reset could outlast the worker's and kill the next task.
        """
        async with self.resetting:
            self.kills_only_largest = False
            self.spawner.drop_template()
            while self.kill_all():
                await asyncio.sleep(0.005)
            for folder in folders:
                wipe(folder)
            if IS_INIT and folders:
                wipe("/dev/mqueue")
                self.watchdog["remove_shared_memory"]()

    async def watch(self, limits: Header) -> None:
        watchdog = self.watchdog["Watchdog"](self.writable, limits, IS_INIT)
        while True:
            await asyncio.sleep(watchdog.pause)
            if self.resetting.locked():
                continue  # processes that are being killed must not count against the next task
            # A process that the worker started is never killed silently, since the worker must learn why it ended.
            spared = [process.pid for process in self.processes.values()] if self.kills_only_largest else None
            if limit := watchdog.overrun(spared):
                self.writer.write(frame({"op": "overrun", "id": -1, "limit": limit}))
                await self.reset(self.writable)


async def serve(socket_path: str, writable: list[str]) -> None:
    # the path may go through a link that is removed with the listener
    control = os.path.dirname(os.path.realpath(socket_path))
    for folder in writable:
        wipe(folder)
    while True:
        try:
            reader, writer = await asyncio.open_unix_connection(socket_path)
            break
        except OSError:
            await asyncio.sleep(0.02)
    # PID 1 gets from its own namespace only the signals that it handles. With no handlers, agent code cannot kill the
    # server, which now ends only when its connection closes.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    server = Server(writer, writable)
    asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, server.reap)
    port = await server.relay.listen()
    try:
        system = {"python": sys.executable, "variables": dict(os.environ), "cwd": os.getcwd()}
        await server.send({"op": "hello", "root": writable[0], "control": control, "port": port, **system})
        while True:
            header_size, body_size = LENGTHS.unpack(await reader.readexactly(LENGTHS.size))
            header = json.loads(await reader.readexactly(header_size))
            await server.handle(header, await reader.readexactly(body_size))
    except (EOFError, OSError):
        server.kill_all()
        os._exit(0)


if __name__ == "__main__":
    if sys.platform == "linux":
        # Agent code has the same user id. This keeps it from tracing the server or opening its socket in /proc.
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    asyncio.run(serve(sys.argv[1], sys.argv[2:]))
