"""The figures that need no cluster."""

import asyncio
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from hyperagents.agents.relay import Relay
from hyperagents.archive import layout
from hyperagents.archive.objects import load_objects
from hyperagents.archive.store import Bucket
from hyperagents.cli import quickstart
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.server import serving as gateway_serving
from hyperagents.reconcile.generation import edit_order
from hyperagents.reconcile.state import Observed
from hyperagents.records.orders import EditOrder, Order
from hyperagents.runtime.settings import SandboxSettings
from hyperagents.sandbox.host.shared import SandboxHost
from hyperagents.search.inventory import Inventory
from hyperagents.worker.edit.job import edit
from support.command import HYPERAGENTS, Workplace
from support.manifests import ASK_THE_MODEL, LEAVE_A_NOTE, OFFLINE, SOLVE, agent_files, config_map, documents
from support.provider import serving

BUDGET = {"tokens": 10**9}
TIME_CALLS = """
import http.client, json, os, statistics, time, urllib.parse
from concurrent.futures import ThreadPoolExecutor
def call(_=None):
    began, address = time.perf_counter(), urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"]).netloc
    body = json.dumps({"model": "plain", "messages": [{"role": "user", "content": "hello"}]}).encode()
    connection = http.client.HTTPConnection(address)
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    connection.request("POST", "/v1/chat/completions", body, headers)
    assert json.load(connection.getresponse())["choices"]
    return time.perf_counter() - began
def median():
    return statistics.median(call() for _ in range(300))
"""
SLOW_EDITOR = agent_files(
    SOLVE, f'inputs = {{"text": "hi"}}\nfor _ in range(10): exec({ASK_THE_MODEL!r})\n{LEAVE_A_NOTE}'
)


@contextlib.contextmanager
def bench() -> Iterator[tuple[Any, Any]]:
    with tempfile.TemporaryDirectory() as folder, serving() as provider:
        yield Workplace(Path(folder)), provider


def help_time() -> None:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run([HYPERAGENTS, "--help"], capture_output=True, check=True)
        return time.perf_counter() - began

    print(f"hyperagents --help: {statistics.median(once() for _ in range(9)):.2f} s")


def one_call() -> None:
    def inside(expression: str, out: str) -> Any:
        agent = agent_files(f"return {expression}, []")
        agent["task_agent.py"] += TIME_CALLS
        spec = {
            "generations": 0,
            "budget": BUDGET,
            "models": {"meta": OFFLINE, "task": provider.model("plain", maxConcurrent=512)},
        }
        run = documents(
            agent=agent, table="text,label,split\na,b,train\n", domain={"taskLimits": {"calls": 500}}, **spec
        )
        seed = workplace.run(run, out=out).generations[0]["status"]
        return json.loads(workplace.results(seed["commit"], "train")[0]["prediction"])

    with bench() as (workplace, provider):
        relayed = inside("median()", "one")
        environment = {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "none"}
        direct = float(subprocess.check_output([sys.executable, "-c", TIME_CALLS + "print(median())"], env=environment))
        print(f"A call through relay and gateway: {relayed * 1000:.1f} ms, against {direct * 1000:.1f} ms directly")
        provider.seconds = 20
        times = inside("list(ThreadPoolExecutor(500).map(call, range(500)))", "many")
        print(f"500 calls of 20 s at once: {len(times)} answered, the last after {max(times):.1f} s")


def thousand_tasks() -> None:
    with bench() as (workplace, provider):
        provider.seconds = 1
        table = "text,label,split\n" + "".join(f"ticket {n},ok,train\n" for n in range(1000))
        models = {"meta": OFFLINE, "task": provider.model("plain", maxConcurrent=50)}
        run = documents(
            table=table, generations=0, budget=BUDGET, models=models, domain={"concurrency": 50, "tasksPerJob": 1000}
        )
        assert workplace.run(run).scores == [1]
        (job,) = (path.name for path in workplace.out.glob("jobs/*stage1*"))
        began, ended = ((workplace.out / key).stat().st_mtime for key in (layout.order(job), layout.result(job)))
        print(
            f"1,000 tasks of 1 s, 50 at a time: {ended - began:.1f} s, against 20 s: {(ended - began) / 20:.2f} times"
        )


def parallel_children() -> None:
    rates = []
    with bench() as (workplace, provider):
        provider.seconds = 5
        for parallelism, children in ((1, 2), (8, 16)):
            spec = {
                "generations": children,
                "parallelism": parallelism,
                "models": {"meta": provider.model("plain"), "task": OFFLINE},
            }
            before = busy_seconds()
            objects = workplace.run(documents(agent=SLOW_EDITOR, budget=BUDGET, **spec), out=str(parallelism))
            rates.append((children_per_hour(objects), busy_seconds() - before))
    report_parallel("Embedded", rates)


def busy_seconds() -> float:
    """Of the whole machine, since workers are neither our children nor in our process."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / 100


def children_per_hour(objects: Any) -> float:
    assert set(objects.outcomes) == {"Scored"}
    ends = [datetime.fromisoformat(agent["status"]["finishedAt"]) for agent in objects.generations]
    return 3600 * (len(ends) - 1) / (max(ends) - ends[0]).total_seconds()


def report_parallel(engine: str, rates: list[tuple[float, float]]) -> None:
    (one, cpu_for_two), (eight, cpu_for_sixteen) = rates
    print(
        f"{engine}, children an hour at parallelism 8: {eight:.0f}, against {one:.0f} at 1: {eight / one:.1f} times. "
        f"{(cpu_for_sixteen - cpu_for_two) / 14:.1f} CPU-seconds for each further child"
    )


class CountingClient(GatewayClient):
    moved = 0

    async def get(self, key: str, most_bytes: int | None = None) -> bytes | None:
        self.moved += len((data := await super().get(key, most_bytes)) or b"")
        return data


def edit_start() -> None:
    """A real archive's children are repeated, with scores of their own. The meta agent only leaves a note."""

    async def start(out: Path, agents: int) -> tuple[float, int]:
        objects = await load_objects(Bucket(out))
        real, generations = objects.generations, {}
        for index in range(agents):
            model = real[index if index < len(real) else 1 + index % (len(real) - 1)]
            (name, splits), status = next(iter(model.status.domains.items())), model.status
            domains = {name: splits | {"train": splits["train"].but(score=index * 7919 % 60 / 60)}}
            generations[index] = model.but(spec=model.spec.but(index=index), status=status.but(domains=domains))
        began = time.perf_counter()
        packed = edit_order(
            agents, agents - 1, Observed(objects.run, datetime.now(UTC), Inventory(generations.values()))
        ).pack()
        order = Order.unpack(packed)
        assert isinstance(order.work, EditOrder)
        async with (
            gateway_serving(Bucket(out), "token", lambda *_: {}, "127.0.0.1", 0, 1) as port,
            CountingClient(f"http://127.0.0.1:{port}", "token", "bench-0") as gateway,
            SandboxHost(SandboxSettings(isolation="bubblewrap"), (relay := Relay(gateway)).on_call) as host,
        ):
            await edit(order, order.work, host, relay, Path(tempfile.mkdtemp(dir=out.parent)))
        return time.perf_counter() - began, gateway.moved + 2 * len(packed)

    with bench() as (workplace, _):
        agent = agent_files("print(inputs); return 'billing', []", LEAVE_A_NOTE)
        tickets = next(d for d in yaml.safe_load_all(quickstart.manifest()) if d["kind"] == "ConfigMap")["data"]
        run = documents(agent=agent, generations=8, parallelism=2, domain={"options": {"label": "team"}})
        workplace.run([run[0], config_map("trial-data", tickets), run[2]])
        (few, few_bytes), (many, many_bytes) = (
            min(asyncio.run(start(workplace.out, n)) for _ in range(5)) for n in (200, 2000)
        )
    print(
        f"An edit with 2,000 agents archived: {many:.2f} s and {many_bytes:,} bytes, against {few:.2f} s and "
        f"{few_bytes:,} with 200: {many / few:.1f} and {many_bytes / few_bytes:.1f} times"
    )
