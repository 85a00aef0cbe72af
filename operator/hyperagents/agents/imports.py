"""Which of an agent's files a module of it is made of. The code is only parsed, never run."""

import ast
import posixpath
from collections.abc import Iterator, Sequence

from hyperagents.agents.command_line import named_files
from hyperagents.archive.links import resolved
from hyperagents.archive.tree import Tree, links_of

LARGEST_PARSED_BYTES = 2**20


def has_changed(module: str, command: Sequence[str] | None, parent: Tree, child: Tree) -> bool:
    paths = {path for tree in (parent, child) for path in files_of(module, command, tree)}
    return any(parent.get(path) != child.get(path) for path in paths)


def files_of(module: str, command: Sequence[str] | None, tree: Tree) -> set[str]:
    """With a command in the module's place: the files that it names, and what those in Python import."""
    found, links = set[str](), links_of(tree)
    waiting = named_files(command, tree) if command else _paths([module])
    # A script's imports are also looked for beside it.
    homes = {"", *map(posixpath.dirname, waiting)} if command else {""}
    while waiting:
        if (path := waiting.pop()) in links:
            found.add(path)
        if (path := resolved(path, links) or "") not in tree or path in found:
            continue
        found.add(path)
        for parts in _imported(path, tree[path].content) if path.endswith(".py") else ():
            waiting += [posixpath.join(home, each) for home in homes for each in _paths(parts)]
    return found


def _paths(parts: Sequence[str]) -> list[str]:
    """Importing a.b also runs a's __init__.py."""
    stems = ("/".join(parts[:length]) for length in range(1, len(parts) + 1))
    return [path for stem in stems for path in (f"{stem}.py", f"{stem}/__init__.py")]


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
