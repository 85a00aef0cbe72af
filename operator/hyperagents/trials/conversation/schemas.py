"""Makes tools of an object's methods, and checks a call's arguments against a tool's schema."""

import functools
import inspect
import re
import typing
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from hyperagents.api.base import BadInput, Json
from hyperagents.domain import Tool, Toolbox, ToolError

MESSAGE_USER = "message_user"
NOT_TOOLS = ("state", "close")
# What every provider accepts.
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
MOST_PROBLEMS = 5


@dataclass(frozen=True, kw_only=True)
class _Method(Tool):
    hints: type[BaseModel]


class _WithoutTitles(GenerateJsonSchema):
    """A title only repeats the name, and every model call would pay for it."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def toolbox_of(given: object) -> Toolbox:
    """Of what a domain gives as tools. Raises BadInput."""
    if isinstance(given, Toolbox):
        toolbox = given
    elif given is None or isinstance(given, list | tuple):
        toolbox = Toolbox(given or ())
    else:
        toolbox = _of_methods(given)
    _check(toolbox.tools)
    return toolbox


def checked_arguments(tool: Tool, arguments: Json) -> Json:
    """As the tool's `call` takes them. Raises ToolError."""
    if isinstance(tool, _Method):
        try:
            parsed = tool.hints.model_validate_json(to_json(arguments))
        except ValidationError as error:
            raise _bad_arguments([(each["loc"], each["msg"]) for each in error.errors()]) from None
        return {str(field.alias): getattr(parsed, name) for name, field in tool.hints.model_fields.items()}
    if tool.enforces_schema and (errors := list(_validator_type(tool)(tool.parameters).iter_errors(arguments))):
        raise _bad_arguments([(each.absolute_path, each.message) for each in errors])
    return arguments


def check_schemas(tools: Sequence[Tool]) -> None:
    """Raises BadInput for a given schema that is malformed. This is too slow to do in every trial."""
    for tool in (each for each in tools if not isinstance(each, _Method)):
        kind = _validator_type(tool)
        for error in kind(kind.META_SCHEMA).iter_errors(tool.parameters):
            raise BadInput(
                f"the parameters of the tool {tool.name} are not a JSON Schema: {error.message:.200}; fix them"
            )


def as_function(tool: Tool) -> Json:
    """In the form of Chat Completions."""
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _validator_type(tool: Tool) -> Any:
    from jsonschema.validators import validator_for  # slow to import, and most runs have no use for it

    return validator_for(tool.parameters)


def _bad_arguments(problems: Sequence[tuple[Sequence[object], str]]) -> ToolError:
    said = [f"{'.'.join(map(str, path))}: {message}".removeprefix(": ") for path, message in problems[:MOST_PROBLEMS]]
    return ToolError(f"Bad arguments. {'; '.join(each[:300] for each in said)}")


def _check(tools: Sequence[Tool]) -> None:
    for tool in tools:
        if not isinstance(tool, Tool):
            raise BadInput(f"{tool!r:.80} is not a Tool; give Tools, or one object whose methods are the tools")
        if not NAME.fullmatch(tool.name):
            raise BadInput(f"{tool.name!r:.80} cannot name a tool; use up to 64 ASCII letters, digits, '_' and '-'")
        if tool.name == MESSAGE_USER:
            raise BadInput(f"the run itself gives agents the tool {MESSAGE_USER}; rename yours")
        if not isinstance(tool.parameters, dict) or tool.parameters.get("type") != "object":
            raise BadInput(f"the parameters of the tool {tool.name} must be a JSON Schema whose type is 'object'")
    for name, count in Counter(tool.name for tool in tools).most_common(1):
        if count > 1:
            raise BadInput(f"two tools are named {name}; rename one")


def _of_methods(owner: object) -> Toolbox:
    if isinstance(owner, type):
        raise BadInput(f"the tools are the class {owner.__name__} itself; give a new instance of it for each trial")
    names = [name for name in dir(type(owner)) if _is_tool(name, inspect.getattr_static(owner, name, None))]
    if not names:
        fix = "add a public method with type hints and a docstring. `state` and `close` are not tools"
        raise BadInput(f"the class {type(owner).__name__} has no tool; {fix}")

    def state() -> Any:
        found = getattr(owner, "state")  # noqa: B009
        return found() if callable(found) else found

    tools = [_of_method(name, getattr(owner, name)) for name in names]
    return Toolbox(tools, state if "state" in dir(owner) else None, getattr(owner, "close", None))


def _is_tool(name: str, member: object) -> bool:
    is_method = isinstance(member, classmethod) or (callable(member) and not isinstance(member, type))
    return is_method and not name.startswith("_") and name not in NOT_TOOLS


def _of_method(name: str, method: Callable[..., Any]) -> Tool:
    try:
        hints, schema = _hints_of(getattr(method, "__func__", method), inspect.ismethod(method))
    except (PydanticUserError, NameError, TypeError, ValueError) as error:
        why = str(error).partition("\n")[0].partition(". Set `")[0]
        fix = "give it named parameters of types that JSON can hold, or start its name with _ if it is no tool"
        raise BadInput(f"the tool {name} has no schema ({why:.200}); {fix}") from None
    return _Method(name, inspect.getdoc(method) or "", schema, lambda arguments: method(**arguments), hints=hints)


@functools.lru_cache(maxsize=1024)
def _hints_of(function: Callable[..., Any], is_bound: bool) -> tuple[type[BaseModel], Json]:
    parameters = list(inspect.signature(function).parameters.values())[is_bound:]
    hints, fields = typing.get_type_hints(function, include_extras=True), dict[str, Any]()
    for number, each in enumerate(parameters):
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise TypeError(f"its parameter {each} cannot be given by name")
        # By alias, since a parameter may have a name that pydantic reserves, such as `schema`.
        hint: Any = Annotated[hints.get(each.name, Any), Field(alias=each.name)]
        fields[f"parameter_{number}"] = (hint, ... if each.default is each.empty else each.default)
    model = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
    schema = model.model_json_schema(schema_generator=_WithoutTitles)
    return model, {key: value for key, value in schema.items() if key != "title"}
