"""Checks the arguments that make an `evolve` call's tasks conversations."""

import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from hyperagents.api.base import BadInput

Tools = type | Sequence[Callable[..., Any]]


def check_conversation(tools: object, user: object, user_model: object, metric: object) -> None:
    if tools is not None:
        _check_tools(tools)
    if user is not None and not (isinstance(user, str) and user.strip()):
        raise BadInput("user: give the scenario as text, with the names of columns in braces, as in '{scenario}'")
    if user_model is not None and user is None:
        raise BadInput("user_model: there is no simulated user to play; give `user` too, or remove it")
    if (tools is not None or user is not None) and not metric:
        raise BadInput("metric: a conversation needs one; give a function metric(row, answer, trajectory)")


def _check_tools(tools: object) -> None:
    if isinstance(tools, type):
        _check_class(tools)
    elif isinstance(tools, list | tuple):
        _check_functions(tools)
    elif isinstance(tools, FunctionType):
        raise BadInput(f"tools: give functions in a list, as in tools=[{tools.__name__}]")
    elif type(tools).__module__ == "builtins":
        raise BadInput(f"tools: a {type(tools).__name__} has no tools; give a class, or a list of functions")
    else:
        fix = f"give the class itself, as in tools={type(tools).__name__}"
        raise BadInput(f"tools: it is an instance, and each trial needs a fresh one; {fix}")


def _check_class(tools: type) -> None:
    try:
        signature = inspect.signature(tools)
        signature.bind(*[{}][: len(signature.parameters)])
    except (TypeError, ValueError):
        fix = "write __init__(self, row), or take no argument"
        raise BadInput(f"tools: each trial makes a {tools.__name__} from its row alone; {fix}") from None


def _check_functions(tools: Sequence[object]) -> None:
    if not tools:
        raise BadInput("tools: the list is empty; put functions in it, or leave the argument out")
    names: list[str] = []
    for number, each in enumerate(tools, 1):
        if not isinstance(each, FunctionType) or each.__name__ == "<lambda>":
            fix = "write each as a `def`, or for tools with state give a class in place of the list"
            raise BadInput(f"tools: item {number} is no plain function with a name; {fix}")
        if (name := each.__name__) in (*names, "state", "close") or name.startswith("_"):
            raise BadInput(f"tools: the name {name!r} is repeated, private, or kept for a class's own use; rename it")
        names.append(name)
