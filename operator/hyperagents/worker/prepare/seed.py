"""The agent that a run starts from, and the paths that its descendants cannot change."""

import ast
import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from hyperagents.api.base import BadInput
from hyperagents.api.records import PrepareOrder
from hyperagents.api.spec import RunSpec
from hyperagents.archive.history import load_tree
from hyperagents.archive.store import Store
from hyperagents.archive.tree import MOST_BYTES, BadTree, Tree, check_tree, read_tree
from hyperagents.runtime.settings import SourceSettings
from hyperagents.search.policies import required_modules

FIELD = "spec.agent.source"
OPTIONAL = ("coding_agent.py", "select_next_parent.py", "ensemble.py")
# What `fromRun.reset` takes from the other run's seed. Helpers that both parts may use stay as they evolved.
PARTS = {"TaskAgent": ("task_agent.py", "prompt.md"), "MetaAgent": ("meta_agent.py", "coding_agent.py")}


@dataclass(frozen=True)
class Seed:
    tree: Tree
    source: str | None = None
    added: Sequence[str] = ()


async def load(
    spec: RunSpec, work: PrepareOrder, data: Sequence[Path], settings: SourceSettings, store: Store, scratch: Path
) -> Seed:
    """`data` are the files that the domains were read from."""
    from hyperagents.worker.prepare.sources import fetch  # only prepare needs its many imports

    if transfer := spec.agent.from_run:
        tree, first = await load_tree(store, work.origin), await load_tree(store, work.origin[:1])
        return completed(restored(tree, first, PARTS[transfer.reset] if transfer.reset else ()), work.origin[-1], spec)
    if not spec.agent.source:
        return completed(built_in(), None, spec)
    fetched = await asyncio.to_thread(fetch, spec.agent.source, FIELD, settings, scratch)
    return completed(from_folder(fetched.path, [*settings.private, *data]), fetched.identity, spec)


def _shipped() -> Tree:
    package = Path(__file__).parents[2]
    in_wheel, in_checkout = package / "seed-agent", package.parents[1] / "seed-agent"
    return read_tree(in_wheel if in_wheel.is_dir() else in_checkout)


def built_in() -> Tree:
    return {path: file for path, file in _shipped().items() if path not in OPTIONAL}


def from_folder(folder: Path, private: Sequence[Path]) -> Tree:
    """Agents read their own folder, so the `private` files that happen to lie in it stay out, and their copies too."""
    if not (folder / "task_agent.py").is_file():
        raise BadInput(f"{FIELD}: it has no task_agent.py at its top; name the agent's folder, with subPath if needed")
    try:
        tree = read_tree(folder.resolve(), {path.resolve() for path in private})
    except (BadTree, OSError) as error:
        raise BadInput(f"{FIELD}: {error}; remove that from the agent's folder") from None
    copies = {path.read_bytes() for path in private if path.is_file() and path.stat().st_size <= MOST_BYTES}
    return {path: file for path, file in tree.items() if file.content not in copies}


def completed(tree: Tree, source: str | None, spec: RunSpec) -> Seed:
    """With the built-in seed's version of each module that the run needs and the agent lacks."""
    shipped, needed = _shipped(), [f"{module}.py" for module in required_modules(spec).all]
    added = {name: shipped[name] for name in needed if name not in tree}
    if added.keys() & set(PARTS["MetaAgent"]):
        added |= {path: file for path, file in shipped.items() if path.startswith("agentkit/") and path not in tree}
    tree = tree | added
    for name in needed:
        try:
            ast.parse(tree[name].content, name)
        except (SyntaxError, ValueError, RecursionError) as error:
            raise BadInput(f"{FIELD}: {name} is not valid Python: {error}; mend it") from None
    for number, pattern in enumerate(spec.agent.protected_paths):
        if not any(_matches(path, [pattern]) for path in tree):
            tops = ", ".join(sorted({path.partition("/")[0] for path in tree})[:20])
            raise BadInput(f"spec.agent.protectedPaths[{number}]: {pattern!r} matches no file; the agent has {tops}")
    return Seed(tree, source, sorted(added) if spec.agent.source else ())


def restored(tree: Tree, original: Tree, patterns: Sequence[str]) -> Tree:
    """With all that matches a pattern as `original` has it, which for a new file is not at all."""
    kept = {path: file for path, file in tree.items() if not _matches(path, patterns)}
    tree = kept | {path: file for path, file in original.items() if _matches(path, patterns)}
    check_tree(tree)
    return tree


def _matches(path: str, patterns: Sequence[str]) -> bool:
    places = [path, *map(str, PurePosixPath(path).parents[:-1])]
    cleaned = [str(PurePosixPath(pattern.lstrip("/"))) for pattern in patterns]
    return any(place == pattern or fnmatchcase(place, pattern) for place in places for pattern in cleaned)
