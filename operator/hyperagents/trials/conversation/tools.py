"""One trial's tools, with their state. It runs the domain's code for them, and says whose fault a failure is."""

import copy
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic_core import from_json, to_json

from hyperagents.api.base import BadInput, Json
from hyperagents.api.progress import shorten
from hyperagents.domain import Domain, EndTurn, Task, Tool, Toolbox, ToolCall, ToolError, User
from hyperagents.records.trial_faults import ConversationFailure
from hyperagents.runtime.threads import Hung, OwnThread
from hyperagents.trials.conversation.schemas import checked_arguments, toolbox_of

Side = Literal["agent", "user"]
MOST_STATE_BYTES = 8 * 2**20


class TrialTools:
    def __init__(self, domain: Domain, task: Task) -> None:
        self._domain, self._task, self._thread = domain, task, OwnThread()
        self._toolbox = Toolbox(())
        self.of: dict[Side, Sequence[Tool]] = {"agent": (), "user": ()}
        self.user: User | None = None
        self.has_ended_turn = False

    async def open(self) -> None:
        # Tools often change the data that they are made from, and the same task is run and graded again.
        task = copy.deepcopy(self._task)
        given = await self._run("Making its tools", lambda: self._domain.tools(task))
        self._toolbox = await self._run("Reading its tools", lambda: toolbox_of(given))
        self.of["agent"] = self._toolbox.tools
        self.user = await self._run("Making its user", lambda: _checked(self._domain.user(task, given)))
        if user := self.user:
            self.of["user"] = (await self._run("Reading its user's tools", lambda: toolbox_of(user.tools))).tools

    async def call(self, name: str, arguments: str, by: Side) -> ToolCall:
        """`arguments` is JSON as the caller wrote it. A call that is wrong or refused gives an error as its result."""
        call = ToolCall(name=shorten(name, 100), by=by)
        try:
            call = call.but(arguments=_parsed(arguments))
            if not (tool := next((each for each in self.of[by] if each.name == name), None)):
                known = ", ".join(each.name for each in self.of[by]) or "none"
                raise ToolError(f"There is no tool {call.name!r}. The tools are: {known}.")
            own = _parsed(arguments)  # a copy, which the tool may change
            result = await self._run(
                f"Its tool {name}", lambda: tool.call(checked_arguments(tool, own)), may_refuse=True
            )
        except EndTurn:
            self.has_ended_turn = True
            return call
        except ToolError as error:
            return call.but(result=shorten(str(error), 10_000), is_error=True)
        return call.but(result=_stored(result, f"The result of its tool {name}")[0])

    async def snapshot(self) -> Any:
        if not self._toolbox.state:
            return None
        state, size = _stored(await self._run("Its tools' `state`", self._toolbox.state), "Its tools' state")
        if size > MOST_STATE_BYTES:
            fix = "return only what grading needs, or a digest"
            raise ConversationFailure(f"Its tools' state exceeds {MOST_STATE_BYTES >> 20} MiB as JSON; {fix}")
        return state

    async def close(self) -> None:
        try:
            if self._toolbox.close:
                await self._run("Its tools' `close`", self._toolbox.close)
        finally:
            self._thread.close()

    async def close_after_failure(self) -> None:
        with suppress(ConversationFailure):  # the first failure says more
            await self.close()

    async def _run(self, what: str, function: Callable[[], Any], *, may_refuse: bool = False) -> Any:
        try:
            return await self._thread.call(function, self._domain.tool_seconds)
        except Hung:
            fix = "fix it, or raise the domain's tool_seconds"
            raise ConversationFailure(f"{what} did not return within {self._domain.tool_seconds:g} s; {fix}") from None
        except Exception as error:
            if may_refuse and isinstance(error, ToolError | EndTurn):
                raise
            if isinstance(error, BadInput):
                raise ConversationFailure(f"{what} failed: {error}") from None
            hint = " To refuse a call, raise ToolError." if may_refuse else ""
            raise ConversationFailure(f"{what} failed.{hint} {shorten(traceback.format_exc(limit=-2), 600)}") from None


def _storable(text: bytes) -> Any:
    """Raises ValueError. The record nests the value deeper, and must be readable too."""
    from_json(b"[[[[[[[[%b]]]]]]]]" % text)
    value = from_json(text, allow_inf_nan=False)
    return from_json(to_json(value, inf_nan_mode="strings"))  # 1e999 is read as infinity


def _parsed(arguments: str) -> Json:
    try:
        parsed = _storable(arguments.encode(errors="replace").strip() or b"{}")
    except ValueError as error:
        raise ToolError(f"The arguments are not JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise ToolError("The arguments must be a JSON object.")
    return parsed


def _stored(value: Any, what: str) -> tuple[Any, int]:
    """A copy as JSON, which later calls cannot change, and its size."""
    try:
        text = to_json(value, inf_nan_mode="null")
        return _storable(text), len(text)
    except Exception as error:
        raise ConversationFailure(f"{what} is not something that JSON can hold: {shorten(str(error), 300)}") from None


def _checked(user: object) -> User | None:
    if user is None:
        return None
    if not isinstance(user, User):
        raise BadInput(f"`user` must return a User or None, and returned {user!r:.80}")
    if not (isinstance(user.scenario, str) and user.scenario.strip()):
        raise BadInput("the user's scenario is empty, or is not text; say who the user is and what they want")
    if isinstance(user.endings, str) or not user.endings or not all(user.endings):
        raise BadInput('the user\'s endings must be a list of texts, such as ["[END]"]')
    if user.turns < 1:
        raise BadInput("the user's turns must be 1 or more")
    return user
