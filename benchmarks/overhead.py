"""What the machinery itself costs, beside other tools: CPU for a task and for a call, and memory for rows."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median
from typing import Any

from cpu_clock import cpu_clock
from peer_tasks import PROMPT

from embedded import BUDGET, bench
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket
from hyperagents.gateway.providers import pricing
from hyperagents.gateway.server import serving
from support.cached_world import grown
from support.manifests import OFFLINE, ROOT, documents, run_document

READINGS, FEW, MANY = 3, 100, 1100
CALLS, CALLS_AT_ONCE, PASSES, CHILDREN = 500, 10, 100, 9
UNLISTED, LISTED = "plain", "gpt-4o-mini"
Tool = Callable[[Any, Any, int], None]
"""Scores so many tasks, given a workplace and a provider."""
# hack/bench.mk installs it.
INSPECTS_PYTHON = ROOT / ".tools/inspect/bin/python"
CALLER = f"""
import asyncio, sys
from hyperagents.gateway.protocol import AccountRequest
from hyperagents.gateway.client import GatewayClient
from hyperagents.agents.relay import chat_request
async def lane(gateway, name):
    terms = AccountRequest(account=name, kind="trial", role="task", limits={{"calls": {CALLS}}})
    key = await gateway.open_account(terms)
    for n in range({CALLS // CALLS_AT_ONCE}):
        request = chat_request(key, [{{"role": "user", "content": f"ticket {{n}}"}}])
        assert (await gateway.call(terms, key, request)).status == 200
async def main():
    async with GatewayClient(sys.argv[1], "token", "bench-" + sys.argv[2]) as gateway:
        await asyncio.gather(*(lane(gateway, f"a{{sys.argv[2]}}-{{n}}") for n in range({CALLS_AT_ONCE})))
asyncio.run(main())
"""


def on_tickets(rows: int, model: object, agent: dict[str, str] | None = None) -> Any:
    table = "text,label,split\n" + "".join(f"ticket {n},ok,train\n" for n in range(rows))
    models = {"meta": OFFLINE, "task": model}
    search = {"metaAgent": {"method": "Reflection"}} if agent else {}  # as `evolve` has it for a prompt
    return documents(agent=agent, table=table, generations=0, budget=BUDGET, models=models, search=search)


def peers_variables(provider: Any) -> dict[str, str]:
    local = {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "none", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return os.environ | local


def text_task_cpu() -> None:
    _text_beside_gepa("with a server of one's own", UNLISTED)


def litellm_task_cpu() -> None:
    """Calls to a model that litellm lists go through its client. GEPA gets the same name, which changes its cost."""
    _text_beside_gepa("through litellm", LISTED)


def _text_beside_gepa(route: str, model: str) -> None:
    text, gepa = _task_cpu({"text agent": _ours(model, {"prompt.md": PROMPT}), "GEPA": _peer("gepa", model)})
    print(f"CPU for a further task of a text agent, {route}: {text / gepa:.2f} of GEPA's")


def sandboxed_task_cpu() -> None:
    _task_cpu({"sandboxed agent": _ours(UNLISTED), "Inspect AI": _peer("inspect", UNLISTED, INSPECTS_PYTHON)})


def _ours(model: str, agent: dict[str, str] | None = None) -> Tool:
    def score(workplace: Any, provider: Any, tasks: int) -> None:
        workplace.write(on_tickets(tasks, provider.model(model), agent))
        workplace.out = Path(tempfile.mkdtemp(dir=workplace.folder))
        workplace.command("run", "run.yaml", "--out", workplace.out)
        assert workplace.get().scores == [1]

    return score


def _peer(name: str, model: str, python: object = sys.executable) -> Tool:
    def score(workplace: Any, provider: Any, tasks: int) -> None:
        command = [str(python), str(Path(__file__).with_name("peer_tasks.py")), name, model, str(tasks)]
        variables = peers_variables(provider)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=workplace.folder, env=variables)

    return score


def _task_cpu(tools: dict[str, Tool]) -> list[float]:
    """Of all of a tool's processes, and of the scripted provider. The tools take turns."""
    with cpu_clock() as seconds, bench() as (workplace, provider):

        def cpu(tool: Tool, tasks: int) -> float:
            before = seconds()
            tool(workplace, provider, tasks)
            return seconds() - before

        for tool in tools.values():
            cpu(tool, 2)  # compiles what it imports
        readings = [[cpu(tool, MANY) - cpu(tool, FEW) for tool in tools.values()] for _ in range(READINGS)]
    figures = [sorted(1000 * each / (MANY - FEW) for each in own) for own in zip(*readings, strict=True)]
    for name, each in zip(tools, figures, strict=True):
        print(f"CPU for a further task, {name}: {median(each):.1f} ms ({each[0]:.1f} to {each[-1]:.1f})")
    return list(map(median, figures))


def gateway_cpu() -> None:
    """All that the gateway's process does for a call, with its two writes. The provider and the caller are others."""

    async def measure(folder: Path, url: str) -> tuple[float, float]:
        model, bucket = {"name": "openai/plain", "apiBase": url}, Bucket(folder)
        run = run_document(budget=BUDGET, models={"meta": OFFLINE, "task": model})
        await bucket.put(layout.RUN, EvolutionRun.model_validate(run).encode())

        async def through_gateway(reading: int) -> None:
            caller = await asyncio.create_subprocess_exec(sys.executable, "-c", CALLER, address, str(reading))
            assert not await caller.wait()

        async def lane() -> None:
            for n in range(CALLS // CALLS_AT_ONCE):
                messages = [{"role": "user", "content": f"ticket {n}"}]
                await pricing.load_litellm().acompletion(model["name"], messages, api_base=url, api_key="none")

        async def bare(_: int) -> None:
            await asyncio.gather(*(lane() for _ in range(CALLS_AT_ONCE)))

        async with serving(bucket, "token", lambda *_: {}, "127.0.0.1", 0, 1) as port:
            address = f"http://127.0.0.1:{port}"
            return await _own_cpu(through_gateway), await _own_cpu(bare)

    with bench() as (workplace, _):
        script = (
            "from support.provider import *\nserver = Provider()\nprint(server.url, flush=True)\nserver.serve_forever()"
        )
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as provider:
            try:
                assert provider.stdout
                ours, bare = asyncio.run(measure(workplace.folder, provider.stdout.readline().strip()))
            finally:
                provider.kill()
    print(f"The gateway's CPU for a call: {ours:.2f} ms, against {bare:.2f} for litellm.acompletion: {ours / bare:.2f}")


async def _own_cpu(calls: Callable[[int], Awaitable[None]]) -> float:
    readings = []
    for reading in range(1 + READINGS):
        before = time.process_time()
        await calls(reading)
        readings.append(1000 * (time.process_time() - before) / CALLS)
    return median(readings[1:])  # the first also imports


def memory() -> None:
    """The peak of all the run's processes together, with each shared page counted once."""
    peaks = []
    with bench() as (workplace, provider):
        for rows in (1_000, 10_000):
            workplace.write(on_tickets(rows, provider.model("plain")))
            peaks.append(0)
            with workplace.start("run", "run.yaml", "--out", f"out-{rows}") as engine:
                while engine.poll() is None:
                    peaks[-1] = max(peaks[-1], _kilobytes(engine.pid))
                    time.sleep(0.5)
                assert engine.returncode == 0, engine.stdout.read()
    few, many = (peak / 1024 for peak in peaks)
    print(f"Memory of a run on 10,000 rows: {many:.0f} MiB, against {few:.0f} on 1,000: {many / few:.2f} times")


def _kilobytes(pid: int) -> int:
    try:
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0])
        children = [
            int(each)
            for task in Path(f"/proc/{pid}/task").iterdir()
            for each in (task / "children").read_text().split()
        ]
    except (OSError, IndexError):  # it has ended
        return 0
    return own + sum(map(_kilobytes, children))


def pass_cpu() -> None:
    """The operator's cache, `observe`, driver and reconcilers, on a search that is under way. Nothing is sent."""

    async def waiting_pass(world: Any) -> float:
        before = time.process_time()
        for _ in range(PASSES):
            await world.one_pass()
        return 1000 * (time.process_time() - before) / PASSES

    worlds = [grown(agents) for agents in (500, 5000)]
    # The sizes take turns, so that a busy machine slows both alike.
    waiting = [[asyncio.run(waiting_pass(world)) for world in worlds] for _ in range(READINGS)]
    _compare_sizes("a pass while a Job runs", waiting)
    children = [[asyncio.run(_passes_of_a_child(world)) for world in worlds] for _ in range(CHILDREN)]
    _compare_sizes("a child's median pass", [list(map(median, sizes)) for sizes in children])
    _compare_sizes("all of a child's passes", [list(map(sum, sizes)) for sizes in children])


async def _passes_of_a_child(world: Any) -> list[float]:
    """Each Job ends as soon as the run waits for it. This includes choosing a parent and ordering an edit."""
    finished, passes, is_waiting = world.status.finished, [], True
    while world.status.finished == finished or not is_waiting:
        if is_waiting:
            world.end(world.running[0])
        writes, before = world.writes, time.process_time()
        await world.one_pass()
        passes.append(1000 * (time.process_time() - before))
        is_waiting = world.writes == writes
    return passes


def _compare_sizes(what: str, readings: list[list[float]]) -> None:
    few, many = map(median, zip(*readings, strict=True))
    print(
        f"CPU for {what}, in a run of 5,000 agents: {many:.2f} ms, against {few:.2f} with 500: {many / few:.1f} times"
    )
