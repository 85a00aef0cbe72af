"""The real gateway in this process, and a worker's view of it."""

import asyncio
import contextlib
import json
from dataclasses import dataclass

import pytest

from hyperagents.api.limits import Limits
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket, read
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.protocol import AccountRequest
from hyperagents.gateway.server import serving
from hyperagents.records import call_faults
from hyperagents.records.ledger import Balance
from hyperagents.records.orders import Notices
from hyperagents.sandbox.http import HttpRequest
from support.manifests import OFFLINE, run_document

HELLO = {"messages": [{"role": "user", "content": "hello"}]}
PRICE = {"inputPerMillion": 1000, "outputPerMillion": 2000}


@dataclass
class OpenAccount:
    client: GatewayClient
    terms: AccountRequest
    key: str

    async def chat(self, **fields):
        return await self.post("/v1/chat/completions", HELLO | fields)

    async def post(self, path, body, headers=None, on_piece=None):
        request = HttpRequest("POST", path, headers or {}, json.dumps(body).encode())
        return await self.client.call(self.terms, self.key, request, on_piece)

    async def close(self):
        return await self.client.close_account(self.terms, self.key)


async def open_account(client, account="a", kind="trial", **fields):
    terms = AccountRequest(**{"account": account, "kind": kind, "role": "task", "limits": Limits(usd=1000)} | fields)
    return OpenAccount(client, terms, await client.open_account(terms))


async def balance(client):
    await client.settle()
    return await read(client, layout.LEDGER, Balance)


@contextlib.asynccontextmanager
async def flaky_line(url):
    """A relay to the gateway. Yields its address, and what cuts every connection through it."""
    writers = []

    async def pump(reader, writer):
        with contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)

    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        writers.extend([writer, far_writer])
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    def cut():
        while writers:
            writers.pop().transport.abort()

    server = await asyncio.start_server(connect, "127.0.0.1", 0)
    yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", cut
    cut()
    server.close()


@pytest.fixture
async def gateway(tmp_path, provider, monkeypatch):
    monkeypatch.setattr(call_faults, "LONGEST_PAUSE", 0.01)
    bucket, provider.usage = Bucket(tmp_path), (10, 5)

    async def start(usd=10, spec=None, others=None, secrets=None, **fields):
        task = provider.model("plain", price=PRICE, maxOutputTokens=100) | fields
        models = {"meta": OFFLINE, "task": task} | (others or {})
        run = EvolutionRun.model_validate(run_document(budget={"usd": usd}, models=models, **spec or {}))
        await bucket.put(layout.RUN, run.encode())
        port = await stack.enter_async_context(
            serving(bucket, "token", lambda *_: {"api_key": "sk-secret"}, "127.0.0.1", 0, 1, (secrets or {}).get)
        )
        return await stack.enter_async_context(GatewayClient(f"http://127.0.0.1:{port}", "token", "job-0"))

    async with contextlib.AsyncExitStack() as stack:
        yield start


async def notices_of(account):
    await account.client.settle()
    return list((await read(account.client, layout.NOTICES, Notices) or Notices()).said.values())
