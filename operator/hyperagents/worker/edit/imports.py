"""Which of an agent's files a module of it is made of. The code is only parsed, never run."""

import ast
from collections.abc import Iterator

from hyperagents.archive.tree import Tree

LARGEST_PARSED_BYTES = 2**20


def has_changed(module: str, parent: Tree, child: Tree) -> bool:
    return any(parent.get(path) != child.get(path) for path in files_of(module, parent) | files_of(module, child))


def files_of(module: str, tree: Tree) -> set[str]:
    found, waiting = set[str](), [[module]]
    while waiting:
        parts = waiting.pop()
        # Importing a.b also runs a's __init__.py.
        stems = ("/".join(parts[:length]) for length in range(1, len(parts) + 1))
        for path in (path for stem in stems for path in (f"{stem}.py", f"{stem}/__init__.py")):
            if path in tree and path not in found:
                found.add(path)
                waiting += _imported(path, tree[path].content)
    return found


def _imported(path: str, source: bytes) -> Iterator[list[str]]:
    try:
        nodes = list(ast.walk(ast.parse(source))) if len(source) <= LARGEST_PARSED_BYTES else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.split("/")[: -node.level] if node.level else []
            package += node.module.split(".") if node.module else []
            yield from ([*package, alias.name] for alias in node.names)
