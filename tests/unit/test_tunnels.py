"""The gateway's proxy for package mirrors, and a container's way to it."""

import asyncio
import contextlib
import hashlib
import random

import aiohttp
import pytest

from hyperagents.api.container import is_listed
from hyperagents.api.progress import Blocked
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.server import serving
from hyperagents.runtime.settings import SandboxSettings
from hyperagents.sandbox.host.shared import SandboxHost
from hyperagents.trials.mirrors import Mirrors
from support.manifests import run_document

# Sends 3 MB through CONNECT, as a client of HTTPS would, and prints the digest of what comes back.
THROUGH_CONNECT = """
import hashlib, os, random, socket, sys
line = socket.create_connection(("127.0.0.1", int(os.environ["https_proxy"].rpartition(":")[2])))
line.sendall(f"CONNECT {sys.argv[1]} HTTP/1.1\\r\\n\\r\\n".encode())
replies = line.makefile("rb")
print(replies.readline().split()[1].decode(), flush=True)
replies.readline()
line.sendall(random.Random(0).randbytes(3_000_000))
line.shutdown(socket.SHUT_WR)
print(hashlib.sha256(replies.read()).hexdigest())
"""


@contextlib.asynccontextmanager
async def listening(serve):
    async def closing(reader, writer):
        with contextlib.closing(writer):
            await serve(reader, writer)
            await writer.drain()

    async with await asyncio.start_server(closing, "127.0.0.2", 0) as server:
        yield server.sockets[0].getsockname()[1]


async def echo_at_the_end(reader, writer):
    writer.write(await reader.read())


@contextlib.asynccontextmanager
async def mirrors_for(folder, hosts, tasks_own=None):
    run = EvolutionRun.model_validate(run_document(domain={"allowHosts": hosts}))
    await Bucket(folder).put(layout.RUN, run.encode())
    async with (
        serving(Bucket(folder), "token", lambda *_: {}, "127.0.0.1", 0, 1) as port,
        GatewayClient(f"http://127.0.0.1:{port}", "token", "job-0") as gateway,
    ):
        yield Mirrors(gateway, "parity", run.spec.domains[0].allow_hosts, tasks_own or {})


@pytest.mark.parametrize(
    ("host", "port", "listed"),
    [
        ("Mirror.test", 443, True),
        ("mirror.test", 22, False),
        ("a.b.wide.test", 8080, True),
        ("a.wide.test", 80, False),
        ("wide.test", 8080, False),
        ("notwide.test", 8080, False),
        ("mirror.test.other.test", 80, False),
        ("other.test/.wide.test", 8080, False),
        ("a.wide.test\n", 8080, False),
    ],
)
def test_only_listed_names_and_ports_match(host, port, listed):
    assert is_listed(host, port, ["mirror.test", "*.wide.test:8080"]) == listed


@pytest.mark.usefixtures("sandboxed")
async def test_a_tunnel_carries_bytes_whole_unless_the_task_forbids_the_host(tmp_path):
    async with (
        listening(echo_at_the_end) as port,
        mirrors_for(
            tmp_path, dict.fromkeys(("agent", "verify"), (f"127.0.0.2:{port}",)), {"verify": ["a.test"]}
        ) as mirrors,
        SandboxHost(SandboxSettings(isolation="bubblewrap"), None) as host,
    ):
        sandbox, said = await host.fresh(), []
        for phase in ("agent", "verify"):
            mirrors.open(sandbox, phase)
            said.append(
                (
                    await sandbox.run([*sandbox.python, "-c", THROUGH_CONNECT, f"127.0.0.2:{port}"], "/", 300)
                ).output.split()
            )
    assert said[0] == ["200", hashlib.sha256(random.Random(0).randbytes(3_000_000)).hexdigest()]
    assert said[1][0] == "403"
    recorded = [(each.phase, each.outcome, each.count, each.sent, each.received) for each in mirrors.take()]
    assert recorded == [("agent", "Connected", 1, 3_000_000, 3_000_000), ("verify", "Refused", 1, 0, 0)]


async def test_the_gateway_itself_holds_a_worker_to_the_phases_list(tmp_path):
    async with listening(echo_at_the_end) as port, mirrors_for(tmp_path, {"verify": [f"127.0.0.2:{port}"]}) as mirrors:
        await mirrors.require_up()
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await mirrors.gateway.tunnel("parity", "agent", "127.0.0.2", port)


async def test_the_gateway_goes_through_the_administrators_proxy_and_waits_while_that_refuses(tmp_path, monkeypatch):
    asked, statuses = [], [b"200", b"502"]

    async def proxy(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 %b -\r\n\r\n" % statuses.pop(0))

    async with listening(proxy) as port, mirrors_for(tmp_path, {"agent": ["mirror.test:443"]}) as mirrors:
        monkeypatch.setenv("https_proxy", f"http://me:secret@127.0.0.2:{port}")
        monkeypatch.setenv("no_proxy", "")
        await mirrors.require_up()
        with pytest.raises(Blocked, match=r"cannot reach mirror\.test:443") as raised:
            await mirrors.require_up()
    assert raised.value.problem.reason.is_transient
    assert asked[0].startswith(b"CONNECT mirror.test:443 ")
    assert b"Proxy-Authorization: Basic bWU6c2VjcmV0" in asked[0]
