"""The CPU of worker and gateway for a further turn of a conversation, beside that for a plain model call."""

import asyncio
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from hyperagents.api.rounds import Series
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket
from hyperagents.domain import Task
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.server import serving
from hyperagents.trials.series import SeriesRun
from support.conversations import Shop, prompted
from support.manifests import BUDGET, OFFLINE, run_document
from support.trials import bench_for

READINGS, TRIALS, FEW, MANY = 3, 20, 1, 21
# Asked for a number, it makes that many tool calls.
PROVIDER = """
from support.conversations import calls
from support.provider import Provider
def reply_to(request):
    if "tools" in request and len(request["messages"]) // 2 <= int(request["messages"][1]["content"]):
        return calls("refund", {"order": "A1"})
server = Provider()
server.fault_for = reply_to
print(server.url, flush=True)
server.serve_forever()
"""


async def ask_plainly(n: int, sandbox: object, ask: Any) -> str:
    for number in range(n):
        await ask(f"ticket {number}")
    return "even"


async def measure(bucket: Bucket, url: str) -> list[list[float]]:
    models = {"meta": OFFLINE, "task": {"name": "openai/plain", "apiBase": url}}
    await bucket.put(layout.RUN, EvolutionRun.model_validate(run_document(budget=BUDGET, models=models)).encode())
    commits = map(str, itertools.count())

    async def cpu(bench: Any, contender: Any, calls: int, hidden: str) -> float:
        tasks = {number: Task(str(number), {"n": calls}, hidden) for number in range(TRIALS)}
        series = Series(next(commits), "search", "parity", "train")
        run, before = SeriesRun(series, tasks, bench.grading, bench.environment(), "seed"), time.process_time()
        await run.score(contender)
        used = time.process_time() - before
        assert all(trial.usage and not trial.fault for trial in run.graded.values())
        return used

    async def further(bench: Any, contender: Any, hidden: str) -> float:
        extra = await cpu(bench, contender, MANY, hidden) - await cpu(bench, contender, FEW, hidden)
        return 1000 * extra / TRIALS / (MANY - FEW)

    async with (
        serving(bucket, "token", lambda *_: {}, "127.0.0.1", 0, 1) as port,
        GatewayClient(f"http://127.0.0.1:{port}", "token", "bench-0") as gateway,
    ):
        shop, plain = await bench_for(gateway, Shop), await bench_for(gateway)
        sides = [(shop, prompted(), "A1"), (plain, plain.contender(ask_plainly), "even")]
        for bench, contender, hidden in sides:
            await cpu(bench, contender, FEW, hidden)  # which also imports
        return [[await further(*side) for side in sides] for _ in range(READINGS)]


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([sys.executable, "-c", PROVIDER], stdout=subprocess.PIPE, text=True) as provider,
    ):
        try:
            assert provider.stdout
            readings = asyncio.run(measure(Bucket(Path(folder)), provider.stdout.readline().strip()))
        finally:
            provider.kill()
    turn, call = map(median, zip(*readings, strict=True))
    print(f"CPU for a further turn with a tool call: {turn:.2f} ms, against {call:.2f} for a call: {turn / call:.2f}")
