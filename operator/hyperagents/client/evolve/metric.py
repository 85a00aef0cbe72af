"""Makes a domain's code of the user's metric and tools, since workers are other processes, perhaps elsewhere."""

import ast
import dis
import inspect
import sys
import sysconfig
import textwrap
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Literal, get_args, get_origin

import cloudpickle

from hyperagents.api.base import BadInput
from hyperagents.client.evolve.class_source import ClassSource, NotSource, hinted_by
from hyperagents.client.evolve.conversation import Tools

DOMAIN = '''\
"""Grades with the metric that `hyperagents.evolve` was given."""

from hyperagents_domains.labels.{module} import {base}

{loading}


class Metric({base}):
    metric = staticmethod(given)
'''
FROM_SOURCE = "from your_metric import {name} as given"
TOOLS_FROM_SOURCE = "\nimport your_metric\n\ntools = {tools}"
FROM_PICKLE = """\
import pickle
import sys
from pathlib import Path

if sys.version_info[:2] != {version}:
    raise RuntimeError("this metric was pickled, and loads only under Python %d.%d" % {version})
{names} = pickle.loads(Path(__file__).with_name("metric.pickle").read_bytes())"""
MOST_LITERAL_CHARACTERS = 100_000


@dataclass(frozen=True)
class MetricCode:
    files: dict[str, bytes]
    why_local: str | None = None
    """Why it cannot travel to a cluster, if it cannot."""
    local_part: str = "metric"
    """The argument that has that reason."""


def code_for(metric: Callable[..., Any], tools: Tools | None = None, *, converses: bool = False) -> MetricCode:
    """Gives the metric and the tools as source if they are self-contained, and otherwise pickled.

    They travel together, so that what both use is defined once.
    """
    _check_signature(metric)

    def domain(loading: str) -> bytes:
        module, base = ("conversation", "Conversations") if converses else ("metric", "ByMetric")
        text = DOMAIN.format(module=module, base=base, loading=loading)
        return (text + ("    given_tools = tools\n" if tools else "")).encode()

    listed = [tools] if isinstance(tools, type) else list(tools or ())
    part, seen = "metric", dict[str, Any]()
    try:
        statements = list(_definitions(metric, getattr(metric, "__name__", ""), seen))
        part = "tools"
        for each in listed:
            for name, value in (*hinted_by(each), (each.__name__, each)):
                statements += _definitions(value, name, seen)
    except NotSource as reason:
        loading = FROM_PICKLE.format(version=tuple(sys.version_info[:2]), names="given, tools" if tools else "given")
        pickled = _pickled(metric, "metric")  # alone first, so that an error names the right argument
        pickled = _pickled((metric, tools), "tools") if tools else pickled
        return MetricCode({"domain.py": domain(loading), "metric.pickle": pickled}, str(reason), part)
    source = "from __future__ import annotations\n\n" + "\n".join(dict.fromkeys(statements)) + "\n"
    loading, names = FROM_SOURCE.format(name=metric.__name__), ", ".join(f"your_metric.{e.__name__}" for e in listed)
    if tools:
        loading += TOOLS_FROM_SOURCE.format(tools=names if isinstance(tools, type) else f"[{names}]")
    return MetricCode({"domain.py": domain(loading), "your_metric.py": source.encode()})


def _check_signature(metric: Callable[..., Any]) -> None:
    try:
        with suppress(ValueError):  # a built-in function may have none
            given = (signature := inspect.signature(metric)).bind_partial({}, "").arguments
            unset = (each for each in signature.parameters.values() if each.name not in given)
            needed = [e for e in unset if e.default is e.empty and e.kind not in (e.VAR_POSITIONAL, e.VAR_KEYWORD)]
            if len(needed) > 1 or any(e.kind is e.KEYWORD_ONLY and e.name != "trajectory" for e in needed):
                raise TypeError
    except TypeError:
        forms = "metric(row, answer), or of three, metric(row, answer, trajectory)"
        raise BadInput(f"metric: it must be a function of two arguments, {forms}") from None


def _definitions(value: Any, name: str, seen: dict[str, Any]) -> Iterator[str]:
    """Statements that give `name` this value, after those for what it uses."""
    if name in seen:
        if seen[name] is not value:
            raise NotSource(f"`{name}` means two things in it")
        return
    seen[name] = value
    home, own_name = sys.modules.get(getattr(value, "__module__", None) or ""), getattr(value, "__name__", "")
    if isinstance(value, ModuleType) and _is_installed(value):
        yield f"import {own_name}" + (f" as {name}" if name != own_name else "")
    elif home and _is_installed(home) and getattr(home, own_name, None) is value:
        yield f"from {home.__name__} import {own_name} as {name}"
    elif isinstance(value, FunctionType | type):
        source, uses = _class_and_uses(value) if isinstance(value, type) else (_source_of(value), _used_by(value))
        if seen.setdefault(own_name, value) is not value:
            raise NotSource(f"`{own_name}` means two things in it")
        for used, its_value in uses:
            yield from _definitions(its_value, used, seen)
        yield f"\n\n{source}" + (f"{name} = {own_name}\n" if name != own_name else "")
    elif get_origin(value) is Literal and _is_literal(get_args(value)):  # a name for a tool's choices
        yield f"import typing\n{name} = {value!r}"
    elif _is_literal(value):
        yield f"{name} = {value!r}"
    else:
        raise NotSource(
            f"it uses `{name or type(value).__name__}`, which is no plain function, constant or installed module"
        )


def _class_and_uses(kind: type) -> tuple[str, list[tuple[str, Any]]]:
    found = ClassSource.of(kind)
    uses = [*found.names_in_its_body(), *(use for method in found.methods for use in _used_by(method))]
    if any(isinstance(value, type) and value is not kind and kind in value.__mro__ for _, value in uses):
        raise NotSource(f"`{kind.__name__}` uses a subclass of its own")
    return found.text, [(name, value) for name, value in uses if name != "__class__"]


def _source_of(function: FunctionType) -> str:
    if function.__name__ == "<lambda>":
        raise NotSource("it is, or uses, a lambda")
    try:
        definition = ast.parse(source := textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):
        raise NotSource(f"the source of `{function.__name__}` cannot be found") from None
    is_plain = isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef) and not definition.decorator_list
    # Taking the indentation off would also change a text that spans lines.
    if not is_plain or any(
        isinstance(node, ast.Nonlocal) or _is_changed(node, function) for node in ast.walk(definition)
    ):
        raise NotSource(f"`{function.__name__}` has a decorator, changes an outer variable, or has a computed default")
    return source


def _is_changed(node: ast.AST, function: FunctionType) -> bool:
    if isinstance(node, ast.arguments):
        return not all(isinstance(each, ast.Constant | None) for each in (*node.defaults, *node.kw_defaults))
    is_indented = function.__qualname__ != function.__name__
    return is_indented and isinstance(node, ast.Constant) and node.lineno != node.end_lineno


def _used_by(function: FunctionType) -> Iterator[tuple[str, Any]]:
    steps = list(_steps_in(function.__code__))
    names = dict.fromkeys(step.argval for step in steps if step.opcode in dis.hasname)
    read = dict.fromkeys(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for name in (name for name in read if name in function.__globals__ and name.isidentifier()):
        yield name, (value := function.__globals__[name])
        if isinstance(value, ModuleType):
            yield from _submodules(value, names)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield name, cell.cell_contents


def _submodules(module: ModuleType, names: Collection[str]) -> Iterator[tuple[str, ModuleType]]:
    """The submodules that these attribute names reach, since `import a.b.c` binds only `a`."""
    for inner in (f"{module.__name__}.{each}" for each in names):
        if inner in sys.modules and sys.modules[inner].__name__ == inner:
            yield inner, sys.modules[inner]
            yield from _submodules(sys.modules[inner], names)


def _steps_in(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from _steps_in(inner)


def _is_literal(value: Any) -> bool:
    try:
        found = ast.literal_eval(text) if len(text := repr(value)) <= MOST_LITERAL_CHARACTERS else None
    except (ValueError, SyntaxError, RecursionError):
        return False
    return type(found) is type(value) and bool(found == value)


def _is_installed(module: ModuleType) -> bool:
    """Whether a worker can import it too."""
    if module.__name__ == "__main__" or not (file := getattr(module, "__file__", None)):
        return module.__name__ in sys.builtin_module_names
    is_ours = module.__name__.partition(".")[0] in ("hyperagents", "hyperagents_domains")
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return is_ours or in_packages or Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def _pickled(value: object, argument: str) -> bytes:
    """Includes the user's own modules, which a worker could not import."""
    known = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and module.__name__ == name
        and name not in (*known, "__main__")
        and getattr(module, "__file__", None)
        and not _is_installed(module)
    ]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        fix = f"make clients, locks and files inside {'the function' if argument == 'metric' else 'a method'}"
        raise BadInput(f"{argument}: it runs in another process, and cannot be sent there ({error}); {fix}") from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
