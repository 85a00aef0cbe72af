"""Trials with the real gateway and archive in this process, and with no Job and no sandbox process."""

import contextlib
import json
from dataclasses import dataclass, field

from hyperagents.agents.relay import Relay, chat_request
from hyperagents.api.limits import Limits
from hyperagents.api.rounds import Series
from hyperagents.api.run import EvolutionRun, PreparedDomain
from hyperagents.api.spec import Stage
from hyperagents.archive import layout
from hyperagents.archive.store import read
from hyperagents.archive.trials import load_trials
from hyperagents.domain import AgentFailure, Domain, Grade, Options, Task
from hyperagents.sandbox.host.absent import AbsentSandbox
from hyperagents.trials.contenders import AgentContender
from hyperagents.trials.grading import Grading
from hyperagents.trials.series import SeriesRun
from hyperagents.trials.shared_sandbox import SharedSandbox


class Parity(Domain):
    def load(self, data, seed):
        raise NotImplementedError

    async def grade(self, task, answer, handle):
        return Grade(answer.strip() == task.hidden)


def parity_task(n):
    return Task(str(n), {"n": n}, ("even", "odd")[n % 2])


async def solve(n, sandbox, ask):
    await ask(f"number {n}")
    return ("even", "odd")[n % 2]


class NotedSandbox(AbsentSandbox):
    def __init__(self):
        super().__init__()
        self.notes = []


class Sandboxes:
    """Each fresh one starts with no notes, so a test can tell what shared a sandbox."""

    def __init__(self):
        self.all = []

    async def fresh(self):
        self.all.append(NotedSandbox())
        return self.all[-1]


@dataclass
class FunctionAgent:
    """`function(n, sandbox, ask)` gives its answer. `ask` calls its model through the relay."""

    function: object
    relay: Relay

    async def install(self, environment, *, runs=1):
        pass

    @contextlib.asynccontextmanager
    async def running(self, environment, session):
        agent = self

        async def ask(prompt):
            reply = await self.relay.on_call(chat_request(session.key, [{"role": "user", "content": prompt}]), None)
            if not reply or reply.status != 200:
                raise AgentFailure("its call failed")
            return json.loads(reply.body)["choices"][0]["message"]["content"]

        class Running:
            async def call(self, arguments, workplace=None):
                return await agent.function(arguments["n"], environment, ask)

        yield Running()


@dataclass
class Bench:
    grading: Grading
    sandboxes: Sandboxes = field(default_factory=Sandboxes)

    def environment(self):
        return SharedSandbox(self.sandboxes, self.grading.prepared.concurrency)

    def contender(self, function=solve, *, is_seed=False):
        return AgentContender(FunctionAgent(function, self.grading.relay), "task", "search", is_seed)

    async def score(self, function=solve, tasks=4, commit="child"):
        """The scores of one agent's train trials. The commit `seed` is the seed."""
        given = {n: parity_task(n) for n in range(tasks)}
        run = SeriesRun(_series(commit), given, self.grading, self.environment(), "seed")
        await run.score(self.contender(function, is_seed=commit == "seed"))
        return [run.graded[n].score for n in given]

    async def stored(self, commit="child"):
        return await load_trials(self.grading.relay.gateway, _series(commit))


def _series(commit):
    return Series(commit, "search", "parity", "train")


async def bench_for(client, domain_type=Parity, concurrency=4):
    spec = (await read(client, layout.RUN, EvolutionRun)).spec
    prepared = PreparedDomain(
        name="parity",
        digest="d",
        sizes={"train": 4},
        weight=1,
        stages=[Stage()],
        concurrency=concurrency,
        task_timeout_seconds=60,
        task_limits=Limits(usd=1000),
        sandbox_image="sandbox-default",
        worker_image="worker",
    )
    return Bench(Grading(domain_type(Options()), prepared, spec, Relay(client), None, after_search=False))
