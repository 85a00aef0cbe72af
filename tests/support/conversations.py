"""A shop with tools and a user, and scripted models for both sides of its conversations."""

import json
import sqlite3

from hyperagents.agents.text_agent import TextAgent
from hyperagents.archive.tree import text_files
from hyperagents.domain import Dataset, Domain, Grade, Task, ToolError, User
from hyperagents.trials.contenders import AgentContender
from hyperagents.trials.runner import run_trial
from hyperagents.trials.task import TrialTask
from support.provider import is_probe, replying

SCENARIO = "SECRET: you want order A1 refunded."


class Till:
    """SQLite refuses any thread but the one that made the connection."""

    def __init__(self):
        self._db = sqlite3.connect(":memory:")
        self._db.execute("create table refunds (id text)")

    def refund(self, order: str) -> str:
        """Refunds an order."""
        if not order.startswith("A"):
            raise ToolError("There is no such order.")
        self._db.execute("insert into refunds values (?)", [order])
        return "refunded"

    async def price(self, order: str, currency: str = "EUR") -> dict:
        """What an order cost."""
        return {"order": order, currency: 12}

    def state(self):
        return [order for (order,) in self._db.execute("select id from refunds")]

    def close(self):
        self._db.close()


class Shop(Domain):
    def load(self, data, seed):
        return Dataset({"train": [Task("1", {}, "A1")]})

    def tools(self, task):
        return Till()

    async def grade(self, task, answer, handle):
        return Grade(handle.trajectory.state == [task.hidden])


class Counter(Shop):
    """The shop with a customer."""

    def user(self, task, tools):
        return User(SCENARIO)


def calls(name, arguments, **fields):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    made = {"id": "same", "type": "function", "function": {"name": name, "arguments": text}}
    return replying("tool_calls", message={"role": "assistant", "content": None, "tool_calls": [made]} | fields)


def is_users(request):
    return "<scenario>" in str(request["messages"][0]["content"])


def direct(provider, agent=(), user=()):
    """Each side's replies, by how many turns it has taken. Text is said, and anything else is a provider's fault."""

    def reply_to(request):
        if is_probe(request):
            return None
        script = user if is_users(request) else agent
        step = script[min(sum(message["role"] == "assistant" for message in request["messages"]), len(script) - 1)]
        return replying("stop", step) if isinstance(step, str) else step

    provider.fault_for = reply_to


def prompted(text="Serve the customer."):
    return AgentContender(TextAgent(text_files({"prompt.md": text})), "task", "search")


async def tried(bench, contender=None, **inputs):
    task = TrialTask(Task("1", inputs, "A1"), 0, bench.grading)
    return (await run_trial(contender or prompted(), task, bench.environment())).record
