"""The budget, across a gateway process that is killed with its calls open."""

import asyncio
import shutil
import subprocess
import sys

import pytest

from hyperagents.api.progress import Blocked
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.server import serving
from support.command import until
from support.gateway import open_account
from support.manifests import OFFLINE, run_document

GATEWAY = """
import asyncio, pathlib, sys
from hyperagents.archive.store import Bucket
from hyperagents.gateway.server import serving
async def main():
    async with serving(Bucket(pathlib.Path(sys.argv[1])), "token", lambda *_: {}, "127.0.0.1", 0, 1) as port:
        print(port, flush=True); await asyncio.Event().wait()
asyncio.run(main())
"""


async def twenty_calls(port):
    async with GatewayClient(f"http://127.0.0.1:{port}", "token", "job-0") as client:
        account = await open_account(client, after_search=True)
        return await asyncio.gather(*(account.chat() for _ in range(20)), return_exceptions=True)


@pytest.mark.parametrize(("keeps_ledger", "calls"), [(True, 2), (False, 4)], ids=["ledger", "control"])
async def test_a_dollar_buys_two_calls_of_forty_cents(tmp_path, provider, keeps_ledger, calls):
    task = provider.model("plain", price={"inputPerMillion": 0, "outputPerMillion": 4000}, maxOutputTokens=100)
    run = EvolutionRun.model_validate(run_document(budget={"usd": 1}, models={"meta": OFFLINE, "task": task}))
    await Bucket(tmp_path).put(layout.RUN, run.encode())
    provider.usage, provider.seconds = (1, 100), 60
    with subprocess.Popen([sys.executable, "-c", GATEWAY, tmp_path], stdout=subprocess.PIPE) as gateway:
        try:
            open_calls = asyncio.create_task(twenty_calls(int(gateway.stdout.readline())))
            await asyncio.to_thread(until, lambda: len(provider.requests) == 2, "two open calls")
            await asyncio.sleep(0.5)
        finally:
            gateway.kill()
    open_calls.cancel()
    provider.seconds = 0
    if not keeps_ledger:
        (tmp_path / layout.LEDGER).unlink()
        shutil.rmtree(tmp_path / "ledger")
    async with serving(Bucket(tmp_path), "token", lambda *_: {}, "127.0.0.1", 0, 1) as port:
        replies = await twenty_calls(port)
    assert (len(provider.requests), sum(isinstance(reply, Blocked) for reply in replies)) == (calls, 22 - calls)
