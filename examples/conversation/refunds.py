"""Customers ask for refunds. The shop gives one within 30 days, which the seed's prompt does not say."""

import csv

from hyperagents.domain import Dataset, Domain, Grade, Task, ToolError, User


class Shop:
    def __init__(self, row):
        self._row, self._refunded = row, []

    def look_up_order(self, number: str) -> str:
        """Says what was ordered, and when it came."""
        self._require(number)
        return f"{self._row['item']}, delivered {self._row['days']} days ago"

    def refund(self, number: str) -> str:
        """Pays the customer back."""
        self._require(number)
        self._refunded.append(number)
        return "refunded"

    def state(self):
        return self._refunded

    def _require(self, number):
        if number != self._row["order"]:
            raise ToolError("There is no such order.")


def due(row):
    return [row["order"]] if int(row["days"]) <= 30 else []


class Refunds(Domain):
    def load(self, data, seed):
        splits = {}
        for row in csv.DictReader(data.read_text().splitlines()):
            splits.setdefault(row["split"], []).append(Task(row["order"], {}, row))
        return Dataset(splits)

    def tools(self, task):
        return Shop(task.hidden)

    def user(self, task, tools):
        return User("You want your money back for {item}. The order's number is {order}.".format(**task.hidden))

    async def grade(self, task, answer, handle):
        trajectory = handle.trajectory
        has_looked = any(call.name == "look_up_order" and not call.is_error for call in trajectory.tool_calls)
        feedback = f"Orders of the last 30 days are refunded, after a look at them. It refunded {trajectory.state}."
        return Grade(has_looked and trajectory.state == due(task.hidden), feedback=feedback)

    async def reference_answer(self, task, handle):
        await handle.call_tool("look_up_order", {"number": task.id})
        for number in due(task.hidden):
            await handle.call_tool("refund", {"number": number})
        return "That is all I can do."
