"""Tools' schemas come from type hints, and tools or a user that cannot work are refused before the run."""

import datetime
import socket
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from hyperagents.domain import BadInput, Task, Tool, ToolError, User
from hyperagents.domain.traits import asks_once, takes_one_answer, takes_prompt
from hyperagents.inputs.conversations import check_conversation
from hyperagents.trials.conversation.schemas import checked_arguments, toolbox_of
from support.conversations import Counter, Shop


class Address(BaseModel):
    city: str


class Post:
    state = {"sent": 0}

    def send(
        self, to: Address, on: datetime.date, schema: Annotated[Literal["a", "b"], Field(description="How.")] = "a"
    ):
        """Sends a parcel."""
        return to, on, schema

    @staticmethod
    def hours() -> str:
        return "9 to 5"

    @property
    def no_tool(self):
        raise AssertionError

    def _private(self):
        pass


def test_a_method_is_described_by_its_hints_and_gets_values_of_those_types():
    toolbox = toolbox_of(Post())
    hours, send = toolbox.tools
    assert (hours.call({}), hours.parameters["properties"], toolbox.state()) == ("9 to 5", {}, {"sent": 0})
    assert (send.name, send.description, send.parameters["required"]) == ("send", "Sends a parcel.", ["to", "on"])
    how = {"default": "a", "description": "How.", "enum": ["a", "b"], "type": "string"}
    assert send.parameters["properties"]["schema"] == how
    given = {"to": {"city": "Oslo"}, "on": "2026-05-17"}
    assert send.call(checked_arguments(send, given)) == (Address(city="Oslo"), datetime.date(2026, 5, 17), "a")
    with pytest.raises(ToolError, match=r"to\.city: Field required; hurry: Extra inputs"):
        checked_arguments(send, given | {"to": {}, "hurry": True})


def test_a_given_schema_is_enforced():
    tool = Tool("add", "", {"type": "object", "properties": {"n": {"type": "integer"}}}, print)
    assert checked_arguments(tool, {"n": 1}) == {"n": 1}
    with pytest.raises(ToolError, match="n: 'one' is not of type 'integer'"):
        checked_arguments(tool, {"n": "one"})


def with_socket(self, line: socket.socket): ...


def with_unknown(self, line: "Missing"): ...  # noqa: F821


def tools_with(**members):
    return type("Own", (), members)()


@pytest.mark.parametrize(
    ("tools", "user", "message"),
    [
        (tools_with(state=lambda self: 1), None, "the class Own has no tool; add a public method"),
        (tools_with(call=with_socket), None, r"the tool call has no schema \(.*socket.*\); give it named parameters"),
        (tools_with(call=with_unknown), None, "the tool call has no schema .*Missing"),
        (tools_with(call=lambda self, *all: 1), None, r"\*all cannot be given by name"),
        (tools_with(message_user=lambda self: 1), None, "rename yours"),
        (tools_with(call=lambda self: 1, state=lambda self: object()), None, "state is not something that JSON"),
        (Post, None, "give a new instance"),
        ([Tool("a b", "", {"type": "object"}, print)], None, "cannot name a tool"),
        ([Tool("a", "", {"type": "object"}, print)] * 2, None, "two tools are named a"),
        ([Tool("a", "", {"type": "object", "required": 5}, print)], None, "not a JSON Schema"),
        (None, User(" "), "scenario is empty"),
        (None, User("Buy.", endings="[END]"), "must be a list"),
        (None, "Buy.", "must return a User"),
    ],
)
def test_what_cannot_work_is_refused_with_the_fix(tools, user, message):
    domain = type("Own", (Shop,), {"tools": lambda *_: tools, "user": lambda *_: user})(None)
    with pytest.raises(BadInput, match=f"here: the domain fails on task '1'.*{message}"):
        check_conversation(domain, [Task("1", {})], "here")


def test_an_input_cannot_have_the_name_of_the_history():
    check_conversation(Shop(None), [Task("1", {"messages": "Hi"})], "here")
    with pytest.raises(BadInput, match=r"'messages'.*rename it"):
        check_conversation(Counter(None), [Task("1", {"messages": "Hi"})], "here")


def test_a_prompt_may_hold_a_conversation_and_a_vote_may_not():
    traits = [(takes_prompt(each), takes_one_answer(each), asks_once(each)) for each in (Shop(None), Counter(None))]
    assert traits == [(True, False, True), (True, False, False)]
