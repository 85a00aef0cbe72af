"""Makes a domain's code of the user's metric, since workers are other processes and may be on other machines."""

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
from typing import Any

import cloudpickle

from hyperagents.api.base import BadInput

DOMAIN = '''\
"""Grades with the metric that `hyperagents.evolve` was given."""

from hyperagents_domains.labels.metric import ByMetric

{loading}


class Metric(ByMetric):
    metric = staticmethod(given)
'''
FROM_SOURCE = "from your_metric import {name} as given"
FROM_PICKLE = """\
import pickle
import sys
from pathlib import Path

if sys.version_info[:2] != {version}:
    raise RuntimeError("this metric was pickled, and loads only under Python %d.%d" % {version})
given = pickle.loads(Path(__file__).with_name("metric.pickle").read_bytes())"""
MOST_LITERAL_CHARACTERS = 100_000


@dataclass(frozen=True)
class MetricCode:
    files: dict[str, bytes]
    why_local: str | None = None
    """Why it cannot travel to a cluster, if it cannot."""


class _NotSource(Exception):
    pass


def code_for(metric: Callable[..., Any]) -> MetricCode:
    """Gives the metric as source if that is self-contained, and otherwise pickled."""
    _check_signature(metric)
    try:
        source = "\n".join(dict.fromkeys(_definitions(metric, getattr(metric, "__name__", ""), {})))
        source = f"from __future__ import annotations\n\n{source}\n"
    except _NotSource as reason:
        loading = FROM_PICKLE.format(version=tuple(sys.version_info[:2]))
        return MetricCode(
            {"domain.py": DOMAIN.format(loading=loading).encode(), "metric.pickle": _pickled(metric)}, str(reason)
        )
    loading = FROM_SOURCE.format(name=metric.__name__)
    return MetricCode({"domain.py": DOMAIN.format(loading=loading).encode(), "your_metric.py": source.encode()})


def _check_signature(metric: Callable[..., Any]) -> None:
    try:
        with suppress(ValueError):  # a built-in function may have none
            inspect.signature(metric).bind({}, "")
    except TypeError:
        raise BadInput("metric: it must be a function of two arguments, metric(row, answer)") from None


def _definitions(value: Any, name: str, seen: dict[str, Any]) -> Iterator[str]:
    """Statements that give `name` this value, after those for what it uses."""
    if name in seen:
        if seen[name] is not value:
            raise _NotSource(f"`{name}` means two things in it")
        return
    seen[name] = value
    home, own_name = sys.modules.get(getattr(value, "__module__", None) or ""), getattr(value, "__name__", "")
    if isinstance(value, ModuleType) and _is_installed(value):
        yield f"import {own_name}" + (f" as {name}" if name != own_name else "")
    elif home and _is_installed(home) and getattr(home, own_name, None) is value:
        yield f"from {home.__name__} import {own_name} as {name}"
    elif isinstance(value, FunctionType):
        source = _source_of(value)
        if seen.setdefault(own_name, value) is not value:
            raise _NotSource(f"`{own_name}` means two things in it")
        for used, its_value in _used_by(value):
            yield from _definitions(its_value, used, seen)
        yield f"\n\n{source}" + (f"{name} = {own_name}\n" if name != own_name else "")
    elif _is_literal(value):
        yield f"{name} = {value!r}"
    else:
        raise _NotSource(
            f"it uses `{name or type(value).__name__}`, which is no plain function, constant or installed module"
        )


def _source_of(function: FunctionType) -> str:
    if function.__name__ == "<lambda>":
        raise _NotSource("it is, or uses, a lambda")
    try:
        definition = ast.parse(source := textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):
        raise _NotSource(f"the source of `{function.__name__}` cannot be found") from None
    is_plain = isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef) and not definition.decorator_list
    # Taking the indentation off would also change a text that spans lines.
    if not is_plain or any(
        isinstance(node, ast.Nonlocal) or _is_changed(node, function) for node in ast.walk(definition)
    ):
        raise _NotSource(f"`{function.__name__}` has a decorator, changes an outer variable, or has a computed default")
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


def _pickled(metric: Callable[..., Any]) -> bytes:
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
        return bytes(cloudpickle.dumps(metric))
    except Exception as error:
        fix = "make clients, locks and files inside the function"
        raise BadInput(f"metric: it runs in another process, and cannot be sent there ({error}); {fix}") from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
