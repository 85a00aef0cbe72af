"""The worker's end of the sandbox protocol. All that comes back is untrusted, and capped in size."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from hyperagents.archive import tree
from hyperagents.archive.tree import BadTree, File, Tree
from hyperagents.runtime.clock import time_limit
from hyperagents.sandbox.guest.server import LENGTHS, Header, frame
from hyperagents.sandbox.host.tunnels import Tunnels
from hyperagents.sandbox.http import CallHandler, HttpReply, HttpRequest

MOST_HEADER_BYTES = 16 * 2**20
MOST_LINE_BYTES = 4 * 2**20
MOST_OUTPUT_BYTES = 64 * 2**20
MOST_PACKED_BYTES = 32 * 2**20
KEPT_LOG_BYTES = 64 * 2**10
REPLY_SECONDS = 300
DIED = "it died, most likely for lack of memory"


class SandboxDied(Exception):
    """Every process and file in the sandbox is gone, because it exceeded a limit or its server died."""


class SandboxError(Exception):
    """One operation failed, for example because the disk is full. The sandbox still works."""


class ProgramMissing(SandboxError):
    def __init__(self, program: str) -> None:
        super().__init__(f"there is no program {program!r}")
        self.program = program


@dataclass(frozen=True)
class Completed:
    code: int | None
    """None if it ran out of time."""
    output: str
    """The end of what it printed."""


class Process:
    def __init__(self, send: Callable[[str, bytes], None], *, merge_output: bool) -> None:
        self._send, self._merge_output = send, merge_output
        self._lines, self._log = bytearray(), bytearray()
        self._received = 0
        self._changed = asyncio.Event()
        self._death: SandboxDied | None = None
        self.code: int | None = None
        self.overflowed = False
        self.output = bytearray()
        """With `merge_output`, a separate copy of standard output, up to one byte more than MOST_LINE_BYTES."""

    @property
    def log(self) -> str:
        return self._log.decode(errors="replace")

    def write(self, data: bytes) -> None:
        """Empty data closes its input."""
        self._send("write", data)

    async def read_line(self) -> bytes | None:
        """None once the process has ended."""
        await self._until(lambda: b"\n" in self._lines or self.code is not None)
        line, newline, self._lines = self._lines.partition(b"\n")
        return bytes(line) if newline else None

    async def wait(self) -> None:
        await self._until(lambda: self.code is not None)

    def lose(self, death: SandboxDied) -> None:
        self._death = death
        self._changed.set()

    def receive(self, header: Header, data: bytes) -> None:
        self._changed.set()
        if self._death:
            return
        if header["op"] == "exit":
            self.code = int(header["code"])
        elif not self.overflowed:
            self._received += len(data)
            (self._lines if header["op"] == "out" and not self._merge_output else self._log).extend(data)
            del self._log[:-KEPT_LOG_BYTES]
            if header["op"] == "out" and self._merge_output:
                self.output += data[: MOST_LINE_BYTES + 1 - len(self.output)]
            if self._received > MOST_OUTPUT_BYTES or len(self._lines) > MOST_LINE_BYTES:
                self.overflowed, self._lines = True, bytearray()
                self._send("kill", b"")

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._death:
                raise self._death
            self._changed.clear()
            await self._changed.wait()


class Sandbox:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, hello: Header, on_call: CallHandler):
        self._reader, self._writer, self._on_call = reader, writer, on_call
        self.root, self.control = str(hello["root"]), str(hello["control"])
        self.gateway_url = f"http://127.0.0.1:{int(hello['port'])}"
        self.python, self.variables = [str(hello["python"])], dict[str, str](hello["variables"])
        self.first_folder = str(hello["cwd"])
        self.workdir: str | None = None
        self.added_variables = {"PYTHONDONTWRITEBYTECODE": "1"}
        self.tunnels = Tunnels(self._send)
        self.mounts: dict[str, str] = {}
        self._ids, self._overrun = itertools.count(), ""
        self._replies: dict[int, asyncio.Future[tuple[Header, bytes]]] = {}
        self._processes: dict[int, Process] = {}
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._listening = asyncio.create_task(self._listen())

    @property
    def alive(self) -> bool:
        return not self._listening.done()

    async def put(self, folder: str, files: Mapping[str, File]) -> None:
        listing = [[path, len(file.content), file.executable, file.is_link] for path, file in files.items()]
        await self._ask({"op": "put", "folder": folder, "files": listing}, b"".join(f.content for f in files.values()))

    async def get(self, folder: str, only: Sequence[str] | None = None, most_bytes: int = tree.MOST_BYTES) -> Tree:
        """The files under a folder, or those of `only` that exist, which may not be links. Raises BadTree."""
        request = {"op": "get", "folder": folder, "only": only}
        limits = {"most_files": tree.MOST_FILES, "most_bytes": most_bytes}
        skipped = {"skip_names": tree.LEFT_OUT_NAMES, "skip_suffixes": tree.LEFT_OUT_SUFFIXES}
        files, offset = {}, 0
        try:
            header, body = await self._ask(request | limits | skipped)
            for path, size, executable, is_link in header["files"][: tree.MOST_FILES]:
                files[str(path)] = File(body[offset : offset + size], bool(executable) and not is_link, bool(is_link))
                offset += max(0, size)
        except (SandboxError, KeyError, TypeError, ValueError) as error:
            raise BadTree(str(error)) from None
        if only is not None and (links := tree.links_of(files)):
            raise BadTree(f"{min(links)[:200]!r} is a link, not a file")
        tree.check_tree(files)
        return {path: file for path, file in files.items() if only is None or path in only}

    async def pack(self, paths: Sequence[str], exclude: Sequence[str]) -> bytes:
        request = {"op": "pack", "paths": list(paths), "exclude": list(exclude), "most_bytes": MOST_PACKED_BYTES}
        return (await self._ask(request))[1]

    async def unpack(self, packed: bytes, folder: str) -> None:
        await self._ask({"op": "unpack", "folder": folder}, packed)

    async def empty(self, folder: str) -> None:
        await self._ask({"op": "empty", "folder": folder})

    def discard(self, folder: str) -> None:
        self._send({"op": "discard", "id": next(self._ids), "folder": folder})

    @contextlib.asynccontextmanager
    async def process(
        self,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str] | None = None,
        *,
        merge_output: bool = False,
        fork: bool = False,
    ) -> AsyncIterator[Process]:
        """Starts a process, and kills its group on exit. With `fork`, it is forked from the template if possible."""
        number = next(self._ids)
        try:
            yield await self._spawn(number, argv, cwd, env, merge_output, "fork" if fork else "plain")
        finally:
            self._send({"op": "kill", "id": number})
            del self._processes[number]

    async def start_template(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
        """Starts the process to fork from, which lives until the next reset. If it fails, nothing is forked."""
        number = next(self._ids)
        try:
            process = await self._spawn(number, argv, cwd, env, False, "template")
            async with time_limit(REPLY_SECONDS):
                await process.read_line()
        except TimeoutError:
            self._send({"op": "kill", "id": number})
        finally:
            del self._processes[number]

    async def _spawn(
        self, number: int, argv: Sequence[str], cwd: str, env: Mapping[str, str] | None, merge_output: bool, how: str
    ) -> Process:
        process = Process(lambda op, data: self._send({"op": op, "id": number}, data), merge_output=merge_output)
        self._processes[number] = process
        request = {"argv": list(argv), "cwd": cwd, "env": {**self.added_variables, **(env or {})}, "how": how}
        # In a task's container a command may start a server for the next one, as under `docker exec`.
        await self._ask({"op": "spawn", "id": number, "leaves_others": self.workdir is not None} | request)
        return process

    async def run(
        self, argv: Sequence[str], cwd: str, seconds: float, env: Mapping[str, str] | None = None
    ) -> Completed:
        async with self.process(argv, cwd, env, merge_output=True) as process:
            process.write(b"")
            with contextlib.suppress(TimeoutError):
                async with time_limit(seconds):
                    await process.wait()
            return Completed(process.code, process.log)

    async def kill_processes(self) -> None:
        await self._ask({"op": "reset", "wipe": False})

    async def reset(self) -> None:
        """Ends every process and empties every writable folder."""
        await self._ask({"op": "reset", "wipe": True})
        self._overrun = ""

    async def hold_to(self, limits: Header) -> None:
        """Sets the limits. If one is exceeded, the server resets, and every request fails until `reset` is called."""
        await self._ask({"op": "limits", "limits": limits})

    def kill_only_largest(self, on: bool = True) -> None:
        self._send({"op": "kill_only_largest", "id": next(self._ids), "on": on})

    async def close(self) -> bool:
        """Closes the connection. Returns True if the server has hung up, which it does by exiting."""
        with contextlib.suppress(OSError):
            self._writer.write_eof()
        await asyncio.wait([self._listening], timeout=10)
        hung_up = self._reader.at_eof() or self._reader.exception() is not None
        self._listening.cancel()
        self._writer.close()
        return hung_up

    def _send(self, header: Header, body: bytes = b"") -> None:
        if self.alive:
            with contextlib.suppress(RuntimeError):  # after write_eof
                self._writer.write(frame(header, body))

    async def _ask(self, header: Header, body: bytes = b"") -> tuple[Header, bytes]:
        if not self.alive:
            raise SandboxDied(DIED)
        header = {"id": next(self._ids), **header}
        reply = self._replies[header["id"]] = asyncio.get_running_loop().create_future()
        self._send(header, body)
        try:
            async with time_limit(REPLY_SECONDS):
                answer, content = await reply
        except TimeoutError:
            await self.close()
            raise SandboxDied("it stopped answering") from None
        finally:
            del self._replies[header["id"]]
        if self._overrun and not header.get("wipe"):
            raise SandboxDied(self._overrun)
        if answer.get("missing") and header["op"] == "spawn":
            raise ProgramMissing(header["argv"][0])
        if "error" in answer:
            raise SandboxError(str(answer["error"]))
        return answer, content

    async def _listen(self) -> None:
        try:
            while True:
                header, body = await read_frame(self._reader)
                number = header["id"]
                if header["op"] == "call":
                    headers = {str(name): str(value) for name, value in dict(header["headers"]).items()}
                    request = HttpRequest(str(header["method"]), str(header["path"]), headers, body)
                    self._calls[number] = call = asyncio.create_task(self._answer(number, request))
                    call.add_done_callback(partial(self._calls.pop, number))
                elif header["op"] == "hangup":
                    if abandoned := self._calls.get(number):
                        abandoned.cancel()
                elif header["op"] == "tunnel":
                    self.tunnels.receive(header, body)
                elif header["op"] == "reply":
                    if (reply := self._replies.get(number)) and not reply.done():
                        reply.set_result((header, body))
                elif header["op"] == "overrun":
                    self._overrun = f"it exceeded its limit of {header['limit']:.40}"
                    for running in self._processes.values():
                        running.lose(SandboxDied(self._overrun))
                elif process := self._processes.get(number):
                    process.receive(header, body)
        except (EOFError, OSError, ValueError, KeyError, TypeError, RecursionError):
            pass
        finally:
            self.tunnels.shut()
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_exception(SandboxDied(DIED))
            for process in self._processes.values():
                process.lose(SandboxDied(DIED))

    async def _answer(self, number: int, request: HttpRequest) -> None:
        def send(piece: HttpReply, more: bool = True) -> None:
            head = {"status": piece.status, "headers": piece.headers, "more": more}
            self._send({"op": "answer", "id": number} | head, piece.body)

        last = None
        try:
            last = await self._on_call(request, send)
        finally:
            send(last, more=False) if last else self._send({"op": "answer", "id": number, "broken": True})


async def read_frame(reader: asyncio.StreamReader) -> tuple[Header, bytes]:
    header_size, body_size = LENGTHS.unpack(await reader.readexactly(LENGTHS.size))
    if header_size > MOST_HEADER_BYTES or body_size > tree.MOST_BYTES:
        raise ValueError("the sandbox sent an oversize frame")
    return json.loads(await reader.readexactly(header_size)), await reader.readexactly(body_size)
