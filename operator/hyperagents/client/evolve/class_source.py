"""Finds a class's source, and checks that running it again would make the same class."""

import ast
import builtins
import inspect
import linecache
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Self

Definition = ast.FunctionDef | ast.AsyncFunctionDef


class NotSource(Exception):
    """The value cannot be written as source. The message says why."""


@dataclass(frozen=True)
class ClassSource:
    text: str
    node: ast.ClassDef
    methods: list[FunctionType]
    surroundings: Mapping[str, Any]
    """The global names of its module."""

    @classmethod
    def of(cls, kind: type) -> Self:
        """Raises NotSource."""
        # A dataclass's own methods have no source.
        methods = [each for each in _functions_in(kind) if each.__code__.co_filename != "<string>"]
        methods = [each for each in methods if each.__module__ == kind.__module__]
        lines, node = _located(kind, methods)
        start = min([node.lineno, *(each.lineno for each in node.decorator_list)])
        _require_unchanged(kind, node)
        home = sys.modules.get(kind.__module__)
        surroundings = methods[0].__globals__ if methods else vars(home) if home else {}
        return cls(textwrap.dedent("".join(lines[start - 1 : node.end_lineno])), node, methods, surroundings)

    def names_in_its_body(self) -> Iterator[tuple[str, Any]]:
        """What its decorators, bases and type hints use. A tool's schema comes from its hints."""
        parts: list[ast.AST] = [*self.node.decorator_list, *self.node.bases, *self.node.keywords]
        for statement in self.node.body:
            parts += _heading(statement) if isinstance(statement, Definition) else [statement]
        own = {each.name for each in self.node.body if isinstance(each, Definition)} | {self.node.name}
        return _resolved(parts, self.surroundings, own)


def hinted_by(tool: object) -> Iterator[tuple[str, Any]]:
    """What a function's type hints use."""
    if isinstance(tool, FunctionType):
        with suppress(OSError, SyntaxError):  # it is then pickled
            node = ast.parse(textwrap.dedent(inspect.getsource(tool))).body[0]
            yield from _resolved(_heading(node) if isinstance(node, Definition) else [], tool.__globals__, set())


def _functions_in(kind: type) -> Iterator[FunctionType]:
    for value in vars(kind).values():
        inner = (value.fget, value.fset) if isinstance(value, property) else (getattr(value, "__func__", value),)
        yield from (inspect.unwrap(each) for each in inner if isinstance(each, FunctionType))


def _located(kind: type, methods: list[FunctionType]) -> tuple[list[str], ast.ClassDef]:
    """Its methods show where it is, since `inspect` cannot find a class of a notebook's cell."""
    codes = [each.__code__ for each in methods]
    with suppress(OSError, TypeError, SyntaxError):
        lines = linecache.getlines(codes[0].co_filename) if codes else inspect.findsource(kind)[0]
        found = [
            node
            for node in ast.walk(ast.parse("".join(lines)))
            if isinstance(node, ast.ClassDef) and node.name == kind.__name__
            if all(node.lineno <= code.co_firstlineno <= (node.end_lineno or 0) for code in codes)
        ]
        if len(found) == 1 and len({code.co_filename for code in codes}) <= 1:
            return lines, found[0]
    raise NotSource(f"the source of `{kind.__name__}` cannot be found")


def _require_unchanged(kind: type, node: ast.ClassDef) -> None:
    """Each attribute must be a method or a constant that still is what the source says."""
    methods, constants = {each.name for each in node.body if isinstance(each, Definition)}, dict[str, Any]()
    for each in node.body:
        if isinstance(each, ast.Assign | ast.AnnAssign) and each.value:
            with suppress(ValueError, TypeError):
                targets = each.targets if isinstance(each, ast.Assign) else [each.target]
                constants |= dict.fromkeys(map(ast.unparse, targets), ast.literal_eval(each.value))
    for name, value in vars(kind).items():
        is_method = name in methods and isinstance(value, FunctionType | staticmethod | classmethod | property)
        is_constant = name in constants and type(value) is type(constants[name]) and value == constants[name]
        if not (is_method or is_constant or (name.startswith("__") and name.endswith("__"))):
            raise NotSource(f"`{kind.__name__}.{name}` is no plain method or constant")
    for inner in ast.walk(node):
        defaults = (*inner.defaults, *inner.kw_defaults) if isinstance(inner, ast.arguments) else ()
        if isinstance(inner, ast.Nonlocal) or not all(isinstance(each, ast.Constant | None) for each in defaults):
            raise NotSource(f"`{kind.__name__}` changes an outer variable, or has a computed default")
        # Taking the indentation off would also change a text that spans lines.
        if node.col_offset and isinstance(inner, ast.Constant) and inner.lineno != inner.end_lineno:
            raise NotSource(f"`{kind.__name__}` is indented, and has a text that spans lines")


def _heading(function: Definition) -> list[ast.AST]:
    hints = [each.annotation for each in ast.walk(function.args) if isinstance(each, ast.arg)]
    parts: list[ast.AST] = list(function.decorator_list)
    for hint in filter(None, [*hints, function.returns]):
        is_quoted = isinstance(hint, ast.Constant) and isinstance(hint.value, str)
        parts.append(ast.parse(ast.literal_eval(hint)) if is_quoted else hint)
    return parts


def _resolved(parts: list[ast.AST], surroundings: Mapping[str, Any], own: set[str]) -> Iterator[tuple[str, Any]]:
    read = (n.id for part in parts for n in ast.walk(part) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    for name in dict.fromkeys(name for name in read if name not in own):
        if name in surroundings:
            yield name, surroundings[name]
        elif not hasattr(builtins, name):
            raise NotSource(f"it uses `{name}`, which is no global name")
